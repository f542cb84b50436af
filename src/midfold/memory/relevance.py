"""Decides whether a hit bears on a question enough to come along unasked."""

import math
import re
from collections.abc import Iterable, Sequence

from midfold.memory.entry import Entry
from midfold.memory.lookup import Term
from midfold.memory.ranking import Scored
from midfold.memory.words import query_terms, terms

# The share of a question's weight that an entry must hold, with one term and with several. It is
# less for what someone chose to keep, and when the question is about the past.
LEAST_COVERED = {  # by (kept, looking back)
    (False, False): (math.inf, 0.5),
    (False, True): (0.35, 0.25),
    (True, False): (0.6, 0.2),
    (True, True): (0.15, 0.1),
}
CLOSE_TO_BEST = 0.75
SAME_SUBJECT = 0.6  # a cosine

# Words of asking, and words that any talk of traces has. They say nothing of the subject.
FILLER = frozenset(
    terms(
        """ago already anything ask cause check conclude conversation day decide detail discuss
        earlier error ever explain fail find get give go good happen hello help hey hi issue keep
        kind know last let like list look lot make many mention much need new next now ok okay
        one past please previous previously problem really recall remember remind request right
        said see service show similar since something span start still sure take talk tell thank
        thing think time today trace try use want way week well wrong yes yesterday"""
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
    if hit.cosine >= SAME_SUBJECT or any(map(_names_one_thing, hit.matched)):
        return True
    if not hit.matched:
        return False
    kept = hit.candidate.kind != "message"
    covered = sum(term.weight for term in hit.matched) / sum(term.weight for term in subject)
    by_one_term, by_several = LEAST_COVERED[kept, looking_back]
    if len(hit.matched) == 1:
        return covered >= by_one_term
    # A long question cannot be covered, but it may say most of what a short note says.
    restates_it = kept and 2 * len(hit.matched) >= len(hit.candidate.terms.split())
    return covered >= by_several or restates_it


def _names_one_thing(term: Term) -> bool:
    """Unlike `gpt-4o` or `30000`, which have the look of an id but turn up anywhere."""
    digits = sum(map(str.isdigit, term.text))
    is_round = term.text.isdigit() and term.text.endswith("00")
    return term.is_id and digits >= 3 and not is_round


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
