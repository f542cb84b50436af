"""Scores candidates by the rare terms that they hold, with credit for terms said close by.

The constants were tuned with `benchmarks/memory_recall.py`, on its first three conversations.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from midfold.memory.lookup import Candidate, Term

# What a term is worth to a message, by how many messages later (or earlier) than the term it comes.
CREDIT = {-4: 0.4, -3: 0.4, -2: 0.4, -1: 0.4, 1: 0.4, 2: 0.5, 3: 0.4, 4: 0.4}
ANSWER_CREDIT = 0.9  # to the message after a question, which seldom repeats the question's words
KEPT_BOOST = 1.25  # someone chose to keep a note or a finding
ID_BONUS = 2.0  # more than words can score, so that whatever holds an id comes first
MEANING_WEIGHT = 0.6  # of the nearest embedding, against the best lexical score


@dataclass(frozen=True)
class Scored:
    candidate: Candidate
    score: float
    matched: list[Term]


def rank(
    candidates: Sequence[Candidate], terms: Sequence[Term], nearness: Mapping[int, float]
) -> list[Scored]:
    """Best first. A message with no term of its own, and no nearness in meaning, is no hit."""
    matched = {
        each.key: [t for t in terms if t.keys and t.needle in each.terms] for each in candidates
    }
    credit = _credit_from_neighbours(candidates, matched)
    lexical = {}
    for each in candidates:
        if own := matched[each.key]:
            worth = credit.get((each.conversation, each.position), {})
            lexical[each.key] = sum((worth | {term.text: term.weight for term in own}).values())
    best = max(lexical.values(), default=1.0)
    scored = []
    for each in candidates:
        score = lexical.get(each.key, 0.0) / best + MEANING_WEIGHT * nearness.get(each.key, 0.0)
        if score > 0 and not each.superseded_by:
            ids = sum(term.is_id for term in matched[each.key])
            scored.append(Scored(each, score * _prior(each) + ID_BONUS * ids, matched[each.key]))
    return sorted(scored, key=lambda hit: (hit.score, hit.candidate.key), reverse=True)


def _credit_from_neighbours(
    candidates: Sequence[Candidate], matched: Mapping[int, list[Term]]
) -> dict[tuple[str | None, int | None], dict[str, float]]:
    credit: dict[tuple[str | None, int | None], dict[str, float]] = {}
    for each in candidates:
        if each.position is None or not matched[each.key]:
            continue
        for distance, share in CREDIT.items():
            lent = ANSWER_CREDIT if distance == 1 and each.asks else share
            worth = credit.setdefault((each.conversation, each.position + distance), {})
            for term in matched[each.key]:
                if worth.get(term.text, 0.0) < lent * term.weight:
                    worth[term.text] = lent * term.weight
    return credit


def _prior(candidate: Candidate) -> float:
    """A few words seldom answer anything, and a very long text holds most terms by chance."""
    size = candidate.terms.count(" ")
    if candidate.kind != "message":
        return KEPT_BOOST / (1 + size / 2_000)
    return size / (size + 3) / (1 + size / 400)
