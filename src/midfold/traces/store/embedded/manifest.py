"""The SQLite file that says which segments make up the store, and what they hold."""

import time
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from midfold.sequences import batched
from midfold.store.database import Transaction
from midfold.store.sqlite import SqliteDatabase
from midfold.traces.store.base import Annotation, Repeat
from midfold.traces.store.batches import AnyRow
from midfold.traces.store.log_rows import LogRow
from midfold.traces.store.rows import Row, digest

FORMAT = [
    [
        # A retired segment has been replaced. Its file stays a while, for reads under way.
        "CREATE TABLE segments ("
        " name TEXT PRIMARY KEY, spans INTEGER NOT NULL, size INTEGER NOT NULL, retired_at REAL)",
        # The trace id comes first so that the spans of one batch touch few pages.
        "CREATE TABLE fingerprints ("
        " trace_id TEXT, fingerprint INTEGER, PRIMARY KEY (trace_id, fingerprint)) WITHOUT ROWID",
        "CREATE TABLE annotations ("
        " name TEXT, trace_id TEXT, span_id TEXT, value TEXT NOT NULL, number REAL,"
        " model TEXT NOT NULL, instruction TEXT NOT NULL, PRIMARY KEY (name, trace_id, span_id))",
    ],
    [
        # NULL for a span stored before repeats were recorded.
        "ALTER TABLE fingerprints ADD COLUMN source_hash INTEGER",
        "ALTER TABLE fingerprints ADD COLUMN is_log INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE repeats (trace_id TEXT, fingerprint INTEGER, source TEXT,"
        " PRIMARY KEY (trace_id, fingerprint, source)) WITHOUT ROWID",
        # A segment of version 1 lacks columns, and is rewritten when the store is opened.
        "ALTER TABLE segments ADD COLUMN version INTEGER NOT NULL DEFAULT 1",
    ],
]
SEGMENT_VERSION = 2
_CLAIMED_AT_ONCE = 64
_SPAN = "trace_id = ? AND fingerprint = ?"


class Segment(NamedTuple):
    name: str
    spans: int
    size: int  # in bytes, before compression


class Manifest:
    def __init__(self, path: Path) -> None:
        self._writer = SqliteDatabase(path)
        self._writer.migrate("span store", FORMAT)
        self._reader = SqliteDatabase(path)  # so that reads do not wait for this process's writes
        self.write = self._writer.write

    def segments(self) -> list[Segment]:
        listing = "SELECT name, spans, size FROM segments WHERE retired_at IS NULL ORDER BY rowid"
        return list(map(Segment._make, self._reader.read(listing)))

    def outdated(self) -> list[Segment]:
        listing = "SELECT name, spans, size FROM segments WHERE retired_at IS NULL AND version < ?"
        return list(map(Segment._make, self._reader.read(listing, [SEGMENT_VERSION])))

    def has_retired(self, seconds_ago: float) -> bool:
        listing = "SELECT 1 FROM segments WHERE retired_at <= ? LIMIT 1"
        return bool(self._reader.read(listing, [time.time() - seconds_ago]))

    def annotations(self, name: str | None) -> list[Annotation]:
        rows = self._reader.read(
            "SELECT name, trace_id, nullif(span_id, ''), value, number, model, instruction "
            "FROM annotations WHERE name = coalesce(?, name) ORDER BY name, trace_id, span_id",
            [name],
        )
        return list(map(Annotation._make, rows))

    def annotate(self, annotations: list[Annotation]) -> None:
        statement = "INSERT OR REPLACE INTO annotations VALUES (?, ?, coalesce(?, ''), ?, ?, ?, ?)"
        self.write(lambda transaction: transaction.execute_many(statement, annotations))

    def repeats(self) -> list[Repeat]:
        return list(map(Repeat._make, self._reader.read("SELECT * FROM repeats")))

    def drop_repeats(self, repeats: Iterable[Repeat]) -> None:
        statement = f"DELETE FROM repeats WHERE {_SPAN} AND source = ?"
        self.write(lambda transaction: transaction.execute_many(statement, repeats))

    def knows_all_repeats(self) -> bool:
        return not self._reader.read("SELECT 1 FROM fingerprints WHERE source_hash IS NULL LIMIT 1")

    def close(self) -> None:
        self._reader.close()
        self._writer.close()


