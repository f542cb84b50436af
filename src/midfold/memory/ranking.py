"""Scores candidates by the rare terms that they hold, with credit for terms said close by.

The constants were tuned with `benchmarks/memory_recall.py`, on its first three conversations.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from midfold.memory.lookup import REACH, Candidate, Term

NEARBY_CREDIT = 0.45  # for a term that a message lacks, but one within reach holds
ANSWER_CREDIT = 0.9  # for a term of the question just before it, which an answer seldom repeats
KEPT_BOOST = 1.25  # someone chose to keep a note or a finding
ID_BONUS = 2.0  # more than words can score, so that whatever holds an id comes first
MEANING_WEIGHT = 0.6  # of the nearest embedding, against the best lexical score
FEW = 40  # so few that even the farthest may be near
UNRELATED = 0.2  # the cosine that texts on different subjects stay under

Held = frozenset[Term]
Thread = dict[int, Candidate]  # by position


class Scored(NamedTuple):
    score: float
    candidate: Candidate
    matched: Held
    cosine: float  # 0 without embeddings


def rank(
    candidates: Sequence[Candidate], terms: Sequence[Term], cosines: Mapping[int, float]
) -> list[Scored]:
    """Best first, then newest. With no term of its own and no nearness, an entry is no hit."""
    held = {
        each.key: frozenset([term for term in terms if term.needle in each.terms])
        for each in candidates
    }
    threads: dict[str | None, Thread] = {each.conversation: {} for each in candidates}
    for each in candidates:
        if each.position is not None:
            threads[each.conversation][each.position] = each
    lexical = {
        each.key: _weight(held[each.key]) + _credit(each, threads[each.conversation], held)
        for each in candidates
        if held[each.key]
    }
    best = max(lexical.values(), default=1.0)
    nearness = _nearness(cosines)
    scored = []
    for each in candidates:
        meaning = _meaning(each, threads[each.conversation], nearness) if nearness else 0.0
        score = lexical.get(each.key, 0.0) / best + MEANING_WEIGHT * meaning
        if score > 0 and not each.superseded_by:
            own = held[each.key]
            score = score * _prior(each) + ID_BONUS * sum(term.is_id for term in own)
            scored.append(Scored(score, each, own, cosines.get(each.key, 0.0)))
    return sorted(scored, key=lambda hit: (hit.score, hit.candidate.key), reverse=True)


def _credit(message: Candidate, thread: Thread, held: Mapping[int, Held]) -> float:
    if message.position is None:
        return 0.0
    own = held[message.key]
    question = _question_before(message, thread)
    asked = held[question.key] if question else own
    reach = range(message.position - REACH, message.position + REACH + 1)
    nearby = own.union(*[held[thread[at].key] for at in reach if at in thread])
    return ANSWER_CREDIT * _weight(asked - own) + NEARBY_CREDIT * _weight(nearby - asked - own)


def _meaning(entry: Candidate, thread: Thread, nearness: Mapping[int, float]) -> float:
    question = _question_before(entry, thread)
    lent = ANSWER_CREDIT * nearness.get(question.key, 0.0) if question else 0.0
    return max(nearness.get(entry.key, 0.0), lent)


def _question_before(entry: Candidate, thread: Thread) -> Candidate | None:
    previous = thread.get(entry.position - 1) if entry.position else None
    return previous if previous and previous.asks else None


def _weight(terms: Held) -> float:
    return math.fsum([term.weight for term in terms])  # exact, so a set's order breaks no tie


def _nearness(cosines: Mapping[int, float]) -> dict[int, float]:
    """From 1 for the nearest down to 0 for the farthest, or for what is unrelated."""
    values = cosines.values()
    floor = max(UNRELATED, min(values)) if len(values) > FEW else UNRELATED
    spread = max(values, default=0.0) - floor
    return {key: (value - floor) / spread for key, value in cosines.items() if value > floor}


def _prior(candidate: Candidate) -> float:
    """A few words seldom answer anything, and a very long text holds most terms by chance."""
    size = candidate.terms.count(" ")
    if candidate.kind != "message":
        return KEPT_BOOST / (1 + size / 2_000)
    return size / (size + 3) / (1 + size / 400)
