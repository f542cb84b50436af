"""Reads the agents' runs among a set of traces once, and answers questions about them all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from midfold.traces.analysis.finding import Finding, Incident
from midfold.traces.analysis.runs import failures
from midfold.traces.analysis.runs.breaks import breaks_in, cause_of
from midfold.traces.analysis.runs.failures import ToolError
from midfold.traces.analysis.runs.loading import read_runs, sessions_in
from midfold.traces.analysis.runs.outcomes import Outcomes, outcomes_of
from midfold.traces.analysis.runs.run import Run, RunStep
from midfold.traces.analysis.runs.window import Window, window_of
from midfold.traces.analysis.tree import Node, Tree
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import counted, dollars

# Either takes a few seconds to read.
MAX_STEPS = 10_000
MAX_CHARACTERS = 200_000_000
MAX_WINDOWS = 5
MIN_SLOW_SHARE = 0.1  # of a run's time
MIN_LOST_SHARE = 0.05  # of the cost: below it, a broken cache is not worth a finding
MIN_LOST_TOKENS = 10_000


class Runs:
    """Of very many runs, only the newest are read."""

    def __init__(self, store: SpanStore, forest: Iterable[Tree]) -> None:
        sessions = sessions_in(forest)
        self.total = len(sessions)
        self.all: list[Run] = []
        steps = characters = 0
        for run, size in read_runs(store, sessions):
            self.all.append(run)
            steps, characters = steps + len(run.steps), characters + size
            if steps > MAX_STEPS or characters > MAX_CHARACTERS:
                break

    @property
    def caveat(self) -> str | None:
        if len(self.all) == self.total:
            return None
        return f"The steps of only the newest {len(self.all):,} of {self.total:,} runs were read."

    def explains(self, error: Incident) -> bool:
        """Whether it is a tool's error that went no further than the model that asked for it."""
        origin = error.culprits[0]
        is_contained = not any(node.depth < origin.depth for node in error.affected)
        return is_contained and self._failed_tools.issuperset([origin, *error.affected])

    def is_ordinary(self, incident: Incident) -> bool:
        """What is a fault in a service may be how an agent works.

        Calls that a model chose one by one are no retry storm. Calls differ in what they are asked,
        so a slow one matters only if the run would have been much shorter without it.
        """
        steps = [self._steps.get(node) for node in incident.culprits]
        if incident.kind == "retry_storm":
            return len({step.call_id for step in steps if step and step.call_id}) > 1
        node = incident.culprits[0]
        if incident.kind != "latency_outlier" or not (steps[0] or node.span.kind == "llm"):
            return False
        *_, root = node, *node.ancestors()
        return node.duration_ns < MIN_SLOW_SHARE * root.duration_ns

    @cached_property
    def _steps(self) -> dict[Node, RunStep]:
        return {step.node: step for run in self.all for step in run.steps}

    @cached_property
    def _failed_tools(self) -> set[Node]:
        steps = (step for run in self.all if run.threads for step in run.steps)
        return {step.node for step in steps if step.tool and (step.failure or step.kind == "pause")}

    @cached_property
    def tool_errors(self) -> list[ToolError]:
        return failures.tool_errors(self.all)

    @property
    def failures_by_tool(self) -> list[tuple[str, int]]:
        return Counter(case.step.tool for e in self.tool_errors for case in e.cases).most_common()

    @cached_property
    def outcomes(self) -> Outcomes | None:
        return outcomes_of(self.all)

    @cached_property
    def windows(self) -> list[tuple[Run, Window]]:
        """Of the runs with the largest prompts, largest first."""
        recorded = [(run, run.main_thread) for run in self.all if run.main_thread]
        recorded.sort(key=lambda each: each[1].size, reverse=True)
        return [(run, window_of(run, thread)) for run, thread in recorded[:MAX_WINDOWS]]

    def findings(self, errors: list[Incident], loops: list[Incident]) -> list[Finding]:
        """Without what these errors and loops tell already."""
        explained = {node for error in errors for node in (*error.culprits, *error.affected)}
        repeating = explained | {node for loop in loops for node in loop.culprits}
        repeats = (
            (run, steps)
            for run in self.all
            for steps in failures.retries(run)
            if not any(step.node in repeating for step in steps)
        )
        return [
            *map(failures.tool_error_finding, failures.tool_errors(self.all, explained)),
            *failures.retry_findings(repeats),
            *failures.cut_off_findings(self.all),
            *self._cache_findings(),
        ]

    def _cache_findings(self) -> Iterator[Finding]:
        """A compaction breaks the cache too, but is meant to."""
        groups = defaultdict(list)
        for run in self.all:
            for each in (each for thread in run.threads for each in breaks_in(thread)):
                if not each.is_compaction:
                    groups[each.cause].append(each)
        calls = [call for run in self.all for call in run.calls]
        sent, paid = sum(c.input_tokens for c in calls), sum(c.cost or 0 for c in calls)
        for cause, group in groups.items():
            group.sort(key=lambda each: -each.lost_tokens)
            lost = sum(each.lost_tokens for each in group)
            extra = sum(each.extra_cost or 0 for each in group)
            if (
                lost >= MIN_LOST_TOKENS
                and (extra / paid if extra and paid else lost / sent) >= MIN_LOST_SHARE
            ):
                title = (
                    f"The prompt cache broke {counted(len(group), 'time')}: {cause_of(group[0])}"
                )
                price = f", which cost {dollars(extra)} more" if extra else ""
                detail = f"{lost:,} tokens that had been sent before were not read from it{price}."
                yield failures.finding("cache_break", title, detail, [b.node for b in group], cause)
