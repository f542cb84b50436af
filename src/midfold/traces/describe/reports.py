"""Lists in pages: spans, findings, time, cost and comparisons."""

from collections.abc import Iterable
from itertools import islice

from midfold.traces.analysis import Finding, Survey, timing
from midfold.traces.analysis.compare import Difference, choose_and_compare
from midfold.traces.analysis.lookup import load_subtree
from midfold.traces.analysis.usage import ModelUsage, total_usage
from midfold.traces.describe.lines import numbered, span_line
from midfold.traces.describe.pages import MIN_LINE_TOKENS, Advice, page, page_of
from midfold.traces.describe.runs import outcome_sentences
from midfold.traces.store.base import EVERY_SPAN, Order, Selection
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import counted, dollars, duration, mean, share, word

MAX_LISTED = 30  # Whoever wants more than this is counting, which SQL does better.
MIN_SHARE = 0.01
MIN_LEADING, MAX_LEADING = 3, 15
NO_TIMES = "These spans were recorded with no times, so nothing shows what was slow."


def span_list(
    store: SpanStore,
    selection: Selection = EVERY_SPAN,
    order: Order = "earliest",
    offset: int = 0,
    *,
    max_tokens: int,
    advice: Advice | None = None,
) -> str:
    totals = store.totals(selection)
    if not totals.spans:
        return "No spans match. Try fewer conditions, or a shorter part of a name."
    limit = min(max_tokens // MIN_LINE_TOKENS + 1, MAX_LISTED)
    spans = store.find(selection, order=order, limit=limit, offset=offset)
    head = (
        f"Found {counted(totals.spans, 'span')} in {counted(totals.traces, 'trace')}, "
        f"{totals.errors:,} with an error. {order.replace('_', ' ').capitalize()} first:"
    )
    rows = numbered([span_line(span) for span in spans], offset)
    return page([head], rows, totals.spans, offset, max_tokens, advice)


def findings(survey: Survey, offset: int = 0, *, max_tokens: int) -> str:
    found = survey.findings
    extent = f"{counted(len(found), 'finding')} in {counted(len(survey.forest), 'trace')}"
    head = _head(survey, f"{extent}, worst first:" if found else f"{extent}.")
    if survey.runs.outcomes and len(survey.runs.all) > 1:
        head[:0] = outcome_sentences(survey.runs.outcomes, MIN_LEADING)
    return page_of(head, numbered([_finding_line(each) for each in found]), offset, max_tokens)


def _finding_line(finding: Finding) -> str:
    where = f"{'origin' if finding.kind == 'error' else 'see'} span_id={word(finding.span_ids[0])}"
    return f"{finding.kind}: {finding.title}, {where}. {finding.detail}".rstrip()


def critical_path(
    store: SpanStore, id: str | None = None, offset: int = 0, *, max_tokens: int
) -> str:
    if id is None:
        return _time_in_all(Survey(store), offset, max_tokens)
    part = load_subtree(store, id)
    root = part.root
    if not root.has_clock:
        return NO_TIMES
    steps = timing.whole_path(part.tree) if part.is_whole else timing.critical_path(part.tree, root)
    path, whole = sorted(steps.items(), key=lambda step: -step[1]), sum(steps.values())
    head = [
        f"Critical path of {span_line(root.span)}",
        f"It has {counted(len(path), 'span')}. Largest part first:",
    ]
    if whole > root.duration_ns:
        head[1:1] = [f"With work that ran on after it ended, until {duration(part.duration_ns)}."]
    rows = (
        f"{number}. {span_line(node.span)} accounts for {duration(ns)} ({share(ns, whole)})"
        for number, (node, ns) in islice(enumerate(path, 1), offset, None)
    )
    return _leading(head, rows, [ns for _, ns in path], offset, max_tokens)


def _leading(
    head: list[str], rows: Iterable[str], times: list[int], offset: int, max_tokens: int
) -> str:
    """A page of rows that are ranked by time. The first stops where their shares get trivial."""
    whole = sum(times)
    count = max(sum(ns >= whole * MIN_SHARE for ns in times[:MAX_LEADING]), MIN_LEADING)

    def rest(total: int, shown: int) -> str:
        return f" They add up to {share(sum(times[offset + shown :]), whole)}."

    return page(head, rows if offset else islice(rows, count), len(times), offset, max_tokens, rest)


def _time_in_all(survey: Survey, offset: int, max_tokens: int) -> str:
    if survey.forest and not survey.time:
        return NO_TIMES
    whole = sum(row.critical_ns for row in survey.time)
    rows = [
        f"{row.operation}: {share(row.critical_ns, whole)} ({duration(row.critical_ns)}), "
        f"calls={row.calls} self_time={duration(row.self_ns)} "
        f"largest span_id={word(row.largest_id)}"
        for row in survey.time
    ]
    traces = counted(len(survey.forest), "trace")
    head = _head(survey, f"Shares of the critical path in {traces} ({duration(whole)} in all):")
    busiest = max(survey.time, key=lambda row: row.self_ns, default=None)
    if busiest and busiest is not survey.time[0]:
        head.insert(0, f"Most self time: {busiest.operation}, {duration(busiest.self_ns)}.")
    times = [row.critical_ns for row in survey.time]
    return _leading(head, numbered(rows)[offset:], times, offset, max_tokens)


def costs(survey: Survey, offset: int = 0, *, max_tokens: int) -> str:
    usage = survey.usage
    if not usage:
        return "No span records a count of tokens."
    total = total_usage(usage)
    is_partial = total.cost is not None and any(row.cost is None for row in usage)
    headline = _usage_line("Total", total) + (" or more" if is_partial else "")
    head = _head(survey, headline, "Costs are as recorded, or else at list prices. By model:")
    rows = [_usage_line(word(row.model or "unnamed", 60), row) for row in usage]
    return page_of(head, numbered(rows), offset, max_tokens)


def _usage_line(label: str, usage: ModelUsage) -> str:
    return (
        f"{label}: calls={usage.calls} input_tokens={usage.input_tokens} "
        f"(of which cached={usage.cached_tokens}) "
        f"output_tokens={usage.output_tokens or 'unrecorded'} cost={dollars(usage.cost)}"
    )


def comparison(
    store: SpanStore,
    first: str | None = None,
    second: str | None = None,
    offset: int = 0,
    *,
    max_tokens: int,
    baseline: SpanStore | None = None,
) -> str:
    result = choose_and_compare(store, [id for id in (first, second) if id], baseline)
    a, b = (side.label for side in result.sides)
    head = [f"{side.label}: {side}" for side in result.sides]
    head += map(result.sentence, result.traits)
    head.append("Time on the critical path, largest difference first:")
    rows = [_difference_line(difference, a, b) for difference in result.differences]
    return page_of(head, numbered(rows) or ["No differences."], offset, max_tokens)


def _difference_line(difference: Difference, a: str, b: str) -> str:
    ours, theirs = difference.critical_ns
    times = f"{duration(ours)} in {a}, {duration(theirs)} in {b}" if ours or theirs else "no time"
    line = f"{difference.operation}: {times}"
    for noun, (one, other) in (("calls", difference.calls), ("errors", difference.errors)):
        if mean(one) != mean(other):
            line += f"; {noun} {mean(one)} against {mean(other)}"
    return f"{line}; span_id={word(difference.span_id)}"


def _head(survey: Survey, *lines: str) -> list[str]:
    return [survey.caveat, *lines] if survey.caveat else list(lines)
