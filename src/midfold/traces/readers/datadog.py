"""Datadog: spans as tracers send them, from the spans API, and of LLM Observability."""

from collections.abc import Iterator
from typing import Any

from midfold.files.problems import Record, Skip
from midfold.traces.readers import flat
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.literals import structured
from midfold.traces.readers.usage import usage_attributes
from midfold.traces.readers.values import first, flattened
from midfold.traces.span import Span

_MARKS = ("resourcename", "resourcehash", "mlapp")


def matches(record: Record) -> bool:
    if record.get("type") in ("span", "spans") and "trace_id" not in record:
        inner = record.get("attributes")
        return isinstance(inner, dict) and ("trace_id" in inner or "spans" in inner)
    fields = Fields(record)
    has_start = fields.has("start", "startns", "starttimestamp")
    if not (has_start and fields.has("traceid") and fields.has("spanid")):
        return False
    resource = structured(fields.get("resource"))  # OpenTelemetry's is an object.
    is_tracers = fields.has("start") and fields.has("resource") and not isinstance(resource, dict)
    has_meta = fields.has("meta") and fields.has("start", "startns") and fields.has("duration")
    return (
        is_tracers or has_meta or (fields.has(*_MARKS) and fields.has("starttimestamp", "startns"))
    )


def read(record: Record, skip: Skip) -> Iterator[Span]:
    record = record if Fields(record).has("traceid") else dict(record["attributes"])
    shared = {key: value for key, value in record.items() if key != "spans"}
    for span in record.get("spans") or [{}]:
        yield from flat.read(_flat(shared | span), skip)


def _flat(span: Record) -> Record:
    fields = Fields(span)
    meta, metrics = fields.take_object("meta"), fields.take_object("metrics")
    given, returned = (
        _content(meta.pop(key, None) or fields.take(key)) for key in ("input", "output")
    )
    tags = _tags(structured(fields.take("tags")))
    for part in (meta, metrics, fields.take_object("custom"), fields.take_object("attributes")):
        tags |= flattened(part)
    error = structured(fields.get("error"))
    tags |= flattened(error, "error.") if isinstance(error, dict) else {}
    reason = first(tags, ("error.message", "error.msg", "error.type"))
    # LLM Observability may give an error with no status. A tracer's 0 means that it was handled.
    is_flagged = str(error).lower() in ("1", "true") or (error is None and bool(reason))
    status = fields.get("status")
    is_error = status == "error" or (status != "ok" and (is_flagged or isinstance(error, dict)))
    resource = fields.take("resourcename", "resource")  # It says more than the operation's name.
    return {
        "trace_id": fields.take("traceid"),
        "span_id": fields.take("spanid"),
        "parent_id": fields.take("parentid"),
        "name": resource or fields.take("name"),
        "service": fields.take("service", "mlapp") or tags.get("service"),
        "kind": fields.take("spankind") or first(tags, ("span.kind", "kind")),
        "start_ns": fields.take("startns"),
        "start_time": fields.take("start", "starttimestamp"),
        **_extent(fields, tags),
        "is_error": is_error,
        "status_message": reason if is_error else None,
        "model": fields.take("modelname") or tags.get("model_name"),
        "input": given,
        "output": returned,
        "session.id": fields.take("sessionid") or tags.get("session_id"),
        "attributes": fields.rest("datadog.") | tags | usage_attributes(metrics),
    }


def _extent(fields: Fields, tags: Record) -> Record:
    """The API's times are rounded to milliseconds, and its duration is not."""
    duration = fields.take("duration")
    duration = tags.get("duration") if duration is None and "duration" in tags else duration
    if duration is None or (fields.has("endtimestamp") and not fields.has("custom")):
        return {"end_time": fields.take("endtimestamp")}
    return {"duration_ns": duration}


def _tags(listed: Any) -> Record:
    if not isinstance(listed, list):
        return listed if isinstance(listed, dict) else {}
    return {key: value for key, _, value in (str(tag).partition(":") for tag in listed)}


def _content(given: Any) -> Any:
    given = structured(given)
    return first(given, ("messages", "value", "documents")) if isinstance(given, dict) else given
