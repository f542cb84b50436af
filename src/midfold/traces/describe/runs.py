"""Agents' runs in sentences: what failed, what set failed runs apart, and what filled a window."""

from collections import Counter
from collections.abc import Iterator

from midfold.errors import MidfoldError
from midfold.text.lines import fit_lines
from midfold.traces.analysis import Survey
from midfold.traces.analysis.runs import Run, Runs, load_run
from midfold.traces.analysis.runs.breaks import Break, cause_of
from midfold.traces.analysis.runs.failures import ToolError, recovery
from midfold.traces.analysis.runs.outcomes import Contrast, Outcomes
from midfold.traces.analysis.runs.window import CarriedResult, Part, PromptSize, Window, window_of
from midfold.traces.describe.pages import page_of
from midfold.traces.describe.sentences import both_ends
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import counted, dollars, duration, mean, quote, share, word

PARTS_SHOWN = 8
RESULTS_SHOWN = 5
BREAKS_SHOWN = 8
CALLS_SHOWN = 12
_PARTS = {
    "system": "the system prompt",
    "tools": "tool schemas",
    "user": "the user's words",
    "program": "reminders and summaries",
    "reply": "the agent's replies",
    "call": "tool call arguments",
    "result": "tool results",
    "unrecorded": "text that was not recorded",
}
UNRECORDED_NOTE = "What was not recorded is usually the system prompt, tool schemas and thinking."


def window(store: SpanStore, id: str, offset: int = 0, *, max_tokens: int) -> str:
    """Offset 0 is the summary. Any other lists every call in order, counting from 1."""
    fullest = [] if id else Survey(store).runs.windows
    if not (id or fullest):
        raise MidfoldError("No run has recorded prompts.")
    run, filled = fullest[0] if fullest else load_window(store, id)
    among = ", the fullest" if len(fullest) > 1 else ""
    head = [f"The window of run {word(run.id)}{among}. {peak_sentence(filled)}"]
    if offset:
        return page_of(head, ["", *map(_call_line, filled.prompts)], offset, max_tokens)
    totals = filled.totals
    rows = [
        f"That prompt by part: {parts_sentence(filled.peak.parts, PARTS_SHOWN)}.",
        f"All prompts together, {totals.total():,} tokens: {parts_sentence(totals, PARTS_SHOWN)}.",
        *([UNRECORDED_NOTE] if Part("unrecorded") in totals else []),
        *(f"Large result: {result_sentence(each)}" for each in filled.results[:RESULTS_SHOWN]),
        *(break_sentence(each) for each in worst_breaks(filled, BREAKS_SHOWN)),
        breaks_sentence(filled),
        *map(_call_line, sampled(filled.prompts, CALLS_SHOWN)),
    ]
    if len(filled.prompts) > CALLS_SHOWN:
        rows.append("[Those are some of the calls: offset=1 lists all.]")
    if len(run.threads) > 1:
        others = counted(len(run.threads) - 1, "other conversation")
        rows.append(
            f"[The run has {others}, such as a subagent's: give the span_id of a call in one.]"
        )
    return fit_lines(
        head, rows, len(rows), max_tokens, "[{:,} more lines: offset=1 lists each call]".format
    )


def load_window(store: SpanStore, id: str) -> tuple[Run, Window]:
    """That of the conversation that a span is in or under, or else of the main one."""
    run, target = load_run(store, id)
    asked = (
        thread
        for thread in run.threads
        for prompt in thread.prompts
        for node in (prompt.node, *prompt.node.ancestors())
        if target and node.parent and node.span.span_id == target.span_id
    )
    thread = next(asked, run.main_thread)
    if not (thread and thread.history):
        raise MidfoldError(f"The run {word(run.id)} has no recorded prompts.")
    return run, window_of(run, thread)


def sampled(prompts: list[PromptSize], count: int) -> list[PromptSize]:
    """Evenly spread, with the first and the last."""
    places = {round(n * (len(prompts) - 1) / (count - 1)) for n in range(count)}
    return [prompts[at] for at in sorted(places)]


def worst_breaks(filled: Window, count: int) -> list[Break]:
    ranked = sorted(filled.breaks, key=lambda each: (not each.is_compaction, -each.lost_tokens))
    return sorted(ranked[:count], key=lambda each: each.call)


def part_name(part: Part) -> str:
    return f"results of tool {word(part.tool, 60)}" if part.tool else _PARTS[part.source]


def parts_sentence(parts: Counter[Part], count: int) -> str:
    return ", ".join(
        f"{part_name(part)} {tokens:,} tokens ({share(tokens, parts.total())})"
        for part, tokens in parts.most_common(count)
    )


