"""A tracer with a pretend clock, so that made-up work reads like instrumented code."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

import orjson

from midfold.traces.log import LogRecord
from midfold.traces.readers.log_patterns import pattern_of
from midfold.traces.span import Span

MS = 1_000_000
FIRST_START_NS = 1_772_442_000 * 10**9  # 2 March 2026, 09:00 UTC
AI_KINDS = ("llm", "tool", "agent", "chain", "retriever", "embedding", "guardrail")


@dataclass(frozen=True)
class Trace:
    trace_id: str
    spans: list[Span]  # in the order in which they ended, as an exporter sends them
    topic: str  # what the customer wanted
    refusal_id: str | None = None  # the LLM span that refused the customer, if one did
    fault_ids: tuple[str, ...] = ()  # the spans of the planted fault; a cascade's origin is first
    logs: tuple[LogRecord, ...] = ()


@dataclass
class OpenSpan:
    """Ends when its `with` block does."""

    recorder: "Recorder"
    span_id: str
    name: str
    service: str
    kind: str
    start_ns: int
    attributes: dict[str, Any]
    input: str | None = None
    output: str | None = None
    error: str | None = None
    usage: tuple[str | None, int | None, int | None] = (None, None, None)
    cached_tokens: int | None = None
    events: list[dict[str, Any]] = field(default_factory=list)

    def __enter__(self) -> "OpenSpan":
        return self

    def __exit__(self, *_: object) -> None:
        self.recorder.close(self)

    def fail(self, exception: str, message: str) -> None:
        self.error = f"{exception}: {message}"
        details = {"exception.type": exception, "exception.message": message}
        self.events.append(
            {"name": "exception", "time_ns": self.recorder.now_ns, "attributes": details}
        )


class Recorder:
    def __init__(self, rng: Random, start_ns: int) -> None:
        self.rng = rng
        self.now_ns = start_ns
        self.trace_id = f"{rng.getrandbits(128):032x}"
        self.spans: list[Span] = []
        self.logs: list[LogRecord] = []
        self._open: list[OpenSpan] = []

    def span(
        self,
        name: str,
        service: str,
        kind: str,
        attributes: dict[str, Any] | None = None,
        input: str | None = None,
    ) -> OpenSpan:
        self.now_ns += 50_000 + self.rng.getrandbits(19)
        span_id = f"{self.rng.getrandbits(64):016x}"
        span = OpenSpan(self, span_id, name, service, kind, self.now_ns, attributes or {}, input)
        self._open.append(span)
        return span

    def log(self, severity: str, body: str) -> None:
        """From the innermost open span."""
        span = self._open[-1]
        place = self.now_ns, self.trace_id, span.span_id, span.service
        self.logs.append(LogRecord(*place, severity, body, pattern_of(body)))

    def work(self, typical_ms: float) -> None:
        """Let time pass. As in real services, most calls are near the usual and a few are slow."""
        self.now_ns += int(typical_ms * MS * self.rng.lognormvariate(0, 0.25))

    def wait(self, ms: float) -> None:
        self.now_ns += int(ms * MS)

    def close(self, span: OpenSpan) -> None:
        self.now_ns += 50_000 + self.rng.getrandbits(19)
        self._open.pop()
        if span.kind in AI_KINDS:
            span.attributes["openinference.span.kind"] = span.kind.upper()
        self.spans.append(
            Span(
                self.trace_id,
                span.span_id,
                self._open[-1].span_id if self._open else None,
                span.name,
                span.service,
                span.kind,
                span.start_ns,
                self.now_ns - span.start_ns,
                span.error is not None,
                span.error,
                *span.usage,
                span.input,
                span.output,
                to_json(span.attributes),
                to_json(span.events),
                f'{{"service.name":"{span.service}","deployment.environment.name":"production"}}',
                span.cached_tokens,
            )
        )


def to_json(value: Any) -> str:
    return orjson.dumps(value).decode()
