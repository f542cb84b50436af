"""Facts worded as the answer should be, since a small model does best when it can copy a line."""

import re
from collections.abc import Callable, Iterable, Sequence

from midfold.agent.briefing.attributes import pair, values_of
from midfold.context.tokens import estimate
from midfold.traces.analysis.patterns import gist
from midfold.traces.span import Outline, Span
from midfold.traces.store.base import Group
from midfold.traces.wording import counted, duration, quote, word

MESSAGE_CHARACTERS = 200
_CLUES = re.compile(
    r"(?i)(?<!^otel.)status.?code$|^(error|exception)\.(type|message)$|\burl(\.full)?$"
)
_PLACES = ("", "second ", "third ", "fourth ", "fifth ")


def named(span: Span | Outline) -> str:
    service = f" in service {word(span.service, 60)}" if span.service else ""
    return f"{quote(span.name, 100)}{service} (span_id {word(span.span_id)})"


def timed(span: Span | Outline) -> str:
    if span.duration_ns is None:
        return f"{named(span)} has no end time"
    return f"{named(span)} took {duration(span.duration_ns)}"


def failure(span: Span) -> str:
    """Why it failed: its message, or else the attributes that hint at it."""
    if message := gist(span.status_message):
        return f"failed with {both_ends(message)}"
    clues = [pair(key, value, 80) for key, value in values_of(span).items() if _CLUES.search(key)]
    return f"failed with {' '.join(clues[:3]) or 'no message'}"


def both_ends(text: str) -> str:
    """A wrapped error has its cause at the end."""
    half = MESSAGE_CHARACTERS // 2
    return quote(text if len(text) <= 2 * half else f"{text[:half]}…{text[-half:]}", None)


def described(span: Span) -> str:
    return f"{timed(span)} and {failure(span)}" if span.is_error else timed(span)


def ranked(what: str, lines: Sequence[str]) -> list[str]:
    """Each line says its place in full, which is how a follow-up refers to it."""
    return [f"The {place}{what}: {line}" for place, line in zip(_PLACES, lines, strict=False)]


def tally(groups: Sequence[Group], most: int) -> str:
    counts = [
        f"{word(each.value or '', 60)} ({counted(each.spans, 'span')})" for each in groups[:most]
    ]
    return ", ".join(counts) + (f", and {len(groups) - most:,} more" if len(groups) > most else "")


def within(max_tokens: int, write: Callable[[int], Iterable[str]], longest: int) -> str:
    """What `write` gives with the longest lists that fit. At worst, lines go from the middle."""
    for length in range(longest, 0, -1):
        lines = list(write(length))
        if estimate("\n".join(lines)) <= max_tokens:
            break
    while estimate("\n".join(lines)) > max_tokens:
        lines.pop(len(lines) // 2)
    return "\n".join(lines)
