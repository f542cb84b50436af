"""OpenTelemetry spans of the analyst's own work, for Midfold or anything else to read.

MIDFOLD_TELEMETRY names a file, which gets OTLP JSON Lines, or an OTLP/HTTP endpoint.
"""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import httpx2
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import (
    BatchSpanProcessor,
    SimpleSpanProcessor,
    SpanExporter,
    SpanExportResult,
)
from pydantic_ai.capabilities import AbstractCapability, Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings

from midfold.agent.masking import mask

SERVICE = "midfold"
_log = logging.getLogger(__name__)


def capabilities() -> list[AbstractCapability[None]]:
    target = os.environ.get("MIDFOLD_TELEMETRY")
    if not target:
        return []
    return [Instrumentation(settings=InstrumentationSettings(tracer_provider=_provider(target)))]


@cache
def _provider(target: str) -> TracerProvider:
    """Not the global one, so that a program that embeds Midfold keeps its own."""
    exporter = _Exporter(target)
    provider = TracerProvider(resource=Resource({"service.name": SERVICE}))
    processor = BatchSpanProcessor if exporter.is_url else SimpleSpanProcessor
    provider.add_span_processor(processor(exporter))
    return provider


class _Exporter(SpanExporter):
    def __init__(self, target: str) -> None:
        self.is_url = target.startswith(("http://", "https://"))
        self._target = target
        self._has_warned = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        resource = {"attributes": _attributes({"service.name": SERVICE})}
        scope = {"spans": list(map(_span, spans))}
        try:
            self._send(
                json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]})
            )
        except (OSError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            if not self._has_warned:
                _log.warning("Cannot write to MIDFOLD_TELEMETRY: %s", mask(str(error)))
            self._has_warned = True
            return SpanExportResult.FAILURE
        return SpanExportResult.SUCCESS

    def _send(self, document: str) -> None:
        if self.is_url:
            url = self._target.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
            headers = {"Content-Type": "application/json"}
            httpx2.post(url, content=document, headers=headers).raise_for_status()
        else:
            with Path(self._target).expanduser().open("ab", buffering=0) as file:
                file.write(f"{document}\n".encode())  # One write, so processes can share a file.


def _span(span: ReadableSpan) -> dict[str, Any]:
    return {
        "traceId": f"{span.context.trace_id:032x}",
        "spanId": f"{span.context.span_id:016x}",
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": span.name,
        "kind": span.kind.value + 1,  # OTLP keeps 0 for "unspecified".
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "attributes": _attributes(span.attributes),
        "events": [
            {
                "name": it.name,
                "timeUnixNano": str(it.timestamp),
                "attributes": _attributes(it.attributes),
            }
            for it in span.events
        ],
        "status": {
            "code": span.status.status_code.value,
            "message": mask(span.status.description or ""),
        },
    }


def _attributes(values: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in (values or {}).items()]


def _value(value: Any) -> dict[str, Any]:
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list() | tuple():
            return {"arrayValue": {"values": list(map(_value, value))}}
    return {"stringValue": mask(str(value))}
