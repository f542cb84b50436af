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


def mentions(text: str, value: str) -> bool:
    return any(True for _ in _starts(_plain(text), value))


def shows(text: str, fact: Fact) -> bool:
    text = _plain(text)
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
    text = _plain(text)
    start = next(_starts(text, value))
    distances = (
        min(abs(found - start) for found in _starts(text, word)) + len(word)
        for word in (*beside, *after)
    )
    return Fact(value, position, beside, after, max(distances, default=0) + SLACK)


class Texts:
    """Many texts, searched as one."""

    def __init__(self, texts: Iterable[str]) -> None:
        plain = list(map(_plain, texts))
        self._joined = "\0".join(plain)
        self._ends = list(accumulate(len(text) + 1 for text in plain))

    def first_mention(self, value: str) -> int | None:
        start = next(_starts(self._joined, value), None)
        return None if start is None else bisect_right(self._ends, start)


def _has_all(text: str, words: tuple[str, ...]) -> bool:
    return all(mentions(text, word) for word in words)


def _starts(text: str, value: str) -> Iterator[int]:
    """Finds 42 in "took 42ms" and in "42.0", but not in 421, 4.42 or "a42"."""
    for found in _pattern(value).finditer(text):
        start = found.start()
        edge = text[max(start - 1, 0) : start + 1]
        is_fraction = re.fullmatch(r"\d\.\d", text[max(start - 2, 0) : start + 1])
        if not _RUNS_INTO_WORD.fullmatch(edge) and not is_fraction:
            yield start


@lru_cache(4096)
def _pattern(value: str) -> re.Pattern[str]:
    value = _plain(value).strip()
    body = r"\s+".join(map(re.escape, value.split()))
    if re.fullmatch(r"-?[\d.]+", value):
        return re.compile(body + ("0*" if value.count(".") == 1 else "") + _ENDS_OF_NUMBER)
    return re.compile(body + ("(?![a-z0-9])" if re.search(r"[a-z0-9]$", value) else ""))


def _plain(text: str) -> str:
    """In lower case and without JSON's escapes or the commas of 1,200."""
    if "\\" in text:
        text = _JSON_ESCAPE.sub(_unescaped, _BACKSLASHES.sub(r"\\", text))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text).lower()


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1]:
        return chr(int(escape[1], 16))
    return "" if escape[0].endswith("\\") else " "
