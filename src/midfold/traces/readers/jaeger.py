"""Jaeger's JSON: API replies, UI downloads, and spans that carry their process."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from midfold.files.problems import Record, Skip, each
from midfold.traces.readers import ids
from midfold.traces.readers.build import (
    NO_RESOURCE,
    Resource,
    build_span,
    event,
    is_error_code,
    limited,
)
from midfold.traces.readers.times import MICROSECOND, SECOND, instant, nanoseconds
from midfold.traces.readers.values import first
from midfold.traces.span import Span

_TAG_VALUES = ("value", "vStr", "vBool", "vInt64", "vFloat64", "vBinary")  # The rest are gRPC's.


def matches(record: Record) -> bool:
    """A row that names its own service is a flat one, as in Grafana's table of a trace."""
    is_bare = "spanID" in record and record.keys().isdisjoint(("serviceName", "service"))
    is_span = "operationName" in record and (is_bare or "process" in record)
    return is_span or ("processes" in record and "spans" in record)


def read(record: Record, skip: Skip) -> Iterator[Span]:
    processes = {key: _resource(value) for key, value in (record.get("processes") or {}).items()}
    spans = [record] if "operationName" in record else record["spans"] or ()
    return each(spans, partial(_span, record, processes), skip)


def _span(trace: Record, processes: dict[str, Resource], span: Record) -> Span:
    trace_id = _trace_id(span) or _trace_id(trace)
    tags = _tags(span)
    parent_id, links = _references(span, trace_id)
    if links:
        tags["otel.links"] = links
    if span.get("warnings"):
        tags["jaeger.warnings"] = span["warnings"]
    start_ns, duration_ns = _time(span["startTime"]), _duration(span.get("duration"))
    is_error = _is_set(tags.get("error")) or is_error_code(tags.get("otel.status_code"))
    process = span.get("process")
    return build_span(
        trace_id=trace_id,
        span_id=_span_id(span),
        parent_id=parent_id,
        name=span.get("operationName"),
        role=tags.get("span.kind"),
        start_ns=start_ns,
        end_ns=None if start_ns is None or duration_ns is None else start_ns + duration_ns,
        is_error=is_error,
        message=tags.get("otel.status_description")
        or (first(tags, ("error.message", "error.msg")) if is_error else None),
        attributes=tags,
        events=[_event(log) for log in limited(span.get("logs"))],
        resource=_resource(process)
        if process
        else processes.get(span.get("processID", ""), NO_RESOURCE),
    )


def _trace_id(record: Record) -> str:
    return ids.trace_id(first(record, ("traceID", "traceId")))


def _span_id(record: Record) -> str:
    return ids.span_id(first(record, ("spanID", "spanId")))


def _references(span: Record, trace_id: str) -> tuple[str, list[Record]]:
    """The parent, which is a CHILD_OF in this trace or else a FOLLOWS_FROM, and the others."""
    references = sorted(
        limited(span.get("references")), key=lambda r: r.get("refType") == "FOLLOWS_FROM"
    )
    parent_id = ids.span_id(span.get("parentSpanID"))
    links: list[Record] = []
    for reference in references:
        target_trace, target = _trace_id(reference) or trace_id, _span_id(reference)
        if target_trace == trace_id and (parent_id == target or not parent_id.strip("0")):
            parent_id = target
        else:
            links.append({"trace_id": target_trace, "span_id": target, "attributes": {}})
    return parent_id, links


def _time(value: Any) -> int | None:
    is_date = isinstance(value, str) and ":" in value
    return instant(value) if is_date else nanoseconds(value, MICROSECOND)


def _duration(value: Any) -> int | None:
    if isinstance(value, str) and value.endswith("s"):
        return nanoseconds(value[:-1], SECOND)
    return nanoseconds(value, MICROSECOND)


def _tags(record: Record, field: str = "tags") -> Record:
    tags = record.get(field) or ()
    if not isinstance(tags, dict):
        tags = {str(tag["key"]): first(tag, _TAG_VALUES, "") for tag in tags}
    # Elasticsearch storage can keep tags as fields, with "@" for each dot.
    as_fields = record.get("tag") or {}
    return tags | {key.replace("@", "."): value for key, value in as_fields.items()}


def _resource(process: Record) -> Resource:
    return Resource.of({**_tags(process), "service.name": process.get("serviceName")})


def _event(log: Record) -> Record:
    fields = _tags(log, "fields")
    name = fields.pop("event", None) or fields.get("message") or "log"
    return event(name, _time(log.get("timestamp")), fields)


def _is_set(error: Any) -> bool:
    """The tag is a boolean, and Jaeger's own UI marks no other value as an error."""
    return str(error).lower() == "true"
