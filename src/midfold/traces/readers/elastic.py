"""Elastic APM: transaction, span and error documents, from a search or from Kibana's CSV."""

from typing import Any

from midfold.files.problems import Record
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.values import first, flattened, number_in

_MARKS = ("spandurationus", "transactiondurationus", "errorgroupingkey", "processorevent")


def matches(record: Record) -> bool:
    document = _document(record)
    trace = document.get("trace")
    if "message" in document:  # A log line has the ids of its trace and span too.
        fields = Fields(flattened(document))
        return fields.has("traceid") and fields.has(*_MARKS, "errorexception")
    if isinstance(trace, dict):
        return "id" in trace and not document.keys().isdisjoint(("transaction", "span", "error"))
    fields = Fields(document)
    return fields.has("traceid") and fields.has(*_MARKS)


def to_flat(record: Record) -> Record:
    """A span names its transaction too, and a transaction may name itself as a span."""
    values = flattened(_document(record))
    fields = Fields({key: value for key, value in values.items() if value != "-"})  # Kibana's null
    kind = "span" if fields.get("spandurationus") is not None else "transaction"
    row = {
        "trace_id": fields.take("traceid"),
        "timestamp": _number(fields.take("timestampus")) or _undecorated(fields.take("timestamp")),
        "service": fields.take("servicename"),
    }
    if (duration := fields.take(f"{kind}durationus")) is None:
        return row | _error(fields)
    result = fields.get("transactionresult")
    is_error = fields.get("eventoutcome") == "failure"
    is_error |= not fields.get("eventoutcome") and result in ("HTTP 5xx", "error", "failure")
    is_call = fields.get("spantype") in ("db", "external", "storage", "cache")
    return row | {
        "span_id": fields.take(f"{kind}id"),
        "parent_id": fields.take("parentid"),
        "name": fields.take(f"{kind}name"),
        "kind": "server" if kind == "transaction" else "client" if is_call else None,
        "duration_us": _number(duration),
        "is_error": is_error,
        "attributes": fields.rest(),
    }


def _error(fields: Fields) -> Record:
    thrown = fields.get("errorexception") or {}
    thrown = thrown[0] if isinstance(thrown, list) else thrown
    message = fields.get("errorexceptionmessage", "errorlogmessage", "message")
    exception = {
        "exception.type": thrown.get("type") or fields.get("errorexceptiontype"),
        "exception.message": first(thrown, ("message",), message),
    }
    return {
        "span_id": None,
        "parent_id": fields.take("parentid", "spanid", "transactionid"),
        "name": "exception",
        "attributes": fields.rest() | flattened(exception),
    }


def _document(record: Record) -> Record:
    """A hit's `fields` give every value as a list."""
    if "_source" in record or not ("_index" in record and isinstance(record.get("fields"), dict)):
        return record
    return {key: v[0] if isinstance(v, list) and v else v for key, v in record["fields"].items()}


def _number(value: Any) -> Any:
    number = number_in(value) if isinstance(value, str) else None
    return value if number is None else number


def _undecorated(time: Any) -> Any:
    return time.replace(" @ ", " ") if isinstance(time, str) else time
