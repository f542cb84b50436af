"""OTLP as protobuf. This is the receiver's hot path: each field of a message is read once."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from midfold.files.problems import Record, Skip, Unreadable, each, refuse
from midfold.traces.readers.build import Resource, build_span, event, limited, scope_attributes
from midfold.traces.span import Span


def read_protobuf(data: bytes, skip: Skip = refuse) -> Iterator[Span]:
    for group, resource, shared in scopes(data, trace_pb2.TracesData, "spans"):
        yield from each(group.spans, partial(_span, resource, shared), skip)


def scopes(
    data: bytes, message: type[Message], noun: str
) -> Iterator[tuple[Any, Resource, Record]]:
    """As `otlp.scopes`, for a whole request. Raises `Unreadable` if the bytes are not one."""
    try:
        request = message.FromString(data)
    except DecodeError:
        raise Unreadable(f"not valid OTLP protobuf for {noun}") from None
    for batch in getattr(request, f"resource_{noun}"):
        resource = Resource.of(to_attributes(batch.resource.attributes))
        for group in getattr(batch, f"scope_{noun}"):
            scope, attributes = group.scope, to_attributes(group.scope.attributes)
            yield group, resource, scope_attributes(scope.name, scope.version, attributes)


def _span(resource: Resource, shared: Record, span: trace_pb2.Span) -> Span:
    trace_id, span_id, status, events = span.trace_id, span.span_id, span.status, span.events
    if len(trace_id) not in (8, 16) or len(span_id) != 8 or not any(trace_id):
        raise Unreadable("a span lacks a valid trace id of 16 bytes or span id of 8")
    return build_span(
        trace_id=trace_id.hex(),
        span_id=span_id.hex(),
        parent_id=span.parent_span_id.hex(),
        name=span.name,
        role=span.kind,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano or None,
        is_error=status.code == 2,
        message=status.message,
        attributes={**shared, **_extras(span), **to_attributes(span.attributes)},
        events=list(map(_event, limited(events))) if events else (),
        resource=resource,
    )


def _event(item: trace_pb2.Span.Event) -> Record:
    return event(item.name, item.time_unix_nano, to_attributes(item.attributes))


def to_attributes(pairs: Any) -> Record:
    # Most values are strings, and asking for one costs less than asking for the type.
    # A slice is a list, which is quicker to walk than the container.
    return {pair.key: (value := pair.value).string_value or to_value(value) for pair in pairs[:]}


def to_value(value: AnyValue) -> Any:
    if number := value.int_value:
        return number
    match field := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [to_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return to_attributes(value.kvlist_value.values)
        case "double_value" if not math.isfinite(value.double_value):
            return str(value.double_value).replace("inf", "Infinity").replace("nan", "NaN")
    return getattr(value, field)


def _extras(span: trace_pb2.Span) -> Record:
    """The parts of a span that have no column."""
    extras: Record = {}
    if state := span.trace_state:
        extras["w3c.tracestate"] = state
    for name in ("dropped_attributes_count", "dropped_events_count", "dropped_links_count"):
        if dropped := getattr(span, name):
            extras[f"otel.{name}"] = dropped
    if links := span.links:
        extras["otel.links"] = [
            {
                "trace_id": link.trace_id.hex(),
                "span_id": link.span_id.hex(),
                "attributes": to_attributes(link.attributes),
            }
            for link in limited(links)
        ]
    return extras
