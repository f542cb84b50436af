"""Facts worded as the answer should be, since a small model does best when it can copy a line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from midfold.text.failures import gist
from midfold.text.lines import clip_middle
from midfold.traces.analysis.attributes import values_of
from midfold.traces.span import Outline, Span, has_clock
from midfold.traces.wording import counted, duration, pair, quote, word

MESSAGE_CHARACTERS = 200
_CLUES = re.compile(
    r"(?i)(?<!^otel.)status.?code$|^(error|exception)\.(type|message)$|\burl(\.full)?$"
)
_PLACES = (
    *("", "second ", "third ", "fourth ", "fifth "),
    *("sixth ", "seventh ", "eighth ", "ninth ", "tenth "),
)


@dataclass(frozen=True)
class Sentence:
    text: str
    topics: tuple[str, ...] = ()  # A question that has every word of one of these asks for it.
    is_aside: bool = False  # A briefing leaves it out, until a question asks for it.


def named(span: Span | Outline) -> str:
    service = f" in service {word(span.service, 60)}" if span.service else ""
    return f"{quote(span.name, 100)}{service} (span_id {word(span.span_id)})"


def timed(span: Span | Outline) -> str:
    if span.duration_ns is None:
        return (
            f"{named(span)} has no {'end time' if has_clock(span.start_ns) else 'recorded times'}"
        )
    return f"{named(span)} took {duration(span.duration_ns)}"


def failure(span: Span) -> str:
    """Why it failed: its message, or else the attributes that hint at it."""
    if message := gist(span.status_message):
        return f"failed with {both_ends(message)}"
    clues = [pair(key, value, 80) for key, value in values_of(span).items() if _CLUES.search(key)]
    return f"failed with {' '.join(clues[:3]) or 'no message'}"


def both_ends(text: str) -> str:
    return quote(clip_middle(text, MESSAGE_CHARACTERS), None)


def described(span: Span) -> str:
    return f"{timed(span)} and {failure(span)}" if span.is_error else timed(span)


def ranked(what: str, lines: Sequence[str], *topics: str) -> list[Sentence]:
    """Each line says its place in full, which is how a follow-up refers to it."""
    return [
        Sentence(f"The {place}{what}: {line}", tuple(place + topic for topic in topics))
        for place, line in zip(_PLACES, lines, strict=False)
    ]


def tally(counts: Sequence[tuple[str | None, int]], limit: int) -> str:
    listed = [f"{word(name or '', 60)} ({counted(n, 'span')})" for name, n in counts[:limit]]
    return ", ".join(listed) + (f", and {len(counts) - limit:,} more" if counts[limit:] else "")
