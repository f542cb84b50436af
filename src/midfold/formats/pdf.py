"""How many pages a PDF has, which is what a provider charges for."""

import re
import zlib
from collections.abc import Iterator

MAX_INFLATED = 32_000_000  # bytes, over all of a file's streams

_PAGE = re.compile(rb"/Type\s*/Page\b")
_PAGE_TREE = re.compile(rb"/Type\s*/Pages\b")
_COUNT = re.compile(rb"/Count\s+(\d{1,6})\b(?!\s+\d+\s+R)")
_OBJECT_STREAM = re.compile(rb"/ObjStm\b.{0,500}?stream\r?\n", re.DOTALL)
_DICTIONARY_END = re.compile(rb"<<|>>")


def page_count(data: bytes) -> int:
    """0 if it cannot be told, as when the file's objects are encrypted."""
    pages = stated = 0
    for objects in (data, *_object_streams(data)):
        pages += len(_PAGE.findall(objects))
        for text in _DICTIONARY_END.split(objects) if _PAGE_TREE.search(objects) else ():
            is_root = _PAGE_TREE.search(text) and b"/Parent" not in text
            if is_root and (count := _COUNT.search(text)):
                stated = max(stated, int(count[1]))
    # A file that was edited holds old copies of its pages, so the root's own count comes first.
    return stated or pages


def _object_streams(data: bytes) -> Iterator[bytes]:
    """Since PDF 1.5, the objects that describe pages may be compressed together."""
    room, view, end = MAX_INFLATED, memoryview(data), 0
    while start := _OBJECT_STREAM.search(data, end):
        end = data.find(b"endstream", start.end())
        if end < 0 or room <= 0:
            return
        try:
            objects = zlib.decompressobj().decompress(view[start.end() : end], room)
        except zlib.error:
            continue
        room -= len(objects)
        yield objects
