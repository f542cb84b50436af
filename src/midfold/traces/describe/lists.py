"""The spans or traces that meet some conditions: how many there are, and the first of them."""

from midfold.traces.describe.lines import numbered, span_line, trace_line
from midfold.traces.describe.pages import page
from midfold.traces.store.base import EVERY_SPAN, Order, Selection, SpanStore
from midfold.traces.wording import counted

SHORTEST_LINE_TOKENS = 20


def span_list(
    store: SpanStore,
    selection: Selection = EVERY_SPAN,
    order: Order = "earliest",
    limit: int | None = None,
    offset: int = 0,
    *,
    max_tokens: int,
) -> str:
    totals = store.totals(selection)
    if not totals.spans:
        return "No spans match. Try fewer conditions, or a shorter part of a name."
    spans = store.find(selection, order=order, limit=_rows(limit, max_tokens), offset=offset)
    head = (
        f"Found {counted(totals.spans, 'span')} in {counted(totals.traces, 'trace')}, "
        f"{totals.errors:,} with an error. {_first(order)}"
    )
    rows = numbered([span_line(span) for span in spans], offset)
    return page([head], rows, totals.spans, offset, max_tokens)


def trace_list(
    store: SpanStore,
    selection: Selection = EVERY_SPAN,
    order: Order = "newest",
    limit: int | None = None,
    offset: int = 0,
    *,
    max_tokens: int,
) -> str:
    total = store.totals(selection).traces
    if not total:
        return "No traces match. Try fewer conditions, or a shorter part of a name."
    traces = store.traces(selection, order=order, limit=_rows(limit, max_tokens), offset=offset)
    rows = numbered([trace_line(trace) for trace in traces], offset)
    head = f"Found {counted(total, 'trace')}. {_first(order)}"
    return page([head], rows, total, offset, max_tokens)


def _rows(limit: int | None, max_tokens: int) -> int:
    most = max_tokens // SHORTEST_LINE_TOKENS + 1
    return min(limit or most, most)


def _first(order: Order) -> str:
    return f"{order.replace('_', ' ').capitalize()} first:"
