"""An index of one conversation's words.

It lives beside the log rather than in the database, so that it holds this conversation's
ancestors and nothing else, and ranks the same whichever database is behind it.
"""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from midfold.context.core.log import Log, LogEntry
from midfold.context.core.requests import Requests
from midfold.text.ranking import length_prior, rarity, relevance
from midfold.text.terms import all_terms

MAX_TERMS = 32
MAX_POSTINGS = 400  # of a common word, the newest are enough
MIN_PART = 4  # of an id
# A message's neighbours: the request and call that led to it, and the reply that it got.
BEHIND, AHEAD = 3, 1
SHORT_TEXT = 20  # terms. Within a conversation, a few words may well be the answer


class Index:
    def __init__(self) -> None:
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._priors: list[float] = []

    def __len__(self) -> int:
        return len(self._priors)

    def add(self, text: str) -> None:
        distinct, position = set(all_terms(text)), len(self._priors)
        for word in distinct:
            self._postings[word].append(position)
        self._priors.append(length_prior(len(distinct) + SHORT_TEXT) if distinct else 0)

    def truncate(self, length: int) -> None:
        if length < len(self._priors):
            del self._priors[length:]
            for positions in self._postings.values():
                while positions and positions[-1] >= length:
                    positions.pop()

    def holders(self, term: str) -> Sequence[int]:
        return self._postings.get(term, ())

    def frequency(self, term: str) -> int:
        return len(self._postings.get(term, ()))

    def rarity(self, term: str) -> float:
        return rarity(self.frequency(term), len(self))

    def nearby(self, terms: Iterable[str], position: int) -> set[str]:
        return {term for term in terms if self.is_near(term, position)}

    def is_near(self, term: str, position: int) -> bool:
        positions = self._postings.get(term, [])
        first = bisect_left(positions, position - BEHIND)
        return first < len(positions) and positions[first] <= position + AHEAD

    def completions(self, part: str) -> list[str]:
        """The words that hold `part`, which may be a piece of an id."""
        if len(part) < MIN_PART:
            return []
        found = [word for word in self._postings if part in word and word != part]
        return sorted(word for word in found if self._postings[word])[:MAX_TERMS]

    def best(self, terms: Iterable[str], among: Callable[[int], bool], limit: int) -> list[int]:
        """The messages with the most of the rarest terms; of equals, the short and the new."""
        weights = {term: self.rarity(term) for term in terms}
        holders = {term: self.holders(term)[-MAX_POSTINGS:] for term in weights}
        totals: defaultdict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            for position in holders[term]:
                totals[position] += weight
        priors = self._priors
        best = sorted(totals, key=lambda p: (totals[p] * priors[p], p), reverse=True)
        # An answer seldom repeats the words of its question, so neighbours are candidates too.
        seeds = {*islice(filter(among, best[: 20 * limit]), 2 * limit), *best[:limit]}
        reach = {near for seed in seeds for near in range(seed - AHEAD, seed + BEHIND + 1)}
        around = {near for each in reach for near in range(each - BEHIND, each + AHEAD + 1)}
        held: defaultdict[int, set[str]] = defaultdict(set)
        for term, positions in holders.items():
            for position in around.intersection(positions):
                held[position].add(term)

        def rank(position: int) -> tuple[float, int]:
            nearby = set().union(*(held[p] for p in range(position - BEHIND, position + AHEAD + 1)))
            return relevance(weights, held[position], nearby) * priors[position], position

        candidates = (p for p in reach if 0 <= p < len(self) and priors[p] and among(p))
        return heapq.nlargest(limit, candidates, rank)


class LogIndex(Index):
    def __init__(self, log: Log) -> None:
        super().__init__()
        self.log = log
        self.requests = Requests()
        self._digests: list[str] = []

    def updated(self) -> "LogIndex":
        """Indexing waits for the first search: most conversations never need one."""
        entries, digests = self.log.entries, self._digests
        del digests[len(entries) :]
        while digests and digests[-1] != entries[len(digests) - 1].digest:
            digests.pop()
        if len(digests) < len(self):
            self.truncate(len(digests))
            self.requests = Requests(entries[: len(digests)])
        for entry in entries[len(digests) :]:
            self.add(_searchable(entry))
            self.requests.add(entry)
            digests.append(entry.digest)
        return self


def _searchable(entry: LogEntry) -> str:
    """A result is also found by its call, which says what it is about."""
    calls = " ".join(f"{call.name} {call.arguments[:200]}" for call in entry.answers if call)
    return "" if entry.is_recall else f"{calls} {entry.text}"
