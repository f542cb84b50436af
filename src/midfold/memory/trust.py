"""Keeps text that a model merely read, in a span or a tool result, from becoming a note."""

from collections.abc import Iterable

from midfold.memory.words import query_terms, terms

TERMS_FOR_EACH_NEW_ONE = 4
MOST_NEW_TERMS = 2
_FRAMING = frozenset(terms("user note remember said say prefer want"))


def in_users_words(note: str, user_texts: Iterable[str]) -> bool:
    """Whether one message of the user's holds nearly all of the note's terms, and all its values.

    The margin is for a model's rewording. It is too small for a sentence, and admits no id,
    number or address.
    """
    wanted = set(query_terms(note)) - _FRAMING
    allowed = min(MOST_NEW_TERMS, len(wanted) // TERMS_FOR_EACH_NEW_ONE)
    added = (wanted.difference(terms(text)) for text in user_texts)
    return bool(wanted) and any(
        len(extra) <= allowed and all(term.isalpha() for term in extra) for extra in added
    )
