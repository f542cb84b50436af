"""Finds the spans in parsed records, whatever their format and whatever wraps them."""

from collections.abc import Iterator
from typing import Any

from midfold.traces.readers import jaeger, otlp, zipkin
from midfold.traces.readers.problems import MALFORMED, Record, Skip, explain, quoted
from midfold.traces.span import Span

# The keys under which export requests, API pages and downloads hold their records.
WRAPPERS = (
    *("resourceSpans", "resource_spans", "batches"),
    *("data", "spans", "traces", "trace", "runs", "observations", "result", "results", "items"),
)
_OTHER_DATA = {
    "OpenTelemetry logs": ("resourceLogs", "resource_logs", "severity_text"),
    "OpenTelemetry metrics": ("resourceMetrics", "resource_metrics"),
    "OpenTelemetry profiles": ("resourceProfiles",),
    "chat messages": ("messages", "role"),
    "a browser's HAR log": ("log",),
    "a Chrome profile": ("traceEvents",),
}


class RecordReader:
    """Reads the records of one file or one pull. `finish` gives the spans that were held back."""

    def __init__(self, skip: Skip) -> None:
        self._skip = skip
        self._formats: tuple[Any, ...] = (otlp, jaeger, zipkin)

    def read(self, value: Any) -> Iterator[Span]:
        pending = [value]
        while pending:
            value = pending.pop()
            if isinstance(value, list):
                pending += reversed(value)
            elif not isinstance(value, dict):
                self._skip(f"the value {quoted(value)}, not a span")
            elif reader := next((f for f in self._formats if f.matches(value)), None):
                try:
                    yield from reader.read(value, self._skip)
                except MALFORMED as error:
                    self._skip(explain(error))
            elif inner := [value[k] for k in WRAPPERS if isinstance(value.get(k), list | dict)]:
                pending.append(inner)
            else:
                self._skip(_looks_like(value))

    def finish(self) -> Iterator[Span]:
        yield from ()


def _looks_like(record: Record) -> str:
    for description, keys in _OTHER_DATA.items():
        if not record.keys().isdisjoint(keys):
            return f"{description}, not spans"
    if not record:
        return "an empty object, not a span"
    return f"a record with the fields {quoted(list(record)[:6])[1:].rstrip(']')}, not a span"
