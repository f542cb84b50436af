"""Decides whether a hit is relevant enough to a question to come along unasked."""

import math
import re
from collections.abc import Iterable, Sequence

from midfold.memory.entry import Entry
from midfold.memory.lookup import Term
from midfold.memory.ranking import Scored
from midfold.text.terms import is_identifier, keywords, terms

# The share of a question's weight that an entry must hold, with one term and with several. It is
# less for what someone chose to keep, and when the question is about the past.
MIN_COVERED = {  # by (kept, looking back)
    (False, False): (math.inf, 0.5),
    (False, True): (0.35, 0.25),
    (True, False): (0.6, 0.2),
    (True, True): (0.15, 0.1),
}
CLOSE_TO_BEST = 0.75
SAME_SUBJECT = 0.6  # a cosine

# Any talk of traces has these words, so they say nothing of the subject.
GENERIC = frozenset(
    terms(
        """cause check conclude conversation day decide detail discuss error explain fail find good
        happen issue keep kind last list look lot make many much new next one past previous
        previously problem recall remember request right said see service similar since something
        span start still take talk thing think time today trace try use way week well wrong
        yesterday"""
    )
)
_ABOUT_THE_PAST = re.compile(
    r"\b(?:before|again|earlier|previous(?:ly)?|remember|remind|recall|familiar|similar|ever|ago"
    r"|yesterday|(?:last|other) (?:time|day|week|month)|in the past"
    r"|(?:have|had|did) (?:we|i|you))\b",
    re.IGNORECASE,
)


def subject_of(text: str) -> list[str]:
    return [term for term in keywords(text) if term not in GENERIC]


def looks_back(text: str) -> bool:
    return bool(_ABOUT_THE_PAST.search(text))


def is_relevant(hit: Scored, subject: Sequence[Term], looking_back: bool) -> bool:
    if hit.cosine >= SAME_SUBJECT or any(is_unique_id(term.text) for term in hit.matched):
        return True
    if not hit.matched:
        return False
    kept = hit.candidate.kind != "message"
    covered = sum(term.weight for term in hit.matched) / sum(term.weight for term in subject)
    by_one_term, by_several = MIN_COVERED[kept, looking_back]
    if len(hit.matched) == 1:
        return covered >= by_one_term
    # A long question cannot be covered, but it may say most of what a short note says.
    restates_it = kept and 2 * len(hit.matched) >= len(hit.candidate.terms.split())
    return covered >= by_several or restates_it


def is_unique_id(term: str) -> bool:
    """Unlike `gpt-4o` or `30000`, which have the look of an id but turn up anywhere."""
    is_round = term.isdigit() and term.endswith("00")
    return is_identifier(term) and sum(map(str.isdigit, term)) >= 3 and not is_round


def shortlist(hits: Sequence[Scored]) -> list[Scored]:
    """Notes and findings, then the messages that come close to the best hit of all."""
    bar = CLOSE_TO_BEST * max((hit.score for hit in hits), default=0.0)
    kept = [hit for hit in hits if hit.candidate.kind != "message"]
    return kept + [hit for hit in hits if hit.candidate.kind == "message" and hit.score >= bar]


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
