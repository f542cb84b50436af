"""The one place where bytes become text."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from midfold.files.problems import Skip, refuse
from midfold.files.streams import HEAD, buffered

ENCODINGS = (
    *("utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
_SAMPLE = 1024


def decode(stream: BinaryIO, skip: Skip = refuse) -> TextIO:
    """The text of a stream, in bounded memory. Bytes that break its encoding go to `skip`."""
    return io.TextIOWrapper(buffered(_as_utf8(stream, skip)), "utf-8")


def _as_utf8(stream: BinaryIO, skip: Skip) -> Iterator[bytes]:
    import chardet

    # ASCII says nothing of the encoding, so the sample is taken where it ends, however late.
    block = stream.read(_SAMPLE)
    is_wide = b"\0" in block[:4]
    while block and block.isascii() and not is_wide:
        yield block
        block = stream.read(_SAMPLE)
    block += stream.read(_SAMPLE)
    encoding = chardet.detect(block, include_encodings=ENCODINGS)["encoding"] or "utf-8"
    decoder = codecs.getincrementaldecoder(encoding)()
    while block:
        try:
            text = decoder.decode(block)
        except UnicodeDecodeError:
            skip(f"bytes that are not {encoding}, unlike those before; each is read as \ufffd")
            decoder.errors = "replace"
            text = decoder.decode(block)
        yield text.encode()
        block = stream.read(HEAD)
    decoder.errors = "replace"  # A file may be cut off inside a character.
    yield decoder.decode(b"", final=True).encode()
