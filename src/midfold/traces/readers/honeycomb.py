"""Honeycomb: events as CSV or JSON downloads, and in the form of its batch API."""

from midfold.files.problems import Record
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.values import flattened


def matches(record: Record) -> bool:
    data = record.get("data")
    return Fields(data if isinstance(data, dict) else record).has("tracetraceid")


def to_flat(event: Record) -> Record:
    """Its other columns have names that the flat reader knows."""
    if isinstance(event.get("data"), dict):
        event = {"timestamp": event.get("time"), **event["data"]}
    fields = Fields(event)
    is_span = fields.get("metaannotationtype") not in ("span_event", "link")
    row = {
        "trace_id": fields.take("tracetraceid"),
        "span_id": fields.take("tracespanid") if is_span else None,
        "parent_id": fields.take("traceparentid"),
        "timestamp": fields.take("timestamp", "time", "timestamputc"),
        "name": fields.take("name") or fields.get("metaannotationtype"),
        "service": fields.take("servicename"),
    }
    if is_span:
        return row | fields.rest()
    thrown = {f"exception.{key}": fields.take(f"exception{key}") for key in ("type", "message")}
    return row | {"attributes": fields.rest() | flattened(thrown)}
