"""OpenTelemetry spans of the analyst's own work, for Midfold or anything else to read.

MIDFOLD_TELEMETRY names a file, which gets OTLP JSON Lines, or an OTLP/HTTP endpoint.
"""

import base64
import json
import logging
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import httpx2
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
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

from midfold.masking import mask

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
        document = MessageToJson(encode_spans(spans), use_integers_for_enums=True)
        try:
            self._send(json.dumps(json.loads(document, object_hook=_as_otlp_json)))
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
            path = Path(self._target).expanduser()
            path.touch(0o600)  # It holds prompts and results.
            with path.open("ab", buffering=0) as file:
                file.write(f"{document}\n".encode())  # One write, so processes can share a file.


def _as_otlp_json(fields: dict[str, Any]) -> dict[str, Any]:
    """OTLP writes ids in hex, where protobuf's JSON has base64. Text is masked on the way."""
    for key in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
        fields[key] = base64.b64decode(fields[key]).hex()
    for key in fields.keys() & {"stringValue", "message"}:
        fields[key] = mask(fields[key])
    return fields
