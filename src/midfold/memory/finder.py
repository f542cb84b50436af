"""Search from end to end: look the terms up, score the likeliest entries, fetch the best."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from midfold.errors import MidfoldError
from midfold.memory import lookup, relevance
from midfold.memory.entry import Entry, Hit, is_name
from midfold.memory.ranking import Scored, rank
from midfold.memory.shelves import Shelves
from midfold.memory.words import query_terms

if TYPE_CHECKING:
    from midfold.memory.embeddings import Meanings

SEEDS = 30  # entries of each shelf that are scored with their neighbours, at the least


class Finder:
    def __init__(self, shelves: Shelves, embeddings: bool) -> None:
        self._shelves = shelves
        self._meanings = _open_meanings(shelves) if embeddings else None

    def search(self, query: str, limit: int, exclude: str | None) -> list[Hit]:
        ranges = list(self._shelves.ranges().values())
        terms = lookup.look_up(self._shelves, ranges, query_terms(query))
        return self._hits(self._rank(query, terms, ranges, limit, exclude)[:limit])

    def bearing_on(self, text: str, limit: int, exclude: str | None) -> list[Entry]:
        """Notes and findings first, then what was said."""
        ranges = self._spoken_ranges()
        subject = lookup.look_up(self._shelves, ranges, relevance.subject_of(text))
        looking_back = relevance.looks_back(text)
        bearing = [
            hit
            for hit in self._rank(text, subject, ranges, limit, exclude)
            if hit.candidate.source != "tool" and relevance.bears(hit, subject, looking_back)
        ]
        entries = map(self._answered, self._hits(relevance.shortlist(bearing)[: 4 * limit]))
        return relevance.without_repeats(entries)[:limit]

    def _spoken_ranges(self) -> list[range]:
        return [keys for shelf, keys in self._shelves.ranges().items() if shelf != "tool"]

    def _rank(
        self,
        query: str,
        terms: Sequence[lookup.Term],
        ranges: Sequence[range],
        limit: int,
        exclude: str | None,
    ) -> list[Scored]:
        shelves, count = self._shelves, max(SEEDS, 2 * limit)
        hidden = shelves.keys_from(exclude) if exclude and is_name(exclude) else set()
        seeds = [
            key for keys in ranges for key in lookup.promising(shelves, keys, terms, count, hidden)
        ]
        cosines = {}
        if self._meanings and not all(term.is_id for term in terms):  # An id means nothing.
            cosines = self._meanings.nearest(query, self._spoken_ranges(), 2 * count)
        candidates = lookup.with_neighbours(shelves, [*seeds, *cosines])
        return rank([each for each in candidates if each.key not in hidden], terms, cosines)

    def _hits(self, ranked: Sequence[Scored]) -> list[Hit]:
        entries = self._shelves.at([hit.candidate.key for hit in ranked])
        return [
            Hit(**vars(entries[hit.candidate.key]), score=hit.score)
            for hit in ranked
            if hit.candidate.key in entries  # It may have been forgotten a moment ago.
        ]

    def _answered(self, entry: Entry) -> Entry:
        """A past question is worth little without the answer that it got."""
        if entry.kind != "message" or entry.source != "user":
            return entry
        following = self._shelves.select(
            "conversation = ? AND position > ? AND source <> 'tool' ORDER BY position LIMIT 1",
            [entry.conversation, entry.position],
        )
        reply = next(iter(following.values()), entry)
        return replace(reply, question=entry.text) if reply.source == "assistant" else entry


def _open_meanings(shelves: Shelves) -> "Meanings":
    try:
        from midfold.memory.embeddings import Meanings
    except ImportError as error:
        raise MidfoldError(
            "Search by meaning needs the embeddings extra: pip install 'midfold[embeddings]'."
        ) from error
    return Meanings(shelves)
