"""OTLP as JSON, which Tempo, Jaeger's v3 API and the Collector's file exporter also write."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from midfold.files.problems import MALFORMED, Record, Skip, T, Unreadable, each, explain, refuse
from midfold.traces.readers import ids
from midfold.traces.readers.build import (
    Resource,
    build_span,
    event,
    is_error_code,
    limited,
    scope_attributes,
)
from midfold.traces.readers.times import nanoseconds
from midfold.traces.readers.values import first
from midfold.traces.span import Span

# Protobuf's JSON mapping allows both spellings of each field. The last names predate OTLP 0.15.
_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = (
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "instrumentation_library_spans",
)
_SCOPE = ("scope", "instrumentationLibrary", "instrumentation_library")
_VALID_IDS = re.compile(r"(?!0+ )(?:[0-9a-f]{16}){1,2} [0-9a-f]{16}")
_DROPPED = {
    "droppedAttributesCount": "dropped_attributes_count",
    "droppedEventsCount": "dropped_events_count",
    "droppedLinksCount": "dropped_links_count",
}


def read_json(document: Any, skip: Skip = refuse) -> Iterator[Span]:
    return read_request(
        document, _RESOURCES, lambda batch: each(read(batch, skip), _with_valid_ids, skip)
    )


def read_request(
    document: Any, keys: tuple[str, ...], read_batch: Callable[[Record], Iterator[T]]
) -> Iterator[T]:
    """What one export request holds. Raises `Unreadable` if it is not shaped like one."""
    try:
        for batch in first({**document}, keys) or ():
            yield from read_batch(batch)
    except MALFORMED as error:
        raise Unreadable(f"not valid OTLP JSON: {explain(error)}") from None


def _with_valid_ids(span: Span) -> Span:
    """A request must keep to the specification. A file need not."""
    if not _VALID_IDS.fullmatch(f"{span.trace_id} {span.span_id}"):
        raise Unreadable("a span lacks a valid trace id of 32 hex digits or span id of 16")
    return span


def matches(record: Record) -> bool:
    return not record.keys().isdisjoint(_SCOPES)


def read(batch: Record, skip: Skip) -> Iterator[Span]:
    for group, resource, shared in scopes(batch, _SCOPES):
        yield from each(group.get("spans") or (), partial(_span, resource, shared), skip)


def scopes(batch: Record, keys: tuple[str, ...]) -> Iterator[tuple[Record, Resource, Record]]:
    """Each group of a resource's spans or logs, that resource, and its scope's attributes."""
    resource = Resource.of(to_attributes((batch.get("resource") or {}).get("attributes")))
    for group in first(batch, keys) or ():
        scope = first({**group}, _SCOPE) or {}
        attributes = to_attributes(scope.get("attributes"))
        yield group, resource, scope_attributes(scope.get("name"), scope.get("version"), attributes)


def _span(resource: Resource, shared: Record, span: Record) -> Span:
    status = span.get("status") or {}
    if not isinstance(status, dict):
        status = {"code": status}
    return build_span(
        trace_id=_trace_id(span),
        span_id=_span_id(span),
        parent_id=ids.span_id(first(span, ("parentSpanId", "parent_span_id"))),
        name=span.get("name"),
        role=span.get("kind"),
        start_ns=nanoseconds(first(span, ("startTimeUnixNano", "start_time_unix_nano"))) or 0,
        end_ns=nanoseconds(first(span, ("endTimeUnixNano", "end_time_unix_nano"))) or None,
        is_error=is_error_code(status.get("code")),
        message=status.get("message"),
        attributes=shared | _extras(span) | to_attributes(span.get("attributes")),
        events=[_event(item) for item in limited(span.get("events"))],
        resource=resource,
    )


def to_attributes(pairs: Any) -> Record:
    if isinstance(pairs, dict):
        return pairs
    return {str(pair.get("key", "")): to_value(pair.get("value")) for pair in pairs or ()}


def to_value(wrapped: Any) -> Any:
    if not isinstance(wrapped, dict):
        return wrapped
    for field, value in wrapped.items():
        if value is None:
            continue
        match field:
            case "intValue" | "int_value":
                return int(value) if str(value).removeprefix("-").isdecimal() else value
            case "arrayValue" | "array_value":
                return [to_value(item) for item in value.get("values") or ()]
            case "kvlistValue" | "kvlist_value":
                return to_attributes(value.get("values"))
        if field.endswith(("Value", "_value")):
            return value
    return None


def _trace_id(record: Record) -> str:
    return ids.trace_id(first(record, ("traceId", "trace_id")))


def _span_id(record: Record) -> str:
    return ids.span_id(first(record, ("spanId", "span_id")))


def _event(item: Record) -> Record:
    time_ns = nanoseconds(first(item, ("timeUnixNano", "time_unix_nano")))
    return event(item.get("name"), time_ns or 0, to_attributes(item.get("attributes")))


def _extras(span: Record) -> Record:
    """The parts of a span that have no column."""
    extras = {f"otel.{name}": span.get(field) or span.get(name) for field, name in _DROPPED.items()}
    extras["w3c.tracestate"] = first(span, ("traceState", "trace_state"))
    extras["otel.links"] = [
        {
            "trace_id": _trace_id(link),
            "span_id": _span_id(link),
            "attributes": to_attributes(link.get("attributes")),
        }
        for link in limited(span.get("links"))
    ]
    return {key: value for key, value in extras.items() if value}
