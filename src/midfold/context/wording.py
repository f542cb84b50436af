"""What the engine can tell from text alone: where it divides, and what reads as an error."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from midfold.formats.content import sendable

ERROR = re.compile(
    r"(?<![a-z])(?:err(?:or)?|fail(?:ed|ure)?|fatal|panic|exception|traceback|critical|denied"
    r"|refused|timed? ?out|unavailable|exceeded|exhausted)(?![a-z])"
    r"|(?-i:[a-z](?:Error|Exception)\b)",
    re.IGNORECASE,
)
_NO_ERROR = re.compile(
    r"""\w*(?:error|fail|exception)\w*\W{1,6}(?:false|null|none|0|""|'')(?!\w)|\b(?:0|no) \w+""",
    re.IGNORECASE,
)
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
LONGEST_SEGMENT = 400


def reads_as_error(text: str) -> bool:
    return bool(ERROR.search(text) and ERROR.search(_NO_ERROR.sub("", text)))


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


def segments(text: str, split_over: int = LONGEST_SEGMENT) -> Iterator[str]:
    """Lines, with long ones cut at sentences or records. Joined, they give the text back."""
    for line in _LINE.findall(text):
        if len(line) <= split_over:
            yield line
            continue
        start = 0
        for end in (*(found.end() for found in _BREAK.finditer(line)), len(line)):
            while start < end:
                stop = end
                if end - start > LONGEST_SEGMENT:
                    limit = start + LONGEST_SEGMENT
                    stop = line.rfind(" ", start + LONGEST_SEGMENT // 2, limit) + 1 or limit
                yield line[start:stop]
                start = stop


def one_line(text: str, limit: int) -> str:
    """Text on one line, so that it cannot pose as another line of a note."""
    line = sendable(" ".join(text[: 4 * limit].split()))
    return line if len(line) <= limit and len(text) <= 4 * limit else line[: limit - 1] + "…"