def peak_sentence(filled: Window) -> str:
    first, peak = filled.prompts[0], filled.peak
    size = f"{'' if filled.is_counted else 'about '}{peak.tokens:,} tokens"
    if len(filled.prompts) == 1:
        return f"Its one prompt had {size}."
    return (
        f"Its largest prompt had {size}, at model call {peak.call:,} of "
        f"{filled.prompts[-1].call:,}; its first had {first.tokens:,}."
    )


def result_sentence(result: CarriedResult) -> str:
    step = result.step
    price = "" if result.cost is None else f", which cost {dollars(result.cost)}"
    return (
        f"from tool {word(step.tool, 60)} at step {step.number:,} "
        f"(span_id {word(step.node.span.span_id)}), {counted(result.tokens, 'token')}, "
        f"sent in {counted(result.calls, 'model call')}{price}."
    )


def break_sentence(found: Break) -> str:
    span_id = word(found.node.span.span_id)
    where = f"at model call {found.call:,} (step {found.step:,}, span_id {span_id})"
    if found.is_compaction:
        fall = f" The prompt fell from {found.tokens_before:,} to {found.tokens:,} tokens."
        return f"The history was compacted {where}: {cause_of(found)}.{fall * bool(found.tokens)}"
    price = f", which cost {dollars(found.extra_cost)} more" if found.extra_cost else ""
    lost = f"{found.lost_tokens:,} tokens were not read from it{price}"
    return f"The prompt cache broke {where}: {cause_of(found)}. {lost}."


def breaks_sentence(filled: Window) -> str:
    compactions = sum(each.is_compaction for each in filled.breaks)
    cached = sum(prompt.cached_tokens for prompt in filled.prompts)
    cache = "No cached tokens are recorded."
    if cached or len(filled.breaks) > compactions:
        cache = (
            f"Other breaks of the prompt cache: {len(filled.breaks) - compactions:,}. "
            f"{share(cached, filled.totals.total())} of input tokens were read from the cache."
        )
    return f"Compactions of the history: {compactions:,}. {cache}"


def _call_line(prompt: PromptSize) -> str:
    cached = f" ({prompt.cached_tokens:,} cached)" if prompt.cached_tokens else ""
    parts = ", ".join(f"{part_name(part)} {n:,}" for part, n in prompt.parts.most_common(4))
    return f"Call {prompt.call} (step {prompt.step}): {prompt.tokens:,} tokens{cached}: {parts}"


def error_sentence(error: ToolError, runs: Runs) -> str:
    run, step = error.cases[0]
    of_run = f" of run {word(run.id)}" if len(runs.all) > 1 else ""
    where = f"step {step.number:,}{of_run} (span_id {word(step.node.span.span_id)})"
    tool, count, message = word(error.tool, 60), len(error.cases), both_ends(step.failure or "")
    if count == 1:
        time = step.node.span.duration_ns if step.node.span.kind == "tool" else None
        took = "" if time is None else f" The call took {duration(time)}."
        return f"at {where}, tool {tool} failed with {message}.{took} {recovery(step)}"
    what = f"with {message}" if error.pattern else "in different ways"
    extent = f" in {counted(error.runs, 'run')}" if len(runs.all) > 1 else ""
    return (
        f"tool {tool} failed {count:,} times{extent} {what}, as at {where}. "
        f"The agent recovered {error.recovered:,} of {count:,} times."
    )


def outcome_sentences(outcomes: Outcomes, count: int) -> Iterator[str]:
    failed, succeeded = len(outcomes.failed), len(outcomes.succeeded)
    yield f"By their recorded outcome, {counted(failed, 'run')} failed and {succeeded:,} succeeded."
    if not (failed and succeeded):
        return
    for contrast in outcomes.contrasts[:count]:
        side = "failed" if outcomes.is_sign_of_failure(contrast) else "successful"
        doubt = "" if contrast.is_clear else " That may be chance."
        yield (
            f"More common in {side} runs: {_trait(contrast)}, in {contrast.failed:,} of {failed:,} "
            f"failed runs and {contrast.succeeded:,} of {succeeded:,} successful ones "
            f"(as in span_id {word(contrast.example.node.span.span_id)}).{doubt}"
        )
    if not outcomes.contrasts:
        yield "No tool call or error sets the failed runs apart by more than chance would."
    ours, theirs = map(mean, outcomes.median_steps)
    yield f"The median failed run has {ours} steps, and the median successful one {theirs}."


def _trait(contrast: Contrast) -> str:
    tool = word(contrast.trait.tool, 60)
    return {
        "call": f"a call of tool {tool}",
        "error": f"the error {quote(contrast.example.failure or '', 120)} from {tool}",
        "any error": "an error of any kind",
        "unrecovered": "an error that the agent did not recover from",
        "cut off": "a reply that was cut off",
    }[contrast.trait.kind]
