"""Finds the structure in a text: JSON, lines and sentences."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

MAX_DEPTH = 16  # of the JSON that is looked into
_COLOUR = re.compile(r"\x1b\[[\d;?]{0,32}[A-Za-z]")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_BREAK = re.compile(
    r"""
    (?<=[}\]]),\ ?(?=[{\[])
    | (?<=[.!?]) (?<!\d\.) \s+(?=\S)
    | (?<=[\w.-]{2}\d\.) \s+(?=[A-Z])  # after an id, but not after the number of a list's item
    | (?<=[.!?]["\u201d)]) \s+(?=[A-Z])
    | (?<=[\u3002\uff01\uff1f]) | \\n
    """,
    re.VERBOSE,
)
MAX_SEGMENT = 400


def _exact(literal: str) -> float | str:
    """A number with more digits than a float holds stays as its text."""
    number = float(literal)
    return (
        number
        if (len(literal) < 16 and math.isfinite(number)) or repr(number) == literal
        else literal
    )


_loads = json.JSONDecoder(parse_float=_exact).decode


def parse_json(text: str) -> dict[str, Any] | list[Any] | None:
    """A JSON object or array, or JSON Lines as an array."""
    text = text.strip()
    if text[:1] not in ("{", "[") or text[-1:] not in ("}", "]"):
        return None
    try:
        try:
            parsed: dict[str, Any] | list[Any] = _loads(text)
        except ValueError:
            parsed = [_loads(line) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError):
        return None
    return parsed


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def segments(text: str, split_over: int = MAX_SEGMENT) -> Iterator[str]:
    """Lines, with long ones cut at sentences or records. Joined, they give the text back."""
    for line in _LINE.findall(text):
        if len(line) <= split_over:
            yield line
            continue
        start = 0
        for end in (*(found.end() for found in _BREAK.finditer(line)), len(line)):
            while start < end:
                stop = end
                if end - start > MAX_SEGMENT:
                    limit = start + MAX_SEGMENT
                    stop = line.rfind(" ", start + MAX_SEGMENT // 2, limit) + 1 or limit
                yield line[start:stop]
                start = stop
