"""Search from end to end: look the terms up, score the likeliest entries, fetch the best."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from midfold.context.names import is_name
from midfold.distribution import install_command
from midfold.errors import MidfoldError
from midfold.memory import lookup, relevance
from midfold.memory.entry import Entry, Hit
from midfold.memory.ranking import Scored, rank
from midfold.memory.repository import MemoryRepository, Partition
from midfold.text.terms import query_terms

if TYPE_CHECKING:
    from midfold.memory.embeddings import VectorIndex

SEEDS = 30  # entries of each partition that are scored with their neighbours, at the least


class Searcher:
    def __init__(self, repository: MemoryRepository, embeddings: bool) -> None:
        self._repository = repository
        self._vectors = _open_vectors(repository) if embeddings else None

    def search(self, query: str, limit: int, exclude: str | None) -> list[Hit]:
        ranges = list(self._repository.ranges().values())
        terms = lookup.look_up(self._repository, ranges, query_terms(query))
        return self._hits(self._rank(query, terms, ranges, limit, exclude)[:limit])

    def relevant(self, text: str, limit: int, exclude: str | None) -> list[Entry]:
        """Notes and findings first, then what was said."""
        ranges = self._ranges("dialogue", "notes")
        subject = lookup.look_up(self._repository, ranges, relevance.subject_of(text))
        looking_back = relevance.looks_back(text)
        relevant = [
            hit
            for hit in self._rank(text, subject, ranges, limit, exclude)
            if hit.candidate.source != "tool" and relevance.is_relevant(hit, subject, looking_back)
        ]
        entries = map(self._answered, self._hits(relevance.shortlist(relevant)[: 4 * limit]))
        return relevance.without_repeats(each for each in entries if not each.private)[:limit]

    def _ranges(self, *partitions: Partition) -> list[range]:
        return [keys for name, keys in self._repository.ranges().items() if name in partitions]

    def _rank(
        self,
        query: str,
        terms: Sequence[lookup.Term],
        ranges: Sequence[range],
        limit: int,
        exclude: str | None,
    ) -> list[Scored]:
        repository, count = self._repository, max(SEEDS, 2 * limit)
        hidden = repository.keys_from(exclude) if exclude and is_name(exclude) else set()
        seeds = [
            key
            for keys in ranges
            for key in lookup.best_keys(repository, keys, terms, count, hidden)
        ]
        cosines = {}
        if self._vectors and not all(term.is_id for term in terms):  # An id means nothing.
            tools = [keys.start for keys in self._ranges("tool")]
            embedded = [keys for keys in ranges if keys.start not in tools]
            cosines = self._vectors.nearest(query, embedded, 2 * count)
        candidates = lookup.with_neighbours(repository, [*seeds, *cosines])
        return rank([each for each in candidates if each.key not in hidden], terms, cosines)

    def _hits(self, ranked: Sequence[Scored]) -> list[Hit]:
        entries = self._repository.at([hit.candidate.key for hit in ranked])
        return [
            Hit(**vars(entries[hit.candidate.key]), score=hit.score)
            for hit in ranked
            if hit.candidate.key in entries  # It may have been forgotten a moment ago.
        ]

    def _answered(self, entry: Entry) -> Entry:
        """A past question is worth little without the answer that it got."""
        if entry.kind != "message" or entry.source != "user":
            return entry
        following = self._repository.select(
            "conversation = ? AND segment = ? AND position > ? AND source <> 'tool' "
            "ORDER BY position LIMIT 1",
            [entry.conversation, entry.segment, entry.position],
        )
        reply = next(iter(following.values()), entry)
        return replace(reply, question=entry.text) if reply.source == "assistant" else entry


def _open_vectors(repository: MemoryRepository) -> "VectorIndex":
    try:
        from midfold.memory.embeddings import VectorIndex
    except ImportError as error:
        raise MidfoldError(
            f"Search by meaning needs the embeddings extra: {install_command('embeddings')}."
        ) from error
    return VectorIndex(repository)
