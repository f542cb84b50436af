"""MLflow 2 and 3: `Trace.to_json()`, the REST API, `search_traces()` rows and bare spans."""

from collections.abc import Iterator
from functools import partial

from midfold.files.problems import Record, Skip, Unreadable, each
from midfold.traces.readers import flat
from midfold.traces.readers.literals import structured
from midfold.traces.readers.otlp import to_attributes
from midfold.traces.readers.values import as_record, decoded, first, other_fields
from midfold.traces.span import Span

_REQUEST_ID = "mlflow.traceRequestId"


def matches(record: Record) -> bool:
    attributes = record.get("attributes")
    return (
        ("info" in record and "data" in record)
        or ("trace_info" in record and "spans" in record)
        or ("spans" in record and ("request_time" in record or "timestamp_ms" in record))
        or (isinstance(attributes, dict) and _REQUEST_ID in attributes)
    )


def read(record: Record, skip: Skip) -> Iterator[Span]:
    if "attributes" in record:
        return each([record], partial(_span, {}), skip)
    trace = as_record(record.get("trace")) or record
    spans = structured(trace.get("data", trace)["spans"])
    if not isinstance(spans, list):
        raise Unreadable("an MLflow trace whose spans are not a list; export it with to_json()")
    info = first(trace, ("info", "trace_info"), trace)
    return each(
        spans, partial(_span, other_fields(info, ("spans", "trace"), "mlflow.trace.")), skip
    )


def _span(about_trace: Record, span: Record) -> Span:
    attributes = to_attributes(structured(span.get("attributes")))
    if str(attributes.get(_REQUEST_ID, '"')).startswith('"'):  # Then each value is JSON text.
        attributes = {key: decoded(value) for key, value in attributes.items()}
    if not first(span, ("parent_span_id", "parent_id")):
        attributes = about_trace | attributes
    span = span | {"attributes": attributes}
    if isinstance(trace_id := span.get("trace_id"), str):  # Version 3.5.0 writes "tr-" and hex.
        span["trace_id"] = trace_id.rpartition("tr-")[2]
    return flat.read_span(span)
