"""Saving notes and findings, and restoring an export. Each is safe to repeat."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from midfold.context.names import is_name
from midfold.errors import MidfoldError
from midfold.memory.entry import Entry
from midfold.memory.repository import PAGE, Analysed, MemoryRepository, analyse
from midfold.store.database import Transaction, placeholders


def save(repository: MemoryRepository, entry: Entry, supersedes: str | None = None) -> str:
    def work(transaction: Transaction) -> None:
        if supersedes is not None and supersedes != entry.id:
            _supersede(repository, transaction, supersedes, entry.id)
        stored = repository.get(entry.id, transaction)
        merged = _merge(stored, entry) if stored else entry
        if merged != stored:
            repository.update(transaction, merged)

    repository.database.write(work)
    return entry.id


def restore(repository: MemoryRepository, entries: Iterator[Entry]) -> int:
    """What is already stored stays as it is, unless the other side has superseded it."""

    def work(page: dict[str, Analysed], transaction: Transaction) -> int:
        stored = repository.select(
            f"id IN ({placeholders(page)})", list(page), transaction
        ).values()
        known = {entry.id for entry in stored}
        repository.insert(transaction, [item for id, item in page.items() if id not in known])
        for entry in stored:
            if (merged := _with_conversations(entry, page[entry.id].entry)) != entry:
                repository.update(transaction, merged)
            successor = page[entry.id].entry.superseded_by
            if successor and not entry.superseded_by and entry.date <= page[entry.id].entry.date:
                _supersede(repository, transaction, entry.id, successor)
        return len(page) - len(known)

    added = 0
    while page := {entry.id: analyse(entry) for entry in islice(entries, PAGE)}:
        added += repository.database.write(partial(work, page))
    return added


def _merge(stored: Entry, again: Entry) -> Entry:
    """A duplicate adds its evidence. Said again, a superseded note holds once more."""
    if stored.superseded_by:
        return _with_conversations(again, stored)
    return replace(
        _with_conversations(stored, again),
        span_ids=tuple(dict.fromkeys(stored.span_ids + again.span_ids)),
        signatures=tuple(dict.fromkeys(stored.signatures + again.signatures)),
    )


def _with_conversations(entry: Entry, duplicate: Entry) -> Entry:
    made_in = tuple(dict.fromkeys(entry.conversations + duplicate.conversations))
    return replace(entry, also_made_in=made_in[1:])


def _supersede(repository: MemoryRepository, transaction: Transaction, old: str, new: str) -> None:
    if not is_name(old) or not transaction.execute(
        "UPDATE memory_entries SET superseded_by = ? "
        "WHERE scope = ? AND id = ? AND kind <> 'message' RETURNING key",
        [new, repository.scope, old],
    ):
        raise MidfoldError(
            f"There is no note or finding {old!r} in the scope {repository.scope!r}."
        )
