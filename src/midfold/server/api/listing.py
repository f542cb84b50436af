"""The list of traces, and their traffic, failures and latency over time."""

from starlette.requests import Request

from midfold.server.api.endpoint import MILLISECOND_NS, Json, one_of, time_ns
from midfold.traces.store.base import EVERY_SPAN, Selection, Totals, TraceFilter
from midfold.traces.store.span_store import SpanStore

TRACES_PAGE = 100
MAX_SERVICES = 200
MIN_ID_LENGTH = 6
MAX_STEPS = 120
_SECOND, _MINUTE, _HOUR, _DAY = 1_000, 60_000, 3_600_000, 86_400_000
_ROUND_STEPS = (  # in milliseconds
    *(1, 2, 5, 10, 20, 50, 100, 200, 500),
    *(unit * count for unit in (_SECOND, _MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(_HOUR * count for count in (1, 2, 3, 6, 12)),
)


def totals(store: SpanStore, request: Request) -> Totals:
    """Of one `trace`, or else of all."""
    return store.totals(Selection(request.query_params.getlist("trace") or None))


def services(store: SpanStore, request: Request) -> list[str]:
    groups = store.groups("service", limit=MAX_SERVICES)
    return sorted(group.value for group in groups if group.value)


def traces(store: SpanStore, request: Request) -> Json:
    given = request.query_params
    wanted = TraceFilter(
        service=given.get("service") or None,
        errors_only=bool(given.get("errors")),
        min_duration_ns=time_ns(request, "slower"),
        since_ns=time_ns(request, "since"),
        until_ns=time_ns(request, "until"),
    )
    id_prefix, text = _id_or_text(store, given.get("q", ""))
    selection = Selection(id_prefix=id_prefix, text=text, in_traces=wanted)
    order = one_of(request, "order", ("newest", "earliest", "slowest", "most_tokens"))
    after = given.get("after")
    page = store.traces(selection, order=order, limit=TRACES_PAGE + 1, after=after)
    has_more = len(page) > TRACES_PAGE
    matches = None  # Counting is a second pass over the store, so only a filter's first page does.
    if selection != EVERY_SPAN and not after:
        matches = store.totals(selection).traces if has_more else len(page)
    return {"traces": page[:TRACES_PAGE], "has_more": has_more, "matches": matches}


def timeline(store: SpanStore, request: Request) -> Json | None:
    """In round steps of milliseconds. None if no trace has a clock."""
    since_ns, until_ns = time_ns(request, "from"), time_ns(request, "to")
    if not (since_ns and until_ns):
        timed = store.totals(Selection(since_ns=MILLISECOND_NS))
        if timed.first_ns is None or timed.last_ns is None:
            return None
        since_ns = since_ns or timed.first_ns
        until_ns = until_ns or timed.last_ns + MILLISECOND_NS
    since, until = since_ns // MILLISECOND_NS, until_ns // MILLISECOND_NS
    least = max(until - since, 1) / MAX_STEPS
    days = _DAY * (1 + int(least // _DAY))
    step = next((each for each in _ROUND_STEPS if each >= least), days)
    start = since - since % step
    steps = max(-((start - until) // step), 1)
    bounds = (each * MILLISECOND_NS for each in (start, start + steps * step, step))
    intervals = store.timeline(*bounds)
    return {"start": start, "step": step, "steps": steps, "intervals": intervals}


def _id_or_text(store: SpanStore, query: str) -> tuple[str | None, str | None]:
    """What was typed is the start of an id if it starts one, in capitals too."""
    text = query.strip()
    for prefix in dict.fromkeys((text, text.lower())) if len(text) >= MIN_ID_LENGTH else ():
        if store.totals(Selection(id_prefix=prefix)).spans:
            return prefix, None
    return None, text or None
