"""Memory's tables, for one scope.

A scope has partitions, each a range of keys that grow with time and are never reused. A search of
a range cannot cross a scope, and a few notes cannot be crowded out by a mass of tool output.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from midfold.memory.entry import Entry, digest
from midfold.sequences import batched
from midfold.store.database import (
    Database,
    Document,
    Migration,
    Row,
    TextIndex,
    Transaction,
    placeholders,
)
from midfold.text.terms import is_identifier, terms

Partition = Literal["tool", "private", "dialogue", "notes"]  # Findings go with the notes.
KEYS_PER_PARTITION = 2**36
PAGE = 1_000
ANY_CONVERSATION = ""

VERSION_1 = [
    """CREATE TABLE memory_shelves (
        scope TEXT NOT NULL, shelf TEXT NOT NULL, first_key BIGINT NOT NULL UNIQUE,
        next_key BIGINT NOT NULL, PRIMARY KEY (scope, shelf))""",
    """CREATE TABLE memory_entries (
        key BIGINT PRIMARY KEY, scope TEXT NOT NULL, id TEXT NOT NULL, kind TEXT NOT NULL,
        source TEXT NOT NULL, date TEXT NOT NULL, conversation TEXT, position BIGINT,
        superseded_by TEXT, asks BIGINT NOT NULL, terms TEXT NOT NULL, ids TEXT NOT NULL,
        details TEXT, text BYTEA NOT NULL, UNIQUE (scope, id))""",
    "CREATE INDEX memory_by_conversation ON memory_entries (scope, conversation, position)",
    """CREATE TABLE memory_forgotten (
        scope TEXT NOT NULL, conversation TEXT NOT NULL, id TEXT NOT NULL,
        PRIMARY KEY (scope, conversation, id))""",
    "CREATE TABLE memory_vectors (key BIGINT PRIMARY KEY, vector BYTEA NOT NULL)",
]
VERSION_2 = [
    "ALTER TABLE memory_shelves RENAME TO memory_partitions",
    "ALTER TABLE memory_partitions RENAME COLUMN shelf TO name",
    "UPDATE memory_partitions SET name = 'dialogue' WHERE name = 'said'",
    "UPDATE memory_partitions SET name = 'notes' WHERE name = 'kept'",
    "ALTER TABLE memory_entries ADD COLUMN segment BIGINT NOT NULL DEFAULT 0",
    "ALTER TABLE memory_entries ADD COLUMN fingerprint TEXT NOT NULL DEFAULT ''",
    "DROP INDEX memory_by_conversation",
    "CREATE INDEX memory_by_conversation "
    "ON memory_entries (scope, conversation, segment, position, fingerprint)",
    "CREATE TABLE memory_logs (path BYTEA PRIMARY KEY)",
]
VERSION_3 = ["CREATE TABLE memory_identities (id TEXT PRIMARY KEY)"]
_COLUMNS = ("kind", "source", "conversation", "segment", "position", "superseded_by")
_DETAILS = ("question", "span_ids", "signatures", "private", "also_made_in")  # as one JSON list
_ENTRY = ", ".join(["key", "date", "text", "details", *_COLUMNS])
_ROW = f"{_ENTRY}, scope, id, fingerprint, asks, terms, ids"


@dataclass(frozen=True)
class Analysed:
    """An entry with its terms, which are worked out before the write lock is taken."""

    entry: Entry
    terms: str
    ids: str


def analyse(entry: Entry) -> Analysed:
    text = "\n".join([entry.text, entry.question, *entry.signatures, *entry.span_ids])
    if entry.kind == "finding":
        text += f"\n{entry.conversation or ''}"
    found = dict.fromkeys([*terms(text), *map(signature_term, entry.signatures)])
    ids = (term for term in found if not term.isalpha() and is_identifier(term))
    return Analysed(entry, f" {' '.join(found)} ", " ".join(ids))


def signature_term(signature: str) -> str:
    """A term that no text yields, by which a signature is found exactly."""
    return f"_{digest(signature)}"


def partition_of(entry: Entry) -> Partition:
    if entry.kind != "message":
        return "notes"
    return "tool" if entry.source == "tool" else "private" if entry.private else "dialogue"


def _add_fingerprints(transaction: Transaction) -> None:
    sql = "SELECT key, source, text FROM memory_entries WHERE key > ? ORDER BY key LIMIT ?"
    after = 0
    while rows := transaction.execute(sql, [after, PAGE]):
        transaction.execute_many(
            "UPDATE memory_entries SET fingerprint = ? WHERE key = ?",
            [(digest(by, text.decode(errors="surrogatepass")), key) for key, by, text in rows],
        )
        after = rows[-1][0]


def prepare(database: Database) -> TextIndex:
    index = database.text_index("memory")
    steps: list[Migration] = [[*VERSION_1, *index.schema], [*VERSION_2, _add_fingerprints]]
    database.migrate("memory", [*steps, VERSION_3])
    return index


def scopes(database: Database) -> list[str]:
    return [scope for (scope,) in database.read("SELECT DISTINCT scope FROM memory_partitions")]


class MemoryRepository:
    def __init__(self, database: Database, scope: str) -> None:
        self.database = database
        self.scope = scope
        self.index = prepare(database)

    def ranges(self) -> dict[Partition, range]:
        """The keys given out so far."""
        rows = self.database.read(
            "SELECT name, first_key, next_key FROM memory_partitions WHERE scope = ?", [self.scope]
        )
        return {name: range(first, following) for name, first, following in rows}

    def select(
        self, where: str, parameters: Sequence[Any], transaction: Transaction | None = None
    ) -> dict[int, Entry]:
        """This scope's entries by key. `where` may end in ORDER BY and LIMIT."""
        read = transaction.execute if transaction else self.database.read
        rows = read(
            f"SELECT {_ENTRY} FROM memory_entries WHERE scope = ? AND {where}",
            [self.scope, *parameters],
        )
        return self._entries(rows)

    def get(self, id: str, transaction: Transaction | None = None) -> Entry | None:
        return next(iter(self.select("id = ?", [id], transaction).values()), None)

    def at(self, keys: Sequence[int]) -> dict[int, Entry]:
        found: dict[int, Entry] = {}
        for page in batched(keys, PAGE):
            sql = f"SELECT {_ENTRY} FROM memory_entries WHERE key IN ({placeholders(page)})"
            found |= self._entries(self.database.read(sql, page))
        return found

    def keys_from(self, conversation: str) -> set[int]:
        """Of its messages and findings. A note stands apart from where it was made."""
        rows = self.database.read(
            "SELECT key FROM memory_entries "
            "WHERE scope = ? AND conversation = ? AND kind <> 'note'",
            [self.scope, conversation],
        )
        return {key for (key,) in rows}

    def __iter__(self) -> Iterator[Entry]:
        for rows in self._pages(_ENTRY):
            yield from self._entries(rows).values()

    def scan(self, accepts: Callable[[str], bool]) -> Iterator[Entry]:
        """The entries whose terms it accepts. Unlike the index, this misses no old one."""
        for rows in self._pages("key, terms"):
            yield from self.at([key for key, terms in rows if accepts(terms)]).values()

    def cited_ids(self) -> set[str]:
        """In lower case: the ids in any text, and the spans of findings."""
        found = {id for rows in self._pages("ids") for (ids,) in rows for id in ids.split()}
        findings = self.select("kind = 'finding'", []).values()
        return found | {id.casefold() for finding in findings for id in finding.span_ids}

    def insert(self, transaction: Transaction, items: Sequence[Analysed]) -> None:
        for partition in dict.fromkeys(partition_of(item.entry) for item in items):
            members = [item for item in items if partition_of(item.entry) == partition]
            keys = self._take_keys(transaction, partition, len(members))
            keyed = list(zip(keys, members, strict=True))
            rows = [self._row(key, item) for key, item in keyed]
            sql = f"INSERT INTO memory_entries ({_ROW}) VALUES ({placeholders(rows[0])})"
            transaction.execute_many(sql, rows)
            self.index.add(transaction, [Document(key, it.terms, it.ids) for key, it in keyed])

    def update(self, transaction: Transaction, entry: Entry) -> None:
        """Store it in place of the entry with its id."""
        self.delete(transaction, "id = ?", [entry.id])
        self.insert(transaction, [analyse(entry)])

    def delete(self, transaction: Transaction, where: str, parameters: Sequence[Any]) -> int:
        rows = transaction.execute(
            f"DELETE FROM memory_entries WHERE scope = ? AND {where} RETURNING key, terms, ids",
            [self.scope, *parameters],
        )
        self.index.remove(transaction, [Document(*row) for row in rows])
        transaction.execute_many(
            "DELETE FROM memory_vectors WHERE key = ?", [row[:1] for row in rows]
        )
        return len(rows)

    def delete_each(self, transaction: Transaction, entries: Sequence[Entry]) -> int:
        pages = batched((entry.id for entry in entries), PAGE)
        return sum(self.delete(transaction, f"id IN ({placeholders(ids)})", ids) for ids in pages)

    def keep_out(self, transaction: Transaction, entries: Iterable[Entry]) -> None:
        """Leave a tombstone for each message, or the next `index` would bring it back."""
        transaction.execute_many(
            "INSERT INTO memory_forgotten VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [(self.scope, e.conversation, e.fingerprint) for e in entries if e.kind == "message"],
        )

    def _pages(self, columns: str) -> Iterator[list[Row]]:
        sql = f"SELECT {columns} FROM memory_entries WHERE key >= ? AND key < ? ORDER BY key"
        for keys in self.ranges().values():
            for start in keys[::PAGE]:
                yield self.database.read(sql, [start, min(start + PAGE, keys.stop)])

    def _take_keys(self, transaction: Transaction, partition: Partition, count: int) -> range:
        sql = (
            "UPDATE memory_partitions SET next_key = next_key + ? "
            "WHERE scope = ? AND name = ? RETURNING next_key"
        )
        if taken := transaction.execute(sql, [count, self.scope, partition]):
            return range(taken[0][0] - count, taken[0][0])
        [(highest,)] = transaction.execute("SELECT MAX(first_key) FROM memory_partitions")
        first = (highest or 0) + KEYS_PER_PARTITION
        transaction.execute(
            "INSERT INTO memory_partitions VALUES (?, ?, ?, ?)",
            [self.scope, partition, first, first + count],
        )
        return range(first, first + count)

    def _row(self, key: int, item: Analysed) -> Row:
        entry = item.entry
        details = [getattr(entry, name) for name in _DETAILS]
        return (
            *(key, entry.date.isoformat(), entry.text.encode(errors="surrogatepass")),
            json.dumps(details) if any(details) else None,
            *(getattr(entry, name) for name in _COLUMNS),
            *(self.scope, entry.id, entry.fingerprint),
            *(int(entry.source != "tool" and "?" in entry.text), item.terms, item.ids),
        )

    def _entries(self, rows: list[Row]) -> dict[int, Entry]:
        entries = {}
        for key, date, text, details, *columns in rows:
            fields: dict[str, Any] = dict(zip(_COLUMNS, columns, strict=True))
            for name, value in zip(_DETAILS, json.loads(details or "[]"), strict=False):
                fields[name] = tuple(value) if isinstance(value, list) else value
            text = text.decode(errors="surrogatepass")
            entries[key] = Entry(
                text=text, scope=self.scope, date=datetime.fromisoformat(date), **fields
            )
        return entries
