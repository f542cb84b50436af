"""Opens bytes as what they are: unpacked if compressed, and decoded if text."""

import codecs
import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO, TextIO

from midfold.traces.readers.problems import Skip, Unreadable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD = 2**16
MAX_LAYERS = 3
_GZIP = b"\x1f\x8b"
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # A frame, or the index that pzstd puts first.


class _Pipe(io.RawIOBase):
    """A stream made of a function, so that a pipe can be looked into and still be read whole."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Fills the buffer unless the stream ends, so that a peek sees a whole head."""
        size = 0
        while size < len(buffer) and (data := self._read(len(buffer) - size)):
            buffer[size : size + len(data)] = data
            size += len(data)
        return size


def counted(
    source: BinaryIO, advance: Callable[[int], None] = lambda size: None
) -> io.BufferedReader:
    def read(size: int) -> bytes:
        data = source.read(size)
        advance(len(data))
        return data

    return io.BufferedReader(_Pipe(read), HEAD)


def unpacked(stream: io.BufferedReader, skip: Skip) -> io.BufferedReader:
    for _ in range(MAX_LAYERS + 1):
        head = stream.peek(HEAD)
        if head.startswith(_GZIP):
            stream = _until_damage(gzip.GzipFile(fileobj=stream), "gzip", skip)
        elif head.startswith(_ZSTD):
            stream = _until_damage(zstd.ZstdFile(stream), "zstd", skip)
        else:
            return stream
    raise Unreadable(f"data that is compressed more than {MAX_LAYERS} times over")


def _until_damage(archive: io.BufferedIOBase, name: str, skip: Skip) -> io.BufferedReader:
    """What comes before a cut or a damaged block is still read."""

    def read(size: int) -> bytes:
        try:
            return b"" if archive.closed else archive.read1(size)
        except (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
            skip(f"{name} data that is {'cut off' if isinstance(error, EOFError) else 'damaged'}")
            archive.close()
            return b""

    return io.BufferedReader(_Pipe(read), HEAD)


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    if isinstance(error, UnicodeDecodeError):
        return error.object[error.start : error.end].decode("cp1252", "replace"), error.end
    raise error


codecs.register_error("midfold.cp1252", _as_windows_text)


def decode(stream: io.BufferedReader) -> TextIO:
    """UTF-8, -16 or -32. Bytes that are not UTF-8 are read as Windows-1252, as Excel writes."""
    encoding = json.detect_encoding(stream.peek(HEAD))
    errors = "midfold.cp1252" if encoding.startswith("utf-8") else "replace"
    return io.TextIOWrapper(stream, encoding, errors)


def text_head(head: bytes) -> str:
    return head.decode(json.detect_encoding(head), "replace")
