"""The spans that meet some conditions: how many there are, and the first of them."""

from midfold.traces.describe.lines import numbered, span_line
from midfold.traces.describe.pages import page
from midfold.traces.store.base import EVERY_SPAN, Order, Selection, SpanStore
from midfold.traces.wording import counted

SHORTEST_LINE_TOKENS = 20


def span_list(
    store: SpanStore,
    selection: Selection = EVERY_SPAN,
    order: Order = "earliest",
    offset: int = 0,
    *,
    max_tokens: int,
) -> str:
    totals = store.totals(selection)
    if not totals.spans:
        return "No spans match. Try fewer conditions, or a shorter part of a name."
    most = max_tokens // SHORTEST_LINE_TOKENS + 1
    spans = store.find(selection, order=order, limit=most, offset=offset)
    head = (
        f"Found {counted(totals.spans, 'span')} in {counted(totals.traces, 'trace')}, "
        f"{totals.errors:,} with an error. {order.replace('_', ' ').capitalize()} first:"
    )
    rows = numbered([span_line(span) for span in spans], offset)
    return page([head], rows, totals.spans, offset, max_tokens)
