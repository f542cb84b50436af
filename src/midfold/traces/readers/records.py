"""Finds the spans in parsed records, whatever their format and whatever wraps them."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from midfold.traces.readers import flat, jaeger, langfuse, langsmith, mlflow, otlp, phoenix, zipkin
from midfold.traces.readers.problems import MALFORMED, Record, Skip, explain, quoted
from midfold.traces.readers.values import first
from midfold.traces.span import Span

# The keys under which export requests, API pages and downloads hold their records.
_WRAPPERS = (
    *("resourceSpans", "resource_spans", "batches"),
    *("data", "spans", "traces", "trace", "runs", "observations", "result", "results", "items"),
)
# A field by which other data can be told, for the message.
_HINTS = {
    **dict.fromkeys(("resourceLogs", "resource_logs", "severity_text"), "OpenTelemetry logs"),
    **dict.fromkeys(("resourceMetrics", "resource_metrics"), "OpenTelemetry metrics"),
    **dict.fromkeys(("observation_id", "observationId"), "Langfuse scores"),
    **dict.fromkeys(("messages", "role"), "chat messages"),
    "resourceProfiles": "OpenTelemetry profiles",
    "traceEvents": "a Chrome profile",
    "rootServiceName": "Tempo's search results",
}

Read = Callable[[Record, Skip], Iterator[Span]]


class RecordReader:
    """Reads the records of one file or one pull. `finish` gives the spans that were held back."""

    def __init__(self, skip: Skip) -> None:
        self._skip = skip
        self._zipkin = zipkin.Spans()
        self._langsmith = langsmith.Runs()
        self._formats: tuple[tuple[Callable[[Record], bool], Read], ...] = (
            (otlp.matches, otlp.read),
            (jaeger.matches, jaeger.read),
            (zipkin.matches, self._zipkin.read),
            (mlflow.matches, mlflow.read),
            (langsmith.matches, self._langsmith.read),
            (langfuse.matches, langfuse.read),
            (phoenix.matches, phoenix.read),
            (flat.matches, flat.read),  # Last, since it is the least particular.
        )

    def knows(self, record: Record) -> bool:
        return self._reader_of(record) is not None

    def read(self, value: Any) -> Iterator[Span]:
        pending = [value]
        while pending:
            value = pending.pop()
            if isinstance(value, list):
                pending += reversed(value)
            elif not isinstance(value, dict):
                self._skip(f"the value {quoted(value)}, not a span")
            elif read := self._reader_of(value):
                try:
                    yield from read(value, self._skip)
                except MALFORMED as error:
                    self._skip(explain(error))
            elif inner := self._wrapped_in(value):
                pending.append(inner)
            else:
                self._skip(_looks_like(value))

    def finish(self) -> Iterator[Span]:
        yield from self._zipkin.finish()
        yield from self._langsmith.finish(self._skip)

    def _wrapped_in(self, record: Record) -> list[Any]:
        """Under a key of the user's own, only what is plainly a list of spans is taken."""
        return [
            value
            for key, value in record.items()
            if (key in _WRAPPERS and isinstance(value, list | dict)) or self._lists_spans(value)
        ]

    def _lists_spans(self, value: Any) -> bool:
        head = value[0] if isinstance(value, list) and value else None
        return isinstance(head, dict) and self.knows(head)

    def _reader_of(self, record: Record) -> Read | None:
        return next((read for matches, read in self._formats if matches(record)), None)


def _looks_like(record: Record) -> str:
    if hint := first(_HINTS, record):
        return f"{hint}, not spans"
    if not record:
        return "an empty object, not a span"
    names = ", ".join(key[:30] for key in islice(record, 6))
    return f"a record with the fields {names}{', ...' * (len(record) > 6)}, not a span"
