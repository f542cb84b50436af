"""Decides whether a hit bears on a question enough to come along unasked."""

import re
from collections.abc import Iterable, Sequence

from midfold.memory.entry import Entry
from midfold.memory.lookup import Term
from midfold.memory.ranking import Scored
from midfold.memory.words import query_terms, terms

# Words of asking, and words that any talk of traces has. They say nothing of the subject.
FILLER = frozenset(
    terms(
        """ago already anything ask cause check conversation day detail discuss earlier error ever
        explain fail find get give go good happen hello help hey hi issue keep kind know last let
        like list look lot make many mention much need new next now ok okay one past please
        previous previously problem really recall remember remind request right said see service
        show similar since something span start still sure take talk tell thank thing think time
        today trace try use want way week well wrong yes yesterday"""
    )
)
_ABOUT_THE_PAST = re.compile(
    r"\b(?:before|again|earlier|previous(?:ly)?|remember|remind|recall|familiar|similar|ever|ago"
    r"|yesterday|(?:last|other) (?:time|day|week|month)|in the past"
    r"|(?:have|had|did) (?:we|i|you))\b",
    re.IGNORECASE,
)


def subject_of(text: str) -> list[str]:
    return [term for term in query_terms(text) if term not in FILLER]


def looks_back(text: str) -> bool:
    return bool(_ABOUT_THE_PAST.search(text))


def bears(hit: Scored, subject: Sequence[Term], looking_back: bool) -> bool:
    """The bar is lower for what someone chose to keep, and when the question is about the past."""
    if any(term.is_id for term in hit.matched):
        return True
    leniency = (hit.candidate.kind != "message") + looking_back
    covered = sum(term.weight for term in hit.matched) / sum(term.weight for term in subject)
    if len(hit.matched) == 1:
        return leniency > 0 and covered >= (0.6, 0.1)[leniency - 1]
    # A long question cannot be covered, but it may say most of what a short note says.
    restated = len(hit.matched) / max(1, len(hit.candidate.terms.split()))
    return covered >= (0.5, 0.2, 0.1)[leniency] or (leniency > 0 and restated >= 0.5)


def without_repeats(entries: Iterable[Entry]) -> list[Entry]:
    """Each text once, and no message from a conversation for which a finding already speaks."""
    kept: dict[str, Entry] = {}
    concluded = set()
    for entry in entries:
        if entry.kind == "finding":
            concluded.add(entry.conversation)
        if entry.kind != "message" or entry.conversation not in concluded:
            kept.setdefault(entry.text, entry)
    return list(kept.values())
