"""Opens bytes as a stream that can be looked into, and unpacks them if they are compressed."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from midfold.files.problems import Skip, Unreadable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD = 2**16
MAX_LAYERS = 3
_GZIP = b"\x1f\x8b"
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # A frame, or the index that pzstd puts first.


class _Pipe(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._rest = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Fills the buffer unless the stream ends, so that a peek sees a whole head."""
        data = bytearray(self._rest)
        while len(data) < len(buffer) and (block := next(self._blocks, None)) is not None:
            data += block
        size = min(len(data), len(buffer))
        buffer[:size], self._rest = data[:size], bytes(data[size:])
        return size


def buffered(blocks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Pipe(blocks), HEAD)


def counted(
    source: BinaryIO, tally: Callable[[bytes], None] = lambda block: None
) -> io.BufferedReader:
    """`tally` is shown each block as it is read."""

    def blocks() -> Iterator[bytes]:
        while block := source.read(HEAD):
            tally(block)
            yield block

    return buffered(blocks())


def unpacked(stream: io.BufferedReader, skip: Skip) -> io.BufferedReader:
    for _ in range(MAX_LAYERS + 1):
        head = stream.peek(HEAD)
        if head.startswith(_GZIP):
            stream = buffered(_until_damage(gzip.GzipFile(fileobj=stream), "gzip", skip))
        elif head.startswith(_ZSTD):
            stream = buffered(_until_damage(zstd.ZstdFile(stream), "zstd", skip))
        else:
            return stream
    raise Unreadable(f"data that is compressed more than {MAX_LAYERS} times over")


def _until_damage(archive: io.BufferedIOBase, name: str, skip: Skip) -> Iterator[bytes]:
    """What comes before a cut or a damaged block is still read."""
    try:
        while block := archive.read1(HEAD):
            yield block
    except (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
        skip(f"{name} data that is {'cut off' if isinstance(error, EOFError) else 'damaged'}")
