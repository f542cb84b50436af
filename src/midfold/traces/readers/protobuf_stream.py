"""Splits a binary file into OTLP messages, so that none is held with the rest, and sizes them."""

import io
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

from midfold.files.limits import MAX_RECORD_BYTES, count_bytes
from midfold.files.problems import Unreadable

_RESOURCE_SPANS = b"\n"  # The tag of a request's only field.
# The first byte of any tag that can open a message in OTLP: fields 1 to 15, with a length.
_MESSAGE_TAGS = bytes(byte for byte in range(256) if byte & 7 == 2)
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type
_LOG_TAGS = (1 << 3 | 1, 2 << 3, 11 << 3 | 1)
_FIRST_FIELDS = 30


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
        yield tag + prefix + _exactly(stream, _varint(prefix + b"\0", 0)[0])


def count_values(request: bytes, limit: int, message: type[Message]) -> int:
    """Two for each message, as for a key and its value in JSON. Counting stops past `limit`.

    The parser has no limit of its own, and makes 200 bytes of a message that takes two.
    """
    if len(request) <= limit:  # A message takes two bytes at least.
        return len(request)
    at_most = 2 * count_bytes(request, _MESSAGE_TAGS)
    if at_most <= limit:  # Nearly always, which spares the slow walk.
        return at_most
    values, at = 0, 0
    open_messages: list[tuple[int, Any]] = [(len(request), message.DESCRIPTOR)]
    try:
        while at < len(request) and values <= limit:
            while at >= open_messages[-1][0]:
                open_messages.pop()
            tag, at = _varint(request, at)
            if tag & 7 != 2:
                at = _varint(request, at)[1] if tag & 7 == 0 else at + _FIXED_SIZES[tag & 7]
                continue
            size, at = _varint(request, at)
            field = open_messages[-1][1].fields_by_number.get(tag >> 3)
            if field and field.message_type:
                open_messages.append((at + size, field.message_type))
                values += 2
            else:
                at += size
    except LookupError:
        raise Unreadable("not valid OTLP protobuf") from None
    return values


def holds_logs(request: bytes) -> bool:
    """Traces and logs are wrapped alike. Only a log record has a number as field 1, 2 or 11."""
    try:
        scopes = (scope for batch in _parts(memoryview(request), 1) for scope in _parts(batch, 2))
        first = next((record for scope in scopes for record in _parts(scope, 2)), memoryview(b""))
        return any(tag in _LOG_TAGS for tag, _ in _fields(first))
    except LookupError:
        return False


def _parts(message: memoryview, number: int) -> Iterator[memoryview]:
    return (content for tag, content in _fields(message) if tag == number << 3 | 2)


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The first few: each one's tag, and its content if it has a length."""
    at = 0
    for _ in range(_FIRST_FIELDS):
        if at >= len(message):
            return
        tag, at = _varint(message, at)
        size, at = _varint(message, at) if tag & 7 in (0, 2) else (0, at + _FIXED_SIZES[tag & 7])
        size *= tag & 7 == 2
        yield tag, message[at : at + size]
        at += size


def _varint(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """The number at this place, and the place after it."""
    number = 0
    for shift in range(0, 70, 7):
        number |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            break
    return number, at


def _exactly(stream: io.BufferedReader, size: int) -> bytes:
    if size > MAX_RECORD_BYTES:
        raise Unreadable(f"a protobuf message over the limit of {MAX_RECORD_BYTES >> 20} MB")
    data = stream.read(size)
    if len(data) < size:
        raise Unreadable("a protobuf message that is cut off")
    return data
