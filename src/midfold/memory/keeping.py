"""Merging, superseding, restoring and erasing. Each is safe to repeat."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from midfold.errors import MidfoldError
from midfold.memory.entry import Entry, is_name
from midfold.memory.shelves import PAGE, Analysed, Shelves, analyse
from midfold.store.database import Transaction, placeholders


def keep(shelves: Shelves, entry: Entry, supersedes: str | None = None) -> str:
    def work(transaction: Transaction) -> None:
        if supersedes is not None and supersedes != entry.id:
            _supersede(shelves, transaction, supersedes, entry.id)
        stored = shelves.get(entry.id, transaction)
        merged = _merge(stored, entry) if stored else entry
        if merged != stored:
            shelves.delete(transaction, "id = ?", [entry.id])
            shelves.insert(transaction, [analyse(merged)])

    shelves.database.write(work)
    return entry.id


def restore(shelves: Shelves, entries: Iterator[Entry]) -> int:
    """What is already stored stays as it is, unless the other side has superseded it."""

    def work(page: dict[str, Analysed], transaction: Transaction) -> int:
        stored = shelves.select(f"id IN ({placeholders(page)})", list(page), transaction).values()
        known = {entry.id for entry in stored}
        shelves.insert(transaction, [item for id, item in page.items() if id not in known])
        for entry in stored:
            successor = page[entry.id].entry.superseded_by
            if successor and not entry.superseded_by and entry.date <= page[entry.id].entry.date:
                _supersede(shelves, transaction, entry.id, successor)
        return len(page) - len(known)

    added = 0
    while page := {entry.id: analyse(entry) for entry in islice(entries, PAGE)}:
        added += shelves.database.write(partial(work, page))
    return added


def erase_entry(shelves: Shelves, entry: Entry) -> int:
    def work(transaction: Transaction) -> int:
        if entry.kind == "message":  # Or the conversation's next `index` would bring it back.
            transaction.execute(
                "INSERT INTO memory_forgotten VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                [shelves.scope, entry.conversation, entry.id],
            )
        return shelves.delete(transaction, "id = ?", [entry.id])

    return shelves.database.write(work)


def erase_conversation(shelves: Shelves, name: str) -> int:
    def work(transaction: Transaction) -> int:
        transaction.execute(
            "DELETE FROM memory_forgotten WHERE scope = ? AND conversation = ?",
            [shelves.scope, name],
        )
        return shelves.delete(transaction, "conversation = ?", [name])

    return shelves.database.write(work)


def _merge(stored: Entry, again: Entry) -> Entry:
    """A duplicate adds its evidence. Said again, a superseded note holds once more."""
    if stored.superseded_by:
        return again
    return replace(
        stored,
        span_ids=tuple(dict.fromkeys(stored.span_ids + again.span_ids)),
        signatures=tuple(dict.fromkeys(stored.signatures + again.signatures)),
    )


def _supersede(shelves: Shelves, transaction: Transaction, old: str, new: str) -> None:
    if not is_name(old) or not transaction.execute(
        "UPDATE memory_entries SET superseded_by = ? "
        "WHERE scope = ? AND id = ? AND kind <> 'message' RETURNING key",
        [new, shelves.scope, old],
    ):
        raise MidfoldError(f"There is no note or finding {old!r} in the scope {shelves.scope!r}.")
