"""How durations, counts and spans' own text are written, for people and models alike."""

import json
import math
import re
from datetime import UTC, datetime, timedelta
from typing import Any

from midfold.text.lines import clip

# What JSON leaves alone, but could still break a line, reorder it or hide in it.
_UNSEEN = re.compile(
    "[\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_CONTROLS = re.compile("[\x00-\x1f]")
_PLAIN = re.compile(r"[\w./:@+-]+")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def duration(ns: float | None) -> str:
    """Three figures or more, in seconds at most, so that any two are easy to compare."""
    if ns is None:
        return "unknown"
    scale, unit = (1e9, "s") if abs(ns) >= 999.5e6 else (1e6, "ms")
    value = ns / scale
    if 0 < abs(value) < 0.001:
        return f"{ns:.0f}ns"
    return f"{value:.0f}{unit}" if abs(value) >= 100 else f"{value:.3g}{unit}"


def moment(ns: int) -> str:
    time = _EPOCH + timedelta(microseconds=ns // 1000)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def mean(count: float) -> str:
    return f"{round(count, 1):,g}"


def share(part: float, whole: float) -> str:
    fraction = part / whole if whole else 0
    return "<1%" if 0 < fraction < 0.005 else f"{fraction:.0%}"


def tokens(sent: int | None, received: int | None) -> str:
    """No model call has none of either, so a count of 0 was not recorded."""
    if sent and received:
        return f"{sent:,} input and {received:,} output tokens"
    if sent or received:
        known, unknown = ("input", "output") if sent else ("output", "input")
        return f"{sent or received:,} {known} tokens (the {unknown} tokens were not recorded)"
    return "no tokens recorded"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.001:  # Two figures, however small.
        return f"${amount:.{1 - math.floor(math.log10(amount))}f}"
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.4f}"


def quote(text: str, limit: int | None = 80) -> str:
    """Text on one line and between quotes that it cannot close, so it cannot pose as structure."""
    text = text if limit is None else clip(text, limit)
    return _UNSEEN.sub(_spelled_out, json.dumps(text, ensure_ascii=False))


def escaped(text: str) -> str:
    """For a table or a tree, where quotes would only be clutter."""
    return _UNSEEN.sub(_spelled_out, _CONTROLS.sub(_spelled_out, text))


def _spelled_out(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def word(text: str, limit: int = 120) -> str:
    """An id, key or service as it is, or quoted if it is more than one plain word."""
    return text if len(text) <= limit and _PLAIN.fullmatch(text) else quote(text, limit)


def pair(key: str, value: Any, limit: int) -> str:
    return f"{word(key)}={word(plain(value), limit)}"


def plain(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def readable(value: Any) -> str:
    """A list or an object is indented, whether it was recorded as a value or as JSON text."""
    text = plain(value)
    try:
        is_nested = text.lstrip().startswith(("{", "["))
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False) if is_nested else text
    except (ValueError, RecursionError):
        return text
