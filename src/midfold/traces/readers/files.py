"""Tells from its first bytes what a file is, and reads it as that."""

import io
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from midfold.traces.readers import json_stream, protobuf_stream, streams, tables
from midfold.traces.readers.otlp import read_protobuf
from midfold.traces.readers.problems import Place, Unreadable
from midfold.traces.readers.records import RecordReader
from midfold.traces.span import Span

SUPPORTED = (
    "OTLP (JSON or protobuf), Tempo, Jaeger, Zipkin, Phoenix, Langfuse, LangSmith, MLflow, "
    "flat span lists and OpenTelemetry console output"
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
    source: BinaryIO, place: Place, advance: Callable[[int], None] = lambda size: None
) -> Iterator[Span]:
    """Whatever cannot be read is reported to `place`. `advance` is told of the bytes consumed."""
    records = RecordReader(place.skip)
    try:
        stream = streams.unpacked(streams.counted(source, advance), place.skip)
        if protobuf_stream.is_framed(stream.peek(streams.HEAD)):
            yield from _read_frames(stream, records, place)
        else:
            yield from _read_stream(stream, records, place)
    except Unreadable as error:
        place.skip(str(error))
    place.line = None
    yield from records.finish()


def _read_frames(stream: io.BufferedReader, records: RecordReader, place: Place) -> Iterator[Span]:
    for frame in protobuf_stream.frames(stream):
        try:
            content = streams.unpacked(streams.counted(io.BytesIO(frame)), place.skip)
            yield from _read_stream(content, records, place)
        except Unreadable as error:
            place.skip(str(error))


def _read_stream(stream: io.BufferedReader, records: RecordReader, place: Place) -> Iterator[Span]:
    head = stream.peek(streams.HEAD)
    if protobuf_stream.is_request(head):
        for message in protobuf_stream.resources(stream):
            try:
                yield from read_protobuf(message, place.skip)
            except Unreadable as error:
                place.skip(str(error))
    else:
        for value in _values(stream, head, records, place):
            yield from records.read(value)


def _values(
    stream: io.BufferedReader, head: bytes, records: RecordReader, place: Place
) -> Iterator[Any]:
    if head.startswith(b"PAR1"):
        return tables.parquet_rows(stream)
    for magic, description in _OTHER_FILES.items():
        if head.startswith(magic):
            raise Unreadable(description)
    if head[257:262] == b"ustar":
        raise Unreadable("a tar archive; unpack it first")
    text = streams.text_head(head)
    is_false_utf16 = b"\0" in head[:2] and not text[:16].isascii()
    if is_false_utf16 or len(_BINARY.findall(text, 0, 512)) > 3:
        raise Unreadable("binary data of an unknown kind")
    if _MARKUP.match(text):
        raise Unreadable("HTML or XML")
    if header := tables.find_header(text, records.knows):
        return tables.csv_rows(streams.decode(stream), header, place)
    return json_stream.read_values(streams.decode(stream), place)
