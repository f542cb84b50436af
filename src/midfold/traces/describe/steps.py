"""A run as one line a step, in pages that keep its failed steps in view."""

from collections.abc import Sequence

from midfold.text.lines import clip, clip_middle, cost, squeeze, take
from midfold.traces.analysis import Survey
from midfold.traces.analysis.lookup import Target
from midfold.traces.analysis.runs import Run, RunStep, load_run
from midfold.traces.analysis.usage import total_usage, usage_by_model
from midfold.traces.describe.pages import page, page_of
from midfold.traces.readers.values import decoded, to_json
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import counted, dollars, escaped, quote, tokens, word

LIMITS = (1_000, 400, 160)  # characters of a step's text: the first with which all steps fit
BRIEF_LIMIT = 100
FAILURES_SHARE = 0.3  # of a page, for the failed steps that lie on other pages
MAX_INDENT = 4
STEPS_BEFORE = 3  # a span that was asked for
_SPEAKERS = {"reply": "agent", "system": "system prompt", "pause": "paused for a person"}


def transcript(store: SpanStore, id: str, offset: int = 0, *, max_tokens: int) -> str:
    """`offset` is the number of steps to skip. A span's id starts the page just before it."""
    if not id:
        runs = Survey(store).runs
        if len(runs.all) != 1:
            head = [f"{counted(runs.total, 'run')} of agents, newest first. Give the id of one."]
            return page_of(head, [headline(run, run.steps) for run in runs.all], offset, max_tokens)
        id = runs.all[0].id
    run, target = load_run(store, id)
    steps = steps_of(run, target)
    if not offset and target and target.span_id:
        places = (at for at, step in enumerate(steps) if step.node.span.span_id == target.span_id)
        offset = max(next(places, 0) - STEPS_BEFORE, 0)
    head, rest = [headline(run, steps)], steps[offset:]
    failed = [step for step in steps if step.went_wrong]
    spare = min(
        cost(step_line(s, BRIEF_LIMIT) for s in failed[:50]), int(max_tokens * FAILURES_SHARE)
    )
    room = max_tokens - cost(head) - spare - 60  # for the footers
    for limit in LIMITS:
        shown = take((step_line(step, limit) for step in rest), room)
        if len(shown) == len(rest):
            break
    shown = shown or [step_line(step, BRIEF_LIMIT) for step in rest[:1]]
    numbers = {step.number for step in rest[: len(shown)]}
    elsewhere = _failures([step for step in failed if step.number not in numbers], spare + 20)
    return page([*head, *elsewhere], shown, len(steps), offset, max_tokens)


def steps_of(run: Run, target: Target | None) -> list[RunStep]:
    """A trace's own steps keep the numbers that they have in its session."""
    return [s for s in run.steps if not target or s.node.span.trace_id == target.trace_id]


def headline(run: Run, steps: Sequence[RunStep]) -> str:
    trace_ids = {step.node.span.trace_id for step in steps} or set(run.trace_ids)
    calls = [call for call in run.calls if call.node.span.trace_id in trace_ids]
    usage = total_usage(usage_by_model(calls))
    tools = [step for step in steps if step.kind == "tool"]
    name = f"Run {word(run.id)}"
    if len(run.trace_ids) > 1:
        name = f"Session {word(run.id)} ({counted(len(run.trace_ids), 'trace')})"
        name = f"Trace {word(min(trace_ids))} of s{name[1:]}" if len(trace_ids) == 1 else name
    facts = [
        counted(len(steps), "step"),
        f"{counted(len(tools), 'tool call')} of which {sum(s.went_wrong for s in tools):,} failed",
    ]
    if calls:
        facts.append(tokens(usage.input_tokens, usage.output_tokens))
    if usage.cost is not None:
        facts.append(f"cost {dollars(usage.cost)}")
    if run.outcome is not None:
        facts.append(f"outcome {run.outcome:g}")
    return f"{name}: {', '.join(facts)}."


def _failures(steps: list[RunStep], room: int) -> list[str]:
    """Those that the agent never got past come first."""
    if not steps:
        return []
    ranked = sorted(steps, key=lambda step: step.recovered_at is not None)
    count = max(len(take((step_line(step, BRIEF_LIMIT) for step in ranked), room - 30)), 1)
    lines = [step_line(s, BRIEF_LIMIT) for s in sorted(ranked[:count], key=lambda s: s.number)]
    extent = f" ({count:,} of {len(steps):,})" if count < len(steps) else ""
    return [f"Failed steps on other pages{extent}:", *squeeze(lines, room), "This page:"]


def step_line(step: RunStep, limit: int) -> str:
    """What Midfold says of a step comes before all that the run itself wrote."""
    marks = "".join(f" [{mark}]" for mark in marks_of(step))
    where = f"span_id={word(step.node.span.span_id)}"
    indent = "  " * min(step.depth, MAX_INDENT)
    return f"{step.number}. {indent}{where}{marks} {speaker_of(step)}{content_of(step, limit)}"


def marks_of(step: RunStep) -> list[str]:
    marks = ["CUT OFF by its limit of tokens"] if step.is_cut_off else []
    if step.failure:
        marks.append(
            "FAILED" + (f", recovered at step {step.recovered_at}" if step.recovered_at else "")
        )
    return marks


def speaker_of(step: RunStep) -> str:
    if step.kind == "tool":
        return f"tool {word(step.tool, 60)}"
    if step.kind == "error":
        return f"span {quote(step.node.span.name)}"
    if step.depth and step.kind in ("user", "reply"):
        return "task for a subagent" if step.kind == "user" else "subagent"
    return _SPEAKERS.get(step.kind, step.kind)


def content_of(step: RunStep, limit: int | None) -> str:
    """With no limit, all of it."""
    if step.kind == "compaction":
        return ": the history was replaced by a summary"
    text = step.text if step.text and not limit else step.failure or step.text
    is_background = limit and step.kind in ("system", "program")
    said = (
        "(not recorded)" if text is None else _value(text, BRIEF_LIMIT if is_background else limit)
    )
    if step.kind == "tool":
        return f"({_arguments(step.arguments, limit)}) → {said}"
    return f" {word(step.tool, 60)}: {said}" if step.tool else f": {said}"


def _arguments(arguments: str, limit: int | None) -> str:
    """Each value gets a share of the limit, so that a long one does not hide the others."""
    fields = decoded(arguments)
    if not isinstance(fields, dict):
        return _value(arguments, limit) if arguments else ""
    each = limit and max(limit // max(min(len(fields), 3), 1), 40)
    pairs = ", ".join(f"{word(key, 40)}={_shown(value, each)}" for key, value in fields.items())
    return clip(pairs, 2 * limit) if limit else pairs


def _value(text: str, limit: int | None) -> str:
    value = decoded(text) if text.startswith(("{", "[")) else text
    return _shown(value, limit)


def _shown(value: object, limit: int | None) -> str:
    """JSON is not quoted again, which would fill it with escapes."""
    if not isinstance(value, str):
        text = to_json(value, option=0)
        return escaped(clip(text, limit) if limit else text)
    if not limit:
        return quote(value, None)
    ends = value if len(value) < 8 * limit else f"{value[: 4 * limit]}…{value[-4 * limit :]}"
    return quote(clip_middle(" ".join(ends.split()), limit), None)
