"""Memory's tables, for one scope.

A scope has three shelves, each a range of keys that grow with time and are never reused. A search
of a range cannot cross a scope, and a few notes cannot be crowded out by a mass of tool output.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from midfold.memory.entry import Entry, digest
from midfold.memory.words import is_identifier, terms
from midfold.store.database import Database, Document, Row, TextIndex, Transaction, placeholders

Shelf = Literal["tool", "said", "kept"]
SHELVES: tuple[Shelf, ...] = ("tool", "said", "kept")
KEYS_A_SHELF = 2**36
PAGE = 1_000

TABLES = [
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
_ENTRY = "key, kind, source, date, conversation, position, superseded_by, details, text"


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


def shelf_of(entry: Entry) -> Shelf:
    if entry.kind != "message":
        return "kept"
    return "tool" if entry.source == "tool" else "said"


def prepare(database: Database) -> TextIndex:
    index = database.text_index("memory")
    database.migrate("memory", [[*TABLES, *index.schema]])
    return index


def scopes(database: Database) -> list[str]:
    return [scope for (scope,) in database.read("SELECT DISTINCT scope FROM memory_shelves")]


def scopes_holding(database: Database, conversation: str) -> list[str]:
    sql = "SELECT 1 FROM memory_entries WHERE scope = ? AND conversation = ? LIMIT 1"
    return [scope for scope in scopes(database) if database.read(sql, [scope, conversation])]


def conversations_quoting(database: Database, id: str) -> list[str]:
    """Those in whose log a model was shown this entry."""
    sql = "SELECT DISTINCT conversation FROM log_messages WHERE body LIKE ? AND conversation <> ''"
    return [name for (name,) in database.read(sql, [f"%[memory {id}%"])]


class Shelves:
    def __init__(self, database: Database, scope: str) -> None:
        self.database = database
        self.scope = scope
        self.index = prepare(database)

    def ranges(self) -> dict[Shelf, range]:
        """The keys given out so far."""
        rows = self.database.read(
            "SELECT shelf, first_key, next_key FROM memory_shelves WHERE scope = ?", [self.scope]
        )
        return {shelf: range(first, following) for shelf, first, following in rows}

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
        for start in range(0, len(keys), PAGE):
            page = keys[start : start + PAGE]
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

    def pages(self, keys: range) -> Iterator[dict[int, Entry]]:
        """The entries in a range, oldest first, a page at a time."""
        sql = f"SELECT {_ENTRY} FROM memory_entries WHERE key >= ? AND key < ? ORDER BY key"
        for start in keys[::PAGE]:
            yield self._entries(self.database.read(sql, [start, min(start + PAGE, keys.stop)]))

    def insert(self, transaction: Transaction, items: Sequence[Analysed]) -> None:
        for shelf in SHELVES:
            if shelved := [item for item in items if shelf_of(item.entry) == shelf]:
                keyed = list(
                    zip(self._take_keys(transaction, shelf, len(shelved)), shelved, strict=True)
                )
                transaction.execute_many(
                    f"INSERT INTO memory_entries VALUES ({placeholders(range(14))})",
                    [self._row(key, item) for key, item in keyed],
                )
                self.index.add(
                    transaction, [Document(key, item.terms, item.ids) for key, item in keyed]
                )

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

    def _take_keys(self, transaction: Transaction, shelf: Shelf, count: int) -> range:
        sql = (
            "UPDATE memory_shelves SET next_key = next_key + ? "
            "WHERE scope = ? AND shelf = ? RETURNING next_key"
        )
        if taken := transaction.execute(sql, [count, self.scope, shelf]):
            return range(taken[0][0] - count, taken[0][0])
        [(highest,)] = transaction.execute("SELECT MAX(first_key) FROM memory_shelves")
        first = (highest or 0) + KEYS_A_SHELF
        transaction.execute(
            "INSERT INTO memory_shelves VALUES (?, ?, ?, ?)",
            [self.scope, shelf, first, first + count],
        )
        return range(first, first + count)

    def _row(self, key: int, item: Analysed) -> Row:
        entry = item.entry
        details = [entry.question, entry.span_ids, entry.signatures]
        return (
            *(key, self.scope, entry.id, entry.kind, entry.source, entry.date.isoformat()),
            *(entry.conversation, entry.position, entry.superseded_by),
            *(int(entry.source != "tool" and "?" in entry.text), item.terms, item.ids),
            json.dumps(details) if any(details) else None,
            entry.text.encode(errors="surrogatepass"),
        )

    def _entries(self, rows: list[Row]) -> dict[int, Entry]:
        entries = {}
        for key, kind, source, date, conversation, position, superseded_by, details, text in rows:
            question, span_ids, signatures = json.loads(details) if details else ("", (), ())
            entries[key] = Entry(
                kind=kind,
                text=text.decode(errors="surrogatepass"),
                source=source,
                scope=self.scope,
                date=datetime.fromisoformat(date),
                conversation=conversation,
                position=position,
                question=question,
                span_ids=tuple(span_ids),
                signatures=tuple(signatures),
                superseded_by=superseded_by,
            )
        return entries
