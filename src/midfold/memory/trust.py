"""Keeps text that a model merely read, in a span or a tool result, from becoming a note."""

import re
from collections.abc import Iterable

from midfold.text.terms import query_terms, terms

TERMS_FOR_EACH_NEW_ONE = 4
MAX_NEW_TERMS = 2
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_REQUEST = re.compile(r"^(?:please,? )?remember(?: that|:|,) ", re.IGNORECASE)
FRAMING = frozenset(terms("user note remember said say prefer want"))


def allowed_rewording(wanted: set[str]) -> int:
    """How many of these terms another wording of the same thing may lack."""
    return min(MAX_NEW_TERMS, len(wanted) // TERMS_FOR_EACH_NEW_ONE)


def in_users_words(note: str, user_texts: Iterable[str]) -> bool:
    """Whether one message of the user's holds nearly all of the note's terms, and all its values.

    The margin is for a model's rewording. It is too small for a sentence, and admits no id,
    number or address.
    """
    wanted = set(query_terms(note)) - FRAMING
    allowed = allowed_rewording(wanted)
    added = (wanted.difference(terms(text)) for text in user_texts)
    return bool(wanted) and any(
        len(extra) <= allowed and all(term.isalpha() for term in extra) for extra in added
    )


def users_wording(note: str, user_texts: Iterable[str]) -> str | None:
    """The user's own sentences that a model's note refers to, or None if it refers to none.

    Keep these and not the note, which could drop a "not" and still share every term.
    """
    wanted = set(query_terms(note)) - FRAMING
    for text in reversed(list(user_texts)):
        if not in_users_words(note, [text]):
            continue
        sentences = _SENTENCE_END.split(text.strip())
        shared = [wanted.intersection(terms(sentence)) for sentence in sentences]
        chosen, covered = [], set[str]()
        for at in sorted(range(len(sentences)), key=lambda at: -len(shared[at])):
            if shared[at] - covered:
                chosen.append(at)
                covered |= shared[at]
        return _REQUEST.sub("", " ".join(sentences[at] for at in sorted(chosen))).removesuffix(".")
    return None
