"""Finds the spans and logs in parsed records, whatever their format and whatever wraps them."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from midfold.files.problems import MALFORMED, Record, Skip, explain, quoted
from midfold.recordings import RunReader
from midfold.recordings.chats import is_message
from midfold.traces.log import LogRecord
from midfold.traces.readers import (
    datadog,
    elastic,
    flat,
    flat_logs,
    honeycomb,
    ids,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    opik,
    otlp,
    otlp_logs,
    phoenix,
    weave,
    xray,
    zipkin,
)
from midfold.traces.readers.joining import Joiner
from midfold.traces.readers.recorded import Launches, spans_of
from midfold.traces.readers.values import first
from midfold.traces.span import Span

# The keys under which export requests, API pages and downloads hold their records.
_WRAPPERS = (
    *("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs", "logs"),
    *("data", "spans", "traces", "trace", "runs", "observations", "result", "results", "items"),
    *("hits", "_source", "Traces", "Segments"),
)
# A field by which other data can be told, for the message.
_HINTS = {
    **dict.fromkeys(("resourceMetrics", "resource_metrics"), "OpenTelemetry metrics"),
    **dict.fromkeys(("observation_id", "observationId"), "Langfuse scores"),
    "resourceProfiles": "OpenTelemetry profiles",
    "traceEvents": "a Chrome profile",
    "rootServiceName": "Tempo's search results",
}

_MAX_LOG_SHAPES = 256

Read = Callable[[Record, Skip], Iterator[Span | LogRecord]]


class RecordReader:
    """Reads the records of one file or one pull. `finish` gives the spans that were held back."""

    def __init__(self, skip: Skip, launches: Launches | None = None) -> None:
        self._skip = skip
        self._launches = {} if launches is None else launches
        self._log_shapes: set[tuple[str, ...]] = set()
        self._runs = RunReader()
        self._zipkin = zipkin.Spans()
        self._langsmith = langsmith.PendingRuns()
        self._honeycomb, self._elastic = Joiner(honeycomb.to_flat), Joiner(elastic.to_flat)
        self._roots = ids.Roots()
        self._formats: tuple[tuple[Callable[[Record], bool], Read], ...] = (
            (otlp.matches, otlp.read),
            (jaeger.matches, jaeger.read),
            (zipkin.matches, self._zipkin.read),
            (mlflow.matches, mlflow.read),
            (langsmith.matches, self._langsmith.read),
            (xray.matches, xray.read),
            (datadog.matches, datadog.read),
            (weave.matches, weave.read),
            (opik.matches, opik.read),
            (honeycomb.matches, self._honeycomb.read),
            (elastic.matches, self._elastic.read),
            (langfuse.matches, langfuse.read),
            (phoenix.matches, phoenix.read),
            (flat.matches, flat.read),  # The least particular of the span formats.
            (self._runs.knows, self._read_runs),
        )

    def knows(self, record: Record) -> bool:
        return bool(self._reader_of(record) or _log_format_of(record))

    def read(self, value: Any) -> Iterator[Span | LogRecord]:
        return self._roots.read(self._items_in(value))

    def finish(self) -> Iterator[Span | LogRecord]:
        yield from self._roots.read(self._held_back())
        yield from self._roots.finish()

    def _items_in(self, value: Any) -> Iterator[Span | LogRecord]:
        pending = [value]
        while pending:
            value = pending.pop()
            if isinstance(value, list) and value and is_message(value[0]):
                pending.append({"messages": value})
            elif isinstance(value, list):
                pending += reversed(value)
            elif not isinstance(value, dict):
                self._skip(f"the value {quoted(value)}, not a span")
            elif read := self._log_reader_of(value) or self._reader_of(value):
                try:
                    yield from read(value, self._skip)
                except MALFORMED as error:
                    self._skip(explain(error))
            elif inner := self._wrapped_in(value):
                pending.append(inner)
            else:
                self._skip(_looks_like(value))

    def _held_back(self) -> Iterator[Span]:
        yield from self._zipkin.finish()
        for reader in (self._langsmith, self._honeycomb, self._elastic):
            yield from reader.finish(self._skip)
        try:
            for run in self._runs.finish():
                yield from spans_of(run, self._launches)
        except MALFORMED as error:
            self._skip(explain(error))

    def _read_runs(self, record: Record, skip: Skip) -> Iterator[Span]:
        for run in self._runs.read(record):
            yield from spans_of(run, self._launches)

    def _log_reader_of(self, record: Record) -> Read | None:
        """An API's reply may have a time and a message too, beside its list of records."""
        read = _log_format_of(record)
        if not read or tuple(record) in self._log_shapes:  # That spares most lines the rest.
            return read
        vague = (None, flat.read, self._zipkin.read)  # These take whatever has ids and a time.
        if self._reader_of(record) not in vague:
            return None
        inner = self._wrapped_in(record)
        if not inner and len(self._log_shapes) < _MAX_LOG_SHAPES:
            self._log_shapes.add(tuple(record))
        while inner:
            value = inner.pop()
            if self._lists_spans(value):
                return None
            inner += self._wrapped_in(value) if isinstance(value, dict) else ()
        return read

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


def _log_format_of(record: Record) -> Read | None:
    if otlp_logs.matches(record):
        return otlp_logs.read
    return flat_logs.read if flat_logs.matches(record) else None


def _looks_like(record: Record) -> str:
    if hint := first(_HINTS, record):
        return f"{hint}, not spans"
    if not record:
        return "an empty object, not a span"
    names = ", ".join(key[:30] for key in islice(record, 6))
    return f"a record with the fields {names}{', ...' * (len(record) > 6)}, not a span"
