"""One trace's waterfall, the spans in it that match a search, and one span."""

import re
import zlib
from collections import Counter
from contextlib import suppress

import orjson
from starlette.exceptions import HTTPException
from starlette.requests import Request

from midfold.errors import MidfoldError
from midfold.server.api.dialogue import messages_in, prompt_of
from midfold.server.api.endpoint import Json, required
from midfold.traces.analysis.lookup import Target, load_tree, resolve
from midfold.traces.analysis.loops import role_of
from midfold.traces.analysis.subtree import Subtree
from midfold.traces.analysis.timing import self_time, whole_path
from midfold.traces.log import LogRecord
from midfold.traces.readers.log_messages import messages_of
from midfold.traces.span import Outline, Span
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import readable

MAX_LOGS = 500


def trace(store: SpanStore, request: Request) -> Json:
    """Spans come depth first. Times count from the trace's start, to stay exact as doubles."""
    part = Subtree(load_tree(store, required(request, "id")))
    start_ns, path, origins = part.start_ns, whole_path(part.tree), set(part.origins)
    records = Counter(node.span.span_id for node in part.nodes)
    spans = [
        {
            "id": node.span.span_id,
            "record": record_key(node.span) if records[node.span.span_id] > 1 else None,
            "name": node.span.name,
            "service": node.span.service,
            "kind": node.span.kind,
            "depth": node.depth,
            "start": node.start_ns - start_ns if node.has_clock else None,
            "duration": node.duration_ns if node.has_clock else None,
            "own": self_time(node) if node.has_clock else None,
            "isCritical": node in path,
            "isError": node.span.is_error,
            "isOrigin": node in origins,
            "marks": node.marks,
        }
        for node in part.nodes
    ]
    return {
        "name": part.root.span.name,
        "start_ns": start_ns,
        "duration": part.duration_ns,
        "is_run": any(role_of(node) in ("llm", "tool") for node in part.nodes),
        "spans": spans,
    }


def matches(store: SpanStore, request: Request) -> list[tuple[str, str]]:
    """The id and record of each span that holds the text anywhere."""
    selection = Selection([required(request, "trace")], text=required(request, "q"))
    return [(span.span_id, record_key(span)) for span in store.outlines(selection)]


def span(store: SpanStore, request: Request) -> Json:
    trace_id, span_id = required(request, "trace"), required(request, "id")
    wanted = request.query_params.get("record")
    records = store.find(Selection([trace_id], [span_id]))
    if not (span := next((s for s in records if wanted in (None, record_key(s))), None)):
        raise HTTPException(404, "This trace has no span with that id.")
    others = {each.service for each in records} - {span.service, None}
    logs = store.logs(trace_id=trace_id, span_id=span_id, limit=MAX_LOGS + 1)
    own = [log for log in logs if log.service not in others and not any(messages_of(log))]
    return {**_record(span), "logs": logs_json(own)}


def locate(store: SpanStore, request: Request) -> Json:
    """The place that an id names. The words `about` it may tell which record is meant."""
    given = request.query_params
    target = _target(store, required(request, "id"), given.get("near"))
    records = list(store.outlines(Selection([target.trace_id], [target.span_id or ""])))
    named = [each for each in records if _names(given.get("about", ""), each.service)]
    record = record_key(named[0]) if len(named) == 1 < len(records) else None
    return {"trace": target.trace_id, "span": target.span_id, "record": record}


def _target(store: SpanStore, id: str, near: str | None) -> Target:
    """Span ids may repeat between traces, so the trace that is near is tried first."""
    if near:
        with suppress(MidfoldError):
            return resolve(store.within([near]), id, prefer="span")
    return resolve(store, id, prefer="span")


def record_key(span: Span | Outline) -> str:
    """Tells apart the spans that share an id, as the two sides of a call do in Zipkin."""
    fields = span.service, span.kind, span.name, span.start_ns, span.duration_ns
    return f"{zlib.crc32(ascii(fields).encode()):08x}"


def logs_json(logs: list[LogRecord]) -> Json:
    lines = [
        {**log._asdict(), "attributes": _pairs(orjson.loads(log.attributes))}
        for log in logs[:MAX_LOGS]
    ]
    return {"lines": lines, "has_more": len(logs) > MAX_LOGS}


def _names(text: str, service: str | None) -> bool:
    return bool(service and re.search(rf"(?<![\w-]){re.escape(service)}(?![\w-])", text))


def _record(span: Span) -> Json:
    events = [
        {
            "name": event.get("name"),
            "after": event["time_ns"] - span.start_ns if event.get("time_ns") else None,
            "attributes": _pairs(event.get("attributes") or {}),
        }
        for event in orjson.loads(span.events)
    ]
    return {
        **span._asdict(),
        "input": span.input and readable(span.input),
        "output": span.output and readable(span.output),
        "sent": prompt_of(span),
        "received": messages_in(span.output),
        "attributes": _pairs(orjson.loads(span.attributes)),
        "resource": _pairs(orjson.loads(span.resource)),
        "events": events,
    }


def _pairs(attributes: Json) -> list[tuple[str, str]]:
    return [(key, readable(value)) for key, value in attributes.items()]
