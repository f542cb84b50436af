"""What goes wrong across runs: tools' errors, failing calls tried again, and cut-off replies."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from midfold.traces.analysis.finding import Finding
from midfold.traces.analysis.patterns import message_pattern
from midfold.traces.analysis.runs.run import Run, RunStep
from midfold.traces.analysis.tree import Node
from midfold.traces.readers.values import decoded, to_json
from midfold.traces.wording import counted, quote, word

MAX_SINGLE_ERRORS = 2  # of one tool in one run, all recovered from; more are one finding
# What a harness says of the calls that it dropped because another had failed.
_KNOCK_ON = "Sibling tool call errored"
_PLURAL = re.compile(r"(# \w+)s\b")


class FailedCall(NamedTuple):
    run: Run
    step: RunStep


@dataclass(frozen=True)
class ToolError:
    """The failures of one tool with one message, ids and numbers aside."""

    tool: str
    pattern: str  # empty for a tool's one-off errors, taken together
    cases: list[FailedCall]  # first those that the agent did not get past

    @property
    def recovered(self) -> int:
        return sum(case.step.recovered_at is not None for case in self.cases)

    @property
    def runs(self) -> int:
        return len({case.run.id for case in self.cases})


def tool_errors(runs: Sequence[Run], without: Set[Node] = frozenset()) -> list[ToolError]:
    """Worst first: by the runs that met it, and then by how often it stopped the agent."""
    groups: dict[tuple[str, str], list[FailedCall]] = defaultdict(list)
    for case in _failed_calls(runs):
        if case.step.node not in without:
            groups[case.step.tool, error_pattern(case.step)].append(case)
    single = [
        key for key, cases in groups.items() if len(cases) == 1 and cases[0].step.recovered_at
    ]
    run_of = {key: groups[key][0].run.id for key in single}
    counts = Counter((tool, run_of[tool, pattern]) for tool, pattern in single)
    for tool, pattern in single:
        if counts[tool, run_of[tool, pattern]] > MAX_SINGLE_ERRORS:
            groups[tool, ""] += groups.pop((tool, pattern))
    errors = [
        ToolError(*key, sorted(cases, key=lambda case: case.step.recovered_at is not None))
        for key, cases in groups.items()
    ]
    return sorted(
        errors, key=lambda e: (not e.pattern, -e.runs, e.recovered - len(e.cases), -len(e.cases))
    )


def error_pattern(step: RunStep) -> str:
    """One failure and two failures are the same error."""
    return _PLURAL.sub(r"\1", message_pattern(step.failure)) or "#"


def _failed_calls(runs: Sequence[Run]) -> Iterator[FailedCall]:
    """Traces that name no session may each repeat the same earlier turns in their prompts."""
    cases = [
        FailedCall(run, step)
        for run in runs
        for step in run.steps
        if step.kind == "tool" and step.failure and step.failure != _KNOCK_ON
    ]
    seen = set()
    for case in sorted(cases, key=lambda case: case.step.node.span.kind == "llm"):
        step = case.step
        key = step.call_id, step.arguments, step.text
        if not (step.node.span.kind == "llm" and step.call_id and key in seen):
            yield case
        seen.add(key)


def retries(run: Run) -> list[list[RunStep]]:
    """Calls made again unchanged, that failed just as before. A rerun test's output differs."""
    attempts: dict[tuple[str, str, str | None], list[RunStep]] = defaultdict(list)
    for step in run.steps:
        if step.kind == "tool" and step.failure and step.arguments and step.failure != _KNOCK_ON:
            arguments = to_json(decoded(step.arguments))
            attempts[step.tool, arguments, step.text or step.failure].append(step)
    return [steps for steps in attempts.values() if len(steps) > 1 and _is_retry(steps, run)]


def _is_retry(steps: list[RunStep], run: Run) -> bool:
    """Not calls made side by side, before the model had seen any of them fail."""
    prompts = (prompt.step for thread in run.threads for prompt in thread.prompts)
    is_unknown = not run.threads
    return is_unknown or any(steps[0].number < at <= steps[-1].number for at in prompts)


def tool_error_finding(error: ToolError) -> Finding:
    worst, count = error.cases[0].step, len(error.cases)
    extent = f" ({count:,} times in {counted(error.runs, 'run')})" if count > 1 else ""
    title = f"Tool {word(error.tool, 60)} failed: {quote(worst.failure or '', 200)}{extent}"
    if not error.pattern:
        title = f"Tool {word(error.tool, 60)} had {count:,} one-off errors, such as "
        title += quote(worst.failure or "", 100)
    detail = f"At step {worst.number:,}. {recovery(worst)}"
    if count > 1:
        told = {0: "never recovered", count: "always recovered"}
        how = told.get(error.recovered, f"recovered {error.recovered:,} of {count:,} times")
        detail = f"For example at step {worst.number:,}. The agent {how}."
    nodes = [case.step.node for case in error.cases]
    has_status = all(node.span.kind == "tool" and node.span.is_error for node in nodes)
    return finding(
        "error" if has_status else "tool_error", title, detail, nodes, error.tool, error.pattern
    )


def recovery(step: RunStep) -> str:
    if step.recovered_at:
        return f"The agent recovered: a similar call succeeded at step {step.recovered_at:,}."
    return "No similar call succeeded afterwards."


def retry_findings(repeats: Iterable[tuple[Run, list[RunStep]]]) -> Iterator[Finding]:
    groups: dict[str, list[tuple[Run, list[RunStep]]]] = defaultdict(list)
    for run, steps in sorted(repeats, key=lambda each: -len(each[1])):
        groups[steps[0].tool].append((run, steps))
    for tool, group in sorted(groups.items(), key=lambda each: -len(each[1])):
        steps = group[0][1]
        extent = f" (worst of {len(group):,} cases)" if len(group) > 1 else ""
        title = (
            f"An agent made the same failing call to {word(tool, 60)} {len(steps):,} times{extent}"
        )
        numbers = ", ".join(str(step.number) for step in steps[:8]) + ", …" * (len(steps) > 8)
        detail = f"At steps {numbers}. Each time: {quote(steps[0].failure or '', 160)}"
        nodes = [step.node for _, each in group for step in each]
        yield finding("repeated_failure", title, detail, nodes, tool)


def cut_off_findings(runs: Sequence[Run]) -> Iterator[Finding]:
    groups: dict[str, list[FailedCall]] = defaultdict(list)
    for run in runs:
        for step in run.steps:
            if step.is_cut_off:
                groups[step.node.span.model or step.node.operation.name].append(
                    FailedCall(run, step)
                )
    for model, cases in groups.items():
        first = cases[0].step
        extent = f" ({len(cases):,} times)" if len(cases) > 1 else ""
        title = f"A reply of {word(model, 60)} was cut off by its limit of tokens{extent}"
        tokens = first.node.span.output_tokens
        after = f", after {counted(tokens, 'output token')}" if tokens else ""
        yield finding(
            "cut_off",
            title,
            f"At step {first.number:,}{after}.",
            [c.step.node for c in cases],
            model,
        )


def finding(kind: str, title: str, detail: str, nodes: list[Node], *cause: str) -> Finding:
    spans = [node.span for node in nodes]
    return Finding(
        kind=kind,
        title=title,
        count=len(nodes),
        span_ids=tuple(dict.fromkeys(span.span_id for span in spans)),
        signature=" | ".join(filter(None, (kind, *cause))),
        detail=detail,
        trace_ids=tuple(dict.fromkeys(span.trace_id for span in spans)),
    )
