"""From a query to candidates: which terms count for how much, and which entries to score."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from midfold.memory.repository import MemoryRepository
from midfold.sequences import batched
from midfold.store.database import placeholders
from midfold.text.ranking import rarity
from midfold.text.terms import is_identifier

MAX_TERMS = 48
# Keys read for one query on one partition. It bounds the time, however large memory grows.
KEY_BUDGET = 8_000
MAX_KEYS_PER_TERM = 3_000
MAX_TOGETHER = 5
ID_WEIGHT = 3.0
REACH = 4  # messages on either side that lend credit

_FRAGMENT = re.compile(r".*\d.*|[a-f]+")


@dataclass(frozen=True, eq=False)
class Term:
    text: str
    weight: float
    keys: dict[range, list[int]]  # of the entries that hold it, by partition, the newest first
    truncated: list[range]  # the partitions that have more
    needle: str  # how it appears in a candidate's terms
    is_id: bool


class Candidate(NamedTuple):
    key: int
    kind: str
    source: str
    conversation: str | None
    segment: int
    position: int | None
    superseded_by: str | None
    asks: int
    terms: str


def look_up(
    repository: MemoryRepository, ranges: Sequence[range], words: Sequence[str]
) -> list[Term]:
    """Find each word. Of a very long query, the two ends count."""
    if len(words) > MAX_TERMS:
        words = [*words[: MAX_TERMS // 2], *words[-MAX_TERMS // 2 :]]
    limit = min(MAX_KEYS_PER_TERM, KEY_BUDGET // max(1, len(words)))
    return [_look_up(repository, ranges, word, limit) for word in words]


def _look_up(repository: MemoryRepository, ranges: Sequence[range], word: str, limit: int) -> Term:
    needle = f" {word} "
    found = {keys: repository.index.with_terms([word], keys, limit) for keys in ranges}
    if not any(found.values()) and len(word) >= 4 and _FRAGMENT.fullmatch(word):
        needle = word
        found = {keys: repository.index.with_fragment(word, keys, limit) for keys in ranges}
    total = max(1, sum(map(len, ranges)))
    # A term that fills its limit is taken to be as frequent in the older entries.
    holders = sum(
        len(some) if len(some) < limit else limit * len(keys) / (keys.stop - some[-1])
        for keys, some in found.items()
    )
    is_id = is_identifier(word)
    return Term(
        text=word,
        weight=rarity(holders, total) * (ID_WEIGHT if is_id else 1),
        keys=found,
        truncated=[keys for keys, some in found.items() if len(some) == limit],
        needle=needle,
        is_id=is_id,
    )


def best_keys(
    repository: MemoryRepository, keys: range, terms: Sequence[Term], count: int, hidden: set[int]
) -> list[int]:
    """The `count` keys of one partition that hold the weightiest terms; the newer among equals."""
    totals: dict[int, float] = {}
    for term in terms:
        weight = term.weight
        for key in term.keys[keys]:
            totals[key] = totals.get(key, 0.0) + weight
    for key, weight in _older_matches(repository, keys, terms, count):
        totals[key] = max(totals.get(key, 0.0), weight)
    for key in hidden:
        totals.pop(key, None)
    return sorted(totals, key=totals.__getitem__, reverse=True)[:count]


def _older_matches(
    repository: MemoryRepository, keys: range, terms: Sequence[Term], count: int
) -> Iterator[tuple[int, float]]:
    """Entries that hold the rarest terms together, but are too old to be among a term's keys."""
    whole = [term for term in terms if term.keys[keys] and term.needle != term.text]
    rarest = sorted(whole, key=lambda term: term.weight, reverse=True)[:MAX_TOGETHER]
    for size in range(2, len(rarest) + 1):
        together = rarest[:size]
        if truncated := [term.keys[keys][-1] for term in together if keys in term.truncated]:
            older = range(keys.start, max(truncated))
            found = repository.index.with_terms([term.text for term in together], older, count)
            if not found:
                return
            weight = sum(term.weight for term in together)
            yield from ((key, weight) for key in found)


def with_neighbours(repository: MemoryRepository, keys: Sequence[int]) -> list[Candidate]:
    """These entries, and the messages within reach of them."""
    columns = ", ".join(f"near.{name}" for name in Candidate._fields)
    found: dict[int, Candidate] = {}
    for page in batched(keys, 500):
        rows = repository.database.read(
            f"""SELECT {columns} FROM memory_entries near WHERE near.key IN (
                SELECT other.key FROM memory_entries seed CROSS JOIN memory_entries other
                WHERE seed.key IN ({placeholders(page)}) AND other.scope = seed.scope
                  AND other.conversation = seed.conversation AND other.segment = seed.segment
                  AND other.position BETWEEN seed.position - {REACH} AND seed.position + {REACH}
                UNION SELECT key FROM memory_entries WHERE key IN ({placeholders(page)}))""",
            [*page, *page],
        )
        found |= {row[0]: Candidate(*row) for row in rows}
    return list(found.values())