def claim(transaction: Transaction, batch: list[AnyRow]) -> list[AnyRow]:
    """Record the rows' fingerprints, and return the rows whose fingerprints were new."""
    source = batch[0].source  # A batch has one source, and one table.
    values = f"(?, ?, {digest(source.encode())}, {isinstance(batch[0], LogRow)})"
    keys, unclaimed = [row.key for row in batch], set()
    for part in batched(keys, _CLAIMED_AT_ONCE):
        statement = (
            f"INSERT OR IGNORE INTO fingerprints VALUES {', '.join([values] * len(part))} "
            "RETURNING trace_id, fingerprint"
        )
        unclaimed.update(transaction.execute(statement, list(chain.from_iterable(part))))
    if len(unclaimed) == len(batch):
        return batch
    new, repeats = [], []
    for key, row in zip(keys, batch, strict=True):
        if key in unclaimed:
            unclaimed.remove(key)
            new.append(row)
        else:
            repeats.append(Repeat(*key, source))
    add_repeats(transaction, repeats)
    return new


def reclaim(transaction: Transaction, old: list[tuple[str, int]], rows: list[Row]) -> list[Row]:
    """Swap version 1's fingerprints for the upgraded rows', and return the rows that are new."""
    transaction.execute_many(f"DELETE FROM fingerprints WHERE {_SPAN}", old)
    statement = "INSERT OR IGNORE INTO fingerprints VALUES (?, ?, NULL, 0) RETURNING 1"
    keys = ((row.span.trace_id, row.fingerprint) for row in rows)
    return [row for row, key in zip(rows, keys, strict=True) if transaction.execute(statement, key)]


def add_repeats(transaction: Transaction, repeats: Iterable[Repeat]) -> None:
    """A source that brings its own span again, as a retry does, leaves no record."""
    transaction.execute_many(
        "INSERT OR IGNORE INTO repeats SELECT trace_id, fingerprint, ? FROM fingerprints "
        f"WHERE {_SPAN} AND source_hash IS NOT ?",
        [(source, *key, digest(source.encode())) for *key, source in repeats],
    )


def reassign(transaction: Transaction, fingerprints: list[tuple[str, int]], source: str) -> None:
    transaction.execute_many(
        f"UPDATE fingerprints SET source_hash = {digest(source.encode())} "
        f"WHERE {_SPAN} AND source_hash IS NOT NULL",
        fingerprints,
    )


def release(transaction: Transaction, fingerprints: list[tuple[str, int]]) -> None:
    """Forget deleted spans, so that they can be imported again, and their traces' labels."""
    for table in ("fingerprints", "repeats"):
        transaction.execute_many(f"DELETE FROM {table} WHERE {_SPAN}", fingerprints)
    transaction.execute(
        "DELETE FROM annotations WHERE NOT EXISTS (SELECT 1 FROM fingerprints "
        "WHERE fingerprints.trace_id = annotations.trace_id AND NOT is_log)"
    )


def replace(transaction: Transaction, old: Iterable[Segment], new: Iterable[Segment]) -> None:
    transaction.execute_many(
        "UPDATE segments SET retired_at = ? WHERE name = ?",
        [(time.time(), segment.name) for segment in old],
    )
    transaction.execute_many(f"INSERT INTO segments VALUES (?, ?, ?, NULL, {SEGMENT_VERSION})", new)


def expire(transaction: Transaction, seconds_ago: float) -> set[str]:
    """Forget the segments that were retired that long ago, and name those that remain."""
    transaction.execute("DELETE FROM segments WHERE retired_at <= ?", [time.time() - seconds_ago])
    return {name for (name,) in transaction.execute("SELECT name FROM segments")}
