"""Matches a question's words with the names and attribute keys in the data."""

import re
from collections.abc import Iterable
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
# Parts of keys that say nothing of a value, or that nearly every question holds.
_GENERIC = {"gen", "ai", "otel", "span", "trace", "id", "name", "service", "value", "call", "time"}


def keys_asked_for(question: str, keys: Iterable[str], loosely: bool = False) -> list[str]:
    """Keys that are spelled out in the question, or else those that share most words with it.

    One word is enough only for a key's last, and only `loosely`: when the span is known.
    """
    keys = list(keys)
    lower, asked = question.lower(), _words(question)
    spelled = [key for key in keys if re.search("[._]", key) and occurs(key, lower)]
    scores = {}
    for key in keys:
        words = _words(key)
        shared = set(words) & set(asked)
        is_whole = bool(words) and shared == set(words)
        if is_whole or (shared and words[-1] in shared and (loosely or len(shared) > 1)):
            scores[key] = (len(shared), -len(words))
    most = max(scores.values(), default=(0, 0))[0]
    best = [key for key, score in scores.items() if score[0] == most]
    return spelled or sorted(best, key=scores.__getitem__, reverse=True)


def occurs(phrase: str, lower_text: str) -> re.Match[str] | None:
    """As whole words, or in the plural."""
    if (phrase := phrase.lower()) not in lower_text:
        return None
    return re.search(rf"(?<![\w./-]){re.escape(phrase)}s?(?![./-]?\w)", lower_text)


@lru_cache(maxsize=4096)
def _words(text: str) -> tuple[str, ...]:
    """Not the stems of `text.terms`: by those, "statement" would ask for `trace.state`."""
    words = (each.lower().removesuffix("s") for each in _WORD.findall(text))
    return tuple(each for each in words if len(each) > 1 and each not in _GENERIC)
