"""The computed analyses: findings, time, cost and comparisons."""

from itertools import islice

from midfold.traces.analysis import Survey, timing
from midfold.traces.analysis.compare import Difference, Side, choose_and_compare
from midfold.traces.analysis.lookup import load_tree, resolve
from midfold.traces.describe.lines import finding_line, numbered, span_line, usage_line
from midfold.traces.describe.pages import page, page_of
from midfold.traces.store.base import SpanStore
from midfold.traces.wording import counted, dollars, duration, share, word


def findings(store: SpanStore, offset: int = 0, *, max_tokens: int) -> str:
    survey = Survey(store)
    found = survey.findings
    extent = f"{counted(len(found), 'finding')} in {counted(len(survey.forest), 'trace')}"
    rows = [f"{each.kind}: {finding_line(each)} {each.detail}".rstrip() for each in found]
    head = _head(survey, f"{extent}, worst first:" if found else f"{extent}.")
    return page_of(head, numbered(rows), offset, max_tokens)


def critical_path(
    store: SpanStore, id: str | None = None, offset: int = 0, *, max_tokens: int
) -> str:
    if id is None:
        return _time_in_all(Survey(store), offset, max_tokens)
    target = resolve(store, id)
    tree = load_tree(store, target.trace_id)
    root = tree.tops(target.span_id)[0] if target.span_id else tree.root
    path = sorted(timing.critical_path(tree, root).items(), key=lambda step: -step[1])
    head = [
        f"Critical path of {span_line(root.span)}",
        f"It has {counted(len(path), 'span')}. Largest part first:",
    ]
    if target.span_id is None and tree.duration_ns > 2 * root.duration_ns:
        slowest = max(tree.nodes, key=lambda node: node.span.duration_ns or 0)
        head[1:1] = [
            f"Work that it did not wait for ran on until {duration(tree.duration_ns)}. "
            f"Slowest span of all: {span_line(slowest.span)}"
        ]
    rows = (
        f"{number}. {span_line(node.span)} accounts for {duration(ns)} "
        f"({share(ns, root.duration_ns)})"
        for number, (node, ns) in islice(enumerate(path, 1), offset, None)
    )
    return page(head, rows, len(path), offset, max_tokens)


def _time_in_all(survey: Survey, offset: int, max_tokens: int) -> str:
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
    return page_of(head, numbered(rows), offset, max_tokens)


def costs(store: SpanStore, offset: int = 0, *, max_tokens: int) -> str:
    survey = Survey(store)
    usage = survey.usage
    if not usage:
        return "No span records a count of tokens."
    prices = [row.cost for row in usage if row.cost is not None]
    total = (
        f"Total: calls={sum(row.calls for row in usage)} "
        f"input_tokens={sum(row.input_tokens for row in usage)} "
        f"output_tokens={sum(row.output_tokens for row in usage)} "
        f"cost={dollars(sum(prices)) if prices else 'unknown'}"
        f"{' or more' if 0 < len(prices) < len(usage) else ''}"
    )
    head = _head(survey, total, "At list prices, with each call counted once. By model:")
    return page_of(head, numbered([usage_line(row) for row in usage]), offset, max_tokens)


def comparison(
    store: SpanStore,
    first: str | None = None,
    second: str | None = None,
    offset: int = 0,
    *,
    max_tokens: int,
) -> str:
    result = choose_and_compare(store, [id for id in (first, second) if id])
    a, b = (side.label for side in result.sides)
    head = [_side_line(side) for side in result.sides]
    head += map(result.sentence, result.traits)
    head.append("Time on the critical path, largest difference first:")
    rows = [_difference_line(difference, a, b) for difference in result.differences]
    return page_of(head, numbered(rows) or ["No differences."], offset, max_tokens)


def _side_line(side: Side) -> str:
    which = f"trace_id={word(side.trace_ids[0])}"
    if len(side.trace_ids) > 1:
        which = f"mean of {len(side.trace_ids)} traces such as {which}"
    return (
        f"{side.label}: {side.operation}, {which}, duration={duration(side.duration_ns)} "
        f"spans={round(side.spans, 1):g} errors={round(side.errors, 1):g} tokens={side.tokens:.0f}"
    )


def _difference_line(difference: Difference, a: str, b: str) -> str:
    ours, theirs = difference.critical_ns
    line = f"{difference.operation}: {duration(ours)} in {a}, {duration(theirs)} in {b}"
    for noun, (one, other) in (("calls", difference.calls), ("errors", difference.errors)):
        if round(one, 1) != round(other, 1):
            line += f"; {noun} {round(one, 1):g} against {round(other, 1):g}"
    return f"{line}; span_id={word(difference.span_id)}"


def _head(survey: Survey, *lines: str) -> list[str]:
    return [survey.caveat, *lines] if survey.caveat else list(lines)
