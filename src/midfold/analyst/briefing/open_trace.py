"""Tells the model which trace the user is looking at."""

from midfold.analyst.briefing import OPEN_TRACE, Briefing
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import counted, quote, word


def on_screen(store: SpanStore, trace_id: str) -> Briefing:
    lines = (
        f'"This trace" means the one that the user has open: trace_id={word(trace.trace_id)} '
        f"named {quote(trace.name)}, with {counted(trace.spans, 'span')}, "
        f"of which {trace.errors:,} have an error status."
        for trace in store.traces(Selection([trace_id]))
    )
    return Briefing(OPEN_TRACE, tuple(lines))
