"""Finds values in text as a reader would: whole, in any case, and beside what they belong to."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate

from midfold.evals.probes import Fact

SLACK = 120  # Characters that a strategy may add between a value and its context.

_JSON_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt]|(?=\"))")
_BACKSLASHES = re.compile(r"\\{2,}")
_THOUSANDS = re.compile(r"(?<![\w,.])[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
_RUNS_INTO_WORD = re.compile(r"[a-z0-9]{2}")
_ENDS_OF_NUMBER = r"(?!\d|\.0*[1-9])"


class Plain(str):
    """A text as `plain` leaves it, so that a long one is prepared once for many searches."""


def whole(pattern: str) -> str:
    """Not as part of a longer id or word. `\\b` would miss it in a script without spaces."""
    return f"(?<![A-Za-z0-9_]){pattern}(?![A-Za-z0-9_])"


def mentions(text: str, value: str) -> bool:
    return any(True for _ in _starts(plain(text), value))


def shows(text: str, fact: Fact) -> bool:
    text = plain(text)
    for start in _starts(text, fact.value):
        before = text[max(start - fact.reach, 0) : start]
        around = before + text[start : start + len(fact.value) + fact.reach]
        # On one line, or two neighbouring records could each lend a word.
        is_placed = any(_has_all(line, fact.beside) for line in around.split("\n"))
        if is_placed and _has_all(before, fact.after):
            return True
    return False


def fact_in(
    text: str, position: int, value: str, beside: tuple[str, ...], after: tuple[str, ...] = ()
) -> Fact:
    """The fact as `text` states it. A view shows it if it keeps the words about as close."""
    text = plain(text)
    start = next(_starts(text, value))
    distances = (
        min(abs(found - start) for found in _starts(text, word)) + len(word)
        for word in (*beside, *after)
    )
    return Fact(value, position, beside, after, max(distances, default=0) + SLACK)


class Texts:
    """Many texts, searched as one."""

    def __init__(self, texts: Iterable[str]) -> None:
        texts = list(map(plain, texts))
        self._joined = "\0".join(texts)
        self._ends = list(accumulate(len(text) + 1 for text in texts))

    def first_mention(self, value: str) -> int | None:
        start = next(_starts(self._joined, value), None)
        return None if start is None else bisect_right(self._ends, start)


def _has_all(text: str, words: tuple[str, ...]) -> bool:
    return all(mentions(text, word) for word in words)


def _starts(text: str, value: str) -> Iterator[int]:
    """Finds 42 in "took 42ms" and in "42.0", but not in 421, 4.42 or "a42"."""
    opening, pattern = _pattern(value)
    if (first := text.find(opening)) < 0:  # Several times as quick as the pattern.
        return
    for found in pattern.finditer(text, first):
        start = found.start()
        edge = text[max(start - 1, 0) : start + 1]
        is_fraction = re.fullmatch(r"\d\.\d", text[max(start - 2, 0) : start + 1])
        if not _RUNS_INTO_WORD.fullmatch(edge) and not is_fraction:
            yield start


@lru_cache(4096)
def _pattern(value: str) -> tuple[str, re.Pattern[str]]:
    """The value's first word, and a pattern for all of it."""
    words = plain(value).split()
    value, body = " ".join(words), r"\s+".join(map(re.escape, words))
    if re.fullmatch(r"-?[\d.]+", value):
        body += ("0*" if value.count(".") == 1 else "") + _ENDS_OF_NUMBER
    elif re.search(r"[a-z0-9]$", value):
        body += "(?![a-z0-9])"
    return value.partition(" ")[0], re.compile(body)


def plain(text: str) -> Plain:
    """In lower case and without JSON's escapes or the commas of 1,200."""
    if isinstance(text, Plain):
        return text
    if "\\" in text:
        text = _JSON_ESCAPE.sub(_unescaped, _BACKSLASHES.sub(r"\\", text))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Plain(_THOUSANDS.sub(lambda number: number[0].replace(",", ""), text).lower())


def flat(text: str) -> Plain:
    """As `plain`, on one line, since a strategy may lay a text out anew."""
    return Plain(" ".join(plain(text).split()))


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1]:
        return chr(int(escape[1], 16))
    return "" if escape[0].endswith("\\") else " "
