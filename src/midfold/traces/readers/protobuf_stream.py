"""Splits a binary file into OTLP messages, so that none is held with the rest."""

import io
from collections.abc import Iterator

from midfold.traces.readers.problems import Unreadable

MAX_MESSAGE = 256 * 2**20
_RESOURCE_SPANS = b"\n"  # The tag of a request's only field.


def is_request(head: bytes) -> bool:
    """The tag is also a line end, but text does not hold the tag of a resource's spans."""
    return head.startswith(_RESOURCE_SPANS) and b"\x12" in head


def is_framed(head: bytes) -> bool:
    """The Collector's file exporter puts four bytes of length before each message."""
    openings = (_RESOURCE_SPANS, b'{"', b"\x28\xb5\x2f\xfd")
    return 0 < int.from_bytes(head[:4]) < 2**27 and head[4:].startswith(openings)


def frames(stream: io.BufferedReader) -> Iterator[bytes]:
    while prefix := stream.read(4):
        yield _exactly(stream, int.from_bytes(prefix.ljust(4, b"\1")))


def resources(stream: io.BufferedReader) -> Iterator[bytes]:
    """Each resource of a request, or of several joined, as a request of its own."""
    while tag := stream.read(1):
        if tag != _RESOURCE_SPANS:
            raise Unreadable("binary data that is not OTLP protobuf")
        prefix = _exactly(stream, 1)
        while prefix[-1] & 0x80 and len(prefix) < 6:
            prefix += _exactly(stream, 1)
        size = sum((byte & 0x7F) << 7 * position for position, byte in enumerate(prefix))
        yield tag + prefix + _exactly(stream, size)


def _exactly(stream: io.BufferedReader, size: int) -> bytes:
    if size > MAX_MESSAGE:
        raise Unreadable(f"a protobuf message over the limit of {MAX_MESSAGE >> 20} MB")
    data = stream.read(size)
    if len(data) < size:
        raise Unreadable("a protobuf message that is cut off")
    return data
