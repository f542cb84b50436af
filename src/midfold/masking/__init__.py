"""Masks credentials in text that goes to a hosted model or to an MCP client."""

from functools import cache
from typing import Any

import re2  # type: ignore[import-untyped]

from midfold.masking.rules import MASK, RULES, SUSPECT

__all__ = ["MASK", "RULES", "mask"]


def mask(text: str) -> str:
    data: bytes = text.encode(errors="surrogatepass")
    if not _suspect().search(data):  # Most text holds none, and one pass can tell.
        return text
    for pattern, replacement in _replacements():
        data = pattern.sub(replacement, data)
    return data.decode(errors="surrogatepass")


@cache
def _suspect() -> Any:
    options = re2.Options()
    options.never_capture, options.max_mem = True, 64 * 2**20
    return re2.compile(SUSPECT.encode(), options)


@cache
def _replacements() -> list[tuple[Any, bytes]]:
    return [(re2.compile(each.encode()), new.encode()) for each, new in RULES]
