"""Masks credentials in text that goes to a hosted model or to an MCP client."""

from functools import cache
from typing import Any

import re2  # type: ignore[import-untyped]

from midfold.masking.rules import MASK, RULES

__all__ = ["MASK", "RULES", "mask"]


def mask(text: str, rules: tuple[tuple[str, str], ...] = RULES) -> str:
    data: bytes = text.encode(errors="surrogatepass")
    any_rule, replacements = _compile(rules)
    if any_rule.search(data):  # Most text meets none, and one pass can tell.
        for pattern, replacement in replacements:
            data = pattern.sub(replacement, data)
    return data.decode(errors="surrogatepass")


@cache
def _compile(rules: tuple[tuple[str, str], ...]) -> tuple[Any, list[tuple[Any, bytes]]]:
    options = re2.Options()
    options.never_capture, options.max_mem = True, 64 * 2**20
    any_rule = re2.compile("|".join(f"(?:{each})" for each, _ in rules).encode(), options)
    return any_rule, [(re2.compile(each.encode()), new.encode()) for each, new in rules]
