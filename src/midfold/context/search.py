"""An index of one conversation's words.

It lives beside the log rather than in the database, so that it holds this conversation's
ancestors and nothing else, and ranks the same whichever database is behind it.
"""

import heapq
import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

MOST_TERMS = 32
MOST_POSTINGS = 400  # of a common word, the newest are enough
SHORTEST_PART = 4  # of an id
# A message's neighbours: the request and call that led to it, and the reply that it got.
BEHIND, AHEAD = 3, 1
NEIGHBOUR_CREDIT = 0.4

_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W_\u3040-\u9fff\uac00-\ud7af]+")
_CAMEL = re.compile(r"(?<=[a-z]{3})(?=[A-Z][a-z])|\\[nt]")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ations?|ings?|ures?|ies|ied|ed|es|est|(?<![su])s|ly|e|y)$")
_FILLER = """
    a about again ago all also am an and any are as at back be been before but by can could d did do
    does earlier else for from get give go had has have he hello her here hi him his how i if in
    into is it its just know let like ll m me mention mentioned more my need no not now of ok okay
    on only or our please re remind s said say she should show so some sure t tell than thank thanks
    that the their them then there these they this those to told up us ve very want was we were what
    when where which who whom why will with would yes you your
"""


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    word = word.lower()
    return _SUFFIX.sub("", word) if word.isalpha() else word


def words(text: str) -> list[str]:
    return list(map(_stem, _WORD.findall(_CAMEL.sub(" ", text))))


FILLER = frozenset(words(_FILLER))


def is_filler(word: str) -> bool:
    return _stem(word) in FILLER


def is_id(word: str) -> bool:
    return len(word) >= SHORTEST_PART and any(map(str.isdigit, word))


def query_terms(text: str) -> list[str]:
    """The words of a query that carry meaning. A capital letter on its own is a label."""
    labels = {letter.lower() for letter in re.findall(r"(?<=\w )[A-HJ-Z]\b", text)}
    return [word for word in dict.fromkeys(words(text)) if word not in FILLER or word in labels]


class Index:
    def __init__(self) -> None:
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._sizes: list[int] = []

    def __len__(self) -> int:
        return len(self._sizes)

    def add(self, text: str) -> None:
        distinct, position = set(words(text)), len(self._sizes)
        for word in distinct:
            self._postings[word].append(position)
        self._sizes.append(len(distinct))

    def truncate(self, length: int) -> None:
        if length < len(self._sizes):
            del self._sizes[length:]
            for positions in self._postings.values():
                while positions and positions[-1] >= length:
                    positions.pop()

    def holders(self, term: str) -> Sequence[int]:
        return self._postings.get(term, ())

    def frequency(self, term: str) -> int:
        return len(self._postings.get(term, ()))

    def rarity(self, term: str) -> float:
        return math.log(1 + (len(self) + 1) / (self.frequency(term) + 0.5))

    def is_near(self, term: str, position: int) -> bool:
        positions = self._postings.get(term, [])
        first = bisect_left(positions, position - BEHIND)
        return first < len(positions) and positions[first] <= position + AHEAD

    def completions(self, part: str) -> list[str]:
        """The words that hold `part`, which may be a piece of an id."""
        if len(part) < SHORTEST_PART:
            return []
        found = [word for word in self._postings if part in word and word != part]
        return sorted(word for word in found if self._postings[word])[:MOST_TERMS]

    def best(self, terms: Iterable[str], among: Callable[[int], bool], limit: int) -> list[int]:
        """The messages with the most of the rarest terms; of equals, the short and the new."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term in terms:
            rarity = self.rarity(term)
            for position in self._postings.get(term, [])[-MOST_POSTINGS:]:
                scores[position] += rarity
        own = {p: score / math.log(50 + self._sizes[p]) for p, score in scores.items()}
        ranked = dict(own)
        for position in heapq.nlargest(8 * limit, own, key=lambda p: (own[p], p)):
            # An answer seldom repeats the words of its question, so it shares in their score.
            for near in range(max(0, position - AHEAD), min(len(self), position + BEHIND + 1)):
                if near != position and self._sizes[near]:
                    shared = own.get(near, 0) + NEIGHBOUR_CREDIT * own[position]
                    ranked[near] = max(ranked.get(near, 0), shared)
        return heapq.nlargest(limit, filter(among, ranked), key=lambda p: (ranked[p], p))
