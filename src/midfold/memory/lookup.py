"""From a query to candidates: which terms count for how much, and which entries to score."""

import heapq
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from midfold.memory.shelves import Shelves, placeholders
from midfold.memory.words import is_identifier

MOST_TERMS = 48
# Keys read for one query on one shelf. It bounds the time, however large memory grows.
KEY_BUDGET = 40_000
MOST_KEYS_A_TERM = 8_000
ID_WEIGHT = 3.0
REACH = 4  # messages on either side that lend credit

_FRAGMENT = re.compile(r".*\d.*|[a-f]+")


@dataclass(frozen=True)
class Term:
    text: str
    weight: float
    share: float  # of the entries searched that hold it
    keys: list[int]  # of those entries: the newest only, unless `complete`
    complete: bool
    needle: str  # how it appears in a candidate's terms
    is_id: bool


class Candidate(NamedTuple):
    key: int
    kind: str
    source: str
    conversation: str | None
    position: int | None
    superseded_by: str | None
    asks: int
    terms: str


def look_up(shelves: Shelves, ranges: Sequence[range], words: Sequence[str]) -> list[Term]:
    """Find each word. Of a very long query, the two ends count."""
    if len(words) > MOST_TERMS:
        words = [*words[: MOST_TERMS // 2], *words[-MOST_TERMS // 2 :]]
    limit = min(MOST_KEYS_A_TERM, KEY_BUDGET // max(1, len(words)))
    return [_look_up(shelves, ranges, word, limit) for word in words]


def _look_up(shelves: Shelves, ranges: Sequence[range], word: str, limit: int) -> Term:
    needle = f" {word} "
    found = [shelves.index.with_terms([word], keys, limit) for keys in ranges]
    if not any(found) and len(word) >= 4 and _FRAGMENT.fullmatch(word):
        needle = word
        found = [shelves.index.with_fragment(word, keys, limit) for keys in ranges]
    total = max(1, sum(map(len, ranges)))
    # A term that fills its limit is taken to be as frequent in the older entries.
    holders = sum(
        len(some) if len(some) < limit else limit * len(keys) / (keys.stop - min(some))
        for some, keys in zip(found, ranges, strict=True)
    )
    rarity = 1 + math.log(1 + (total - holders + 0.5) / (holders + 0.5))
    is_id = is_identifier(word)
    return Term(
        text=word,
        weight=rarity * (ID_WEIGHT if is_id else 1),
        share=holders / total,
        keys=[key for some in found for key in some],
        complete=all(len(some) < limit for some in found),
        needle=needle,
        is_id=is_id,
    )


def promising(
    shelves: Shelves, ranges: Sequence[range], terms: Sequence[Term], count: int, hidden: set[int]
) -> list[int]:
    """The `count` keys on each shelf that hold the weightiest terms; the newer among equals."""
    totals: dict[int, float] = {}
    for term in terms:
        weight = term.weight
        for key in term.keys:
            totals[key] = totals.get(key, 0.0) + weight
    for key, weight in _older_matches(shelves, ranges, terms, count):
        totals[key] = max(totals.get(key, 0.0), weight)
    for key in hidden:
        totals.pop(key, None)
    return [
        key
        for keys in ranges
        for _, key in heapq.nlargest(
            count, [(total, key) for key, total in totals.items() if keys.start <= key < keys.stop]
        )
    ]


def _older_matches(
    shelves: Shelves, ranges: Sequence[range], terms: Sequence[Term], count: int
) -> list[tuple[int, float]]:
    """Entries that hold the rarest terms together, which are too old for a common term's keys."""
    present = [term for term in terms if term.keys and term.needle != term.text]
    rarest = sorted(present, key=lambda term: term.share)
    found: list[tuple[int, float]] = []
    for size in range(2, len(rarest) + 1):
        if all(term.complete for term in rarest[:size]):
            continue
        words = [term.text for term in rarest[:size]]
        weight = sum(term.weight for term in rarest[:size])
        keys = [key for keys in ranges for key in shelves.index.with_terms(words, keys, count)]
        if not keys:
            break
        found += [(key, weight) for key in keys]
    return found


def with_neighbours(shelves: Shelves, keys: Sequence[int]) -> list[Candidate]:
    """These entries, and the messages within reach of them."""
    columns = ", ".join(f"near.{name}" for name in Candidate._fields)
    found: dict[int, Candidate] = {}
    for start in range(0, len(keys), 500):
        page = keys[start : start + 500]
        rows = shelves.database.read(
            f"""SELECT {columns} FROM memory_entries near WHERE near.key IN (
                SELECT other.key FROM memory_entries seed CROSS JOIN memory_entries other
                WHERE seed.key IN ({placeholders(page)}) AND other.scope = seed.scope
                  AND other.conversation = seed.conversation
                  AND other.position BETWEEN seed.position - {REACH} AND seed.position + {REACH}
                UNION SELECT key FROM memory_entries WHERE key IN ({placeholders(page)}))""",
            [*page, *page],
        )
        found |= {row[0]: Candidate(*row) for row in rows}
    return list(found.values())
