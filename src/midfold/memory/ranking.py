"""Orders memory's candidates: their terms' relevance, their meaning and their kind.

The constants were tuned with `benchmarks/memory_recall.py`, on its first three conversations.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from midfold.memory.lookup import REACH, Candidate, Term
from midfold.text.ranking import ANSWER_CREDIT, length_prior, relevance

NOTE_BOOST = 1.25  # someone chose to keep a note or a finding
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
    threads: dict[object, Thread] = {(each.conversation, each.segment): {} for each in candidates}
    for each in candidates:
        if each.position is not None:
            threads[each.conversation, each.segment][each.position] = each
    weights = {term: term.weight for term in terms}
    lexical = {
        each.key: _lexical(each, threads[each.conversation, each.segment], held, weights)
        for each in candidates
        if held[each.key]
    }
    best = max(lexical.values(), default=1.0)
    nearness = _nearness(cosines)
    scored = []
    for each in candidates:
        meaning = (
            _meaning(each, threads[each.conversation, each.segment], nearness) if nearness else 0.0
        )
        score = lexical.get(each.key, 0.0) / best + MEANING_WEIGHT * meaning
        if score > 0 and not each.superseded_by:
            own = held[each.key]
            score = score * _prior(each) + ID_BONUS * sum(term.is_id for term in own)
            scored.append(Scored(score, each, own, cosines.get(each.key, 0.0)))
    return sorted(scored, key=lambda hit: (hit.score, hit.candidate.key), reverse=True)


def _lexical(
    entry: Candidate, thread: Thread, held: Mapping[int, Held], weights: Mapping[Term, float]
) -> float:
    own = held[entry.key]
    if entry.position is None:
        return relevance(weights, own, own)
    question = _question_before(entry, thread)
    reach = range(entry.position - REACH, entry.position + REACH + 1)
    nearby = own.union(*[held[thread[at].key] for at in reach if at in thread])
    return relevance(weights, own, nearby, held[question.key] if question else own)


def _meaning(entry: Candidate, thread: Thread, nearness: Mapping[int, float]) -> float:
    question = _question_before(entry, thread)
    lent = ANSWER_CREDIT * nearness.get(question.key, 0.0) if question else 0.0
    return max(nearness.get(entry.key, 0.0), lent)


def _question_before(entry: Candidate, thread: Thread) -> Candidate | None:
    previous = thread.get(entry.position - 1) if entry.position else None
    return previous if previous and previous.asks else None


def _nearness(cosines: Mapping[int, float]) -> dict[int, float]:
    """From 1 for the nearest down to 0 for the farthest, or for what is unrelated."""
    values = cosines.values()
    floor = max(UNRELATED, min(values)) if len(values) > FEW else UNRELATED
    spread = max(values, default=0.0) - floor
    return {key: (value - floor) / spread for key, value in cosines.items() if value > floor}


def _prior(candidate: Candidate) -> float:
    size = candidate.terms.count(" ")
    if candidate.kind != "message":
        return NOTE_BOOST / (1 + size / 2_000)
    return length_prior(size)
