"""The SQLite file that says which segments make up the store, and what they hold."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from midfold.store.database import Transaction
from midfold.store.sqlite import SqliteDatabase
from midfold.traces.store.base import Annotation
from midfold.traces.store.rows import Row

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
    ]
]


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

    def close(self) -> None:
        self._reader.close()
        self._writer.close()


def claim(transaction: Transaction, batch: list[Row]) -> list[Row]:
    """Record the rows' fingerprints, and return the rows whose fingerprints were new."""
    statement = "INSERT OR IGNORE INTO fingerprints VALUES (?, ?) RETURNING 1"
    return [
        row for row in batch if transaction.execute(statement, (row.span.trace_id, row.fingerprint))
    ]


def release(transaction: Transaction, fingerprints: Iterable[tuple[str, int]]) -> None:
    """Forget deleted spans, so that they can be imported again, and their traces' labels."""
    transaction.execute_many(
        "DELETE FROM fingerprints WHERE trace_id = ? AND fingerprint = ?", fingerprints
    )
    transaction.execute(
        "DELETE FROM annotations WHERE NOT EXISTS "
        "(SELECT 1 FROM fingerprints WHERE fingerprints.trace_id = annotations.trace_id)"
    )


def replace(transaction: Transaction, old: Iterable[Segment], new: Iterable[Segment]) -> None:
    transaction.execute_many(
        "UPDATE segments SET retired_at = ? WHERE name = ?",
        [(time.time(), segment.name) for segment in old],
    )
    transaction.execute_many("INSERT INTO segments VALUES (?, ?, ?, NULL)", new)


def expire(transaction: Transaction, seconds_ago: float) -> set[str]:
    """Forget the segments that were retired that long ago, and name those that remain."""
    transaction.execute("DELETE FROM segments WHERE retired_at <= ?", [time.time() - seconds_ago])
    return {name for (name,) in transaction.execute("SELECT name FROM segments")}
