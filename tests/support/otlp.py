"""Writes generated spans as OTLP JSON, with OpenInference's attributes."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from midfold.traces.span import Span

SPANS_PER_LINE = 500
SPAN_KINDS = {"server": 2, "client": 3, "producer": 4, "consumer": 5}
INTERNAL, STATUS_ERROR = 1, 2


def write_otlp(spans: Iterable[Span], path: Path | str) -> None:
    """JSON Lines, as the collector's file exporter writes them."""
    remaining = iter(spans)
    with Path(path).open("wb") as file:
        while batch := list(islice(remaining, SPANS_PER_LINE)):
            file.write(orjson.dumps(to_otlp(batch), option=orjson.OPT_APPEND_NEWLINE))


def to_otlp(spans: Iterable[Span]) -> dict[str, Any]:
    """The body of one export request."""
    by_resource: dict[str, list[dict[str, Any]]] = {}
    for span in spans:
        by_resource.setdefault(span.resource, []).append(_span(span))
    return {
        "resourceSpans": [
            {
                "resource": {"attributes": _attributes(orjson.loads(resource))},
                "scopeSpans": [{"spans": members}],
            }
            for resource, members in by_resource.items()
        ]
    }


def _span(span: Span) -> dict[str, Any]:
    columns = {
        "embedding.model_name" if span.kind == "embedding" else "llm.model_name": span.model,
        "llm.token_count.prompt": span.input_tokens,
        "llm.token_count.completion": span.output_tokens,
        "input.value": span.input,
        "output.value": span.output,
    }
    return {
        "traceId": span.trace_id,
        "spanId": span.span_id,
        "parentSpanId": span.parent_id or "",
        "name": span.name,
        "kind": SPAN_KINDS.get(span.kind, INTERNAL),
        "startTimeUnixNano": str(span.start_ns),
        "endTimeUnixNano": str(0 if span.duration_ns is None else span.start_ns + span.duration_ns),
        "attributes": _attributes(orjson.loads(span.attributes) | columns),
        "events": [
            {
                "name": event["name"],
                "timeUnixNano": str(event["time_ns"]),
                "attributes": _attributes(event["attributes"]),
            }
            for event in orjson.loads(span.events)
        ],
        "status": {"code": STATUS_ERROR, "message": span.status_message} if span.is_error else {},
    }


def _attributes(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(each)} for key, each in values.items() if each is not None]


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"doubleValue" if isinstance(value, float) else "stringValue": value}
