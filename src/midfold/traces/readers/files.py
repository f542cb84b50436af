"""Tells from its first bytes what a file is, and reads it as that."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from midfold.files import json_stream, streams
from midfold.files.limits import MAX_RECORD_VALUES, Allowance
from midfold.files.problems import Place, Unreadable
from midfold.files.text import decode
from midfold.traces.log import LogRecord
from midfold.traces.readers import otlp_logs, protobuf_stream, tables
from midfold.traces.readers.build import metered
from midfold.traces.readers.log_build import numbered
from midfold.traces.readers.otlp_protobuf import read_protobuf
from midfold.traces.readers.recorded import Launches
from midfold.traces.readers.records import RecordReader
from midfold.traces.span import Span

SUPPORTED = (
    "OTLP (JSON or protobuf), Tempo, Jaeger, Zipkin, Phoenix, Langfuse, LangSmith, MLflow, "
    "X-Ray, Datadog, Weave, Opik, Honeycomb, Elastic APM, flat span lists, OpenTelemetry console "
    "output, chat messages, and the logs of Claude Code, Codex and pi"
)
_OTHER_FILES = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"BZh": "bzip2 data; unpack it first",
    b"\xfd7zXZ": "xz data; unpack it first",
    b"SQLite format 3": "a SQLite database",
    b"%PDF": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
}
_BINARY = re.compile("[\x00-\x08\x0e-\x19]")
_MARKUP = re.compile(r"\s*<[!?a-zA-Z]")


def read_file(
    source: BinaryIO,
    place: Place,
    advance: Callable[[int], None] = lambda size: None,
    allowance: Allowance | None = None,
    launches: Launches | None = None,
) -> Iterator[Span | LogRecord]:
    """Whatever cannot be read is reported to `place`. `advance` is told of the bytes consumed.

    Raises `TooLarge` past the `allowance`, if one is given.
    """
    spans = _FileReader(place, allowance, launches).read(
        streams.counted(source, lambda block: advance(len(block)))
    )
    return numbered(metered(spans, allowance.span_bytes) if allowance else spans)


class _FileReader:
    def __init__(
        self, place: Place, allowance: Allowance | None, launches: Launches | None
    ) -> None:
        self._place = place
        self._allowance = allowance
        self._records = RecordReader(place.skip, launches)

    def read(self, source: io.BufferedReader) -> Iterator[Span | LogRecord]:
        with self._skipping():
            stream = self._unpacked(source)
            if protobuf_stream.is_framed(stream.peek(streams.HEAD)):
                for frame in protobuf_stream.frames(stream):
                    with self._skipping():
                        yield from self._spans(self._unpacked(streams.counted(io.BytesIO(frame))))
            else:
                yield from self._spans(stream)
        self._place.line = None
        yield from self._records.finish()

    def _unpacked(self, source: io.BufferedReader) -> io.BufferedReader:
        stream = streams.unpacked(source, self._place.skip)
        return streams.counted(stream, self._allowance.charge) if self._allowance else stream

    def _spans(self, stream: io.BufferedReader) -> Iterator[Span | LogRecord]:
        head = stream.peek(streams.HEAD)
        if protobuf_stream.is_request(head):
            for message in protobuf_stream.resources(stream):
                with self._skipping():
                    yield from self._message(message)
            return
        if head.startswith(b"PAR1"):
            values = tables.parquet_rows(stream, self._allowance)
        elif header := tables.find_header(_text_of(head), self._records.knows):
            values = tables.csv_rows(decode(stream, self._place.skip), header, self._place)
        else:
            values = json_stream.read_values(decode(stream, self._place.skip), self._place)
        for value in values:
            yield from self._records.read(value)

    def _message(self, message: bytes) -> Iterator[Span | LogRecord]:
        limit = min(MAX_RECORD_VALUES, self._allowance.values.limit if self._allowance else 2**63)
        is_logs = protobuf_stream.holds_logs(message)
        if (
            protobuf_stream.count_values(message, limit, LogsData if is_logs else TracesData)
            > limit
        ):
            raise Unreadable(f"a protobuf message over the limit of {limit:,} values")
        return (otlp_logs.read_protobuf if is_logs else read_protobuf)(message, self._place.skip)

    @contextmanager
    def _skipping(self) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            self._place.skip(str(error))
        except MemoryError:
            self._place.skip("a record too large for the memory that is free, and all after it")


def _text_of(head: bytes) -> str:
    """Raises `Unreadable`, saying what the file is, if it is no text that could hold spans."""
    for magic, description in _OTHER_FILES.items():
        if head.startswith(magic):
            raise Unreadable(description)
    if head[257:262] == b"ustar":
        raise Unreadable("a tar archive; unpack it first")
    text = decode(io.BytesIO(head), skip=lambda reason: None).read()
    is_false_utf16 = b"\0" in head[:2] and not text[:16].isascii()
    if is_false_utf16 or len(_BINARY.findall(text, 0, 512)) > 3:
        raise Unreadable("binary data of an unknown kind")
    if _MARKUP.match(text):
        raise Unreadable("HTML or XML")
    return text
