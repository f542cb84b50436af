"""Scores a text by the rare terms of a query that it holds, with credit for terms said close by.

The constants were tuned with `benchmarks/memory_recall.py`, on its first three conversations.
"""

import math
from collections.abc import Mapping, Set
from typing import TypeVar

NEARBY_CREDIT = 0.45  # for a term that a message lacks, but one close by holds
ANSWER_CREDIT = 0.9  # for a term of the question just before it, which an answer seldom repeats

T = TypeVar("T")


def rarity(holders: float, total: int) -> float:
    """The weight of a term that `holders` of `total` texts hold: BM25's, plus one."""
    return 1 + math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def relevance(
    weights: Mapping[T, float], own: Set[T], nearby: Set[T], asked: Set[T] = frozenset()
) -> float:
    """Each term counts once: in the text itself, in the question that it answers, or close by."""
    credits = (
        dict.fromkeys(nearby, NEARBY_CREDIT)
        | dict.fromkeys(asked, ANSWER_CREDIT)
        | dict.fromkeys(own, 1.0)
    )
    # An exact sum, so that a set's order breaks no tie.
    return math.fsum([weights[term] * credit for term, credit in credits.items()])


def length_prior(terms: int) -> float:
    """A few words seldom answer anything, and a very long text holds most terms by chance."""
    return terms / (terms + 3) / (1 + terms / 400)
