"""The embedded database: one SQLite file, or memory."""

import json
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from midfold.home import private_file
from midfold.store.database import Database, Document, Row, StoreError, T, TextIndex, Transaction

LOCK_WAIT_SECONDS = 60


class SqliteDatabase(Database):
    def __init__(self, path: Path | None) -> None:
        self.location: Path | str | None = path and path.absolute()
        self._name = str(path or ":memory:")
        self._lock = threading.RLock()
        self._is_connected = self._is_closed = False
        with _registry_lock:
            _databases.add(self)
        self.read("SELECT 1")  # so that a store which cannot be opened says so now

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._guarded():
            return self.execute(sql, parameters)

    def write(self, work: Callable[[Transaction], T]) -> T:
        with self._guarded(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            return work(self)

    def text_index(self, name: str) -> TextIndex:
        return SqliteIndex(self, name)

    def purge(self) -> None:
        with self._guarded():
            # Deleted words stay in index segments, deleted rows in free space, and both in the WAL.
            indexes = self.execute("SELECT name FROM sqlite_master WHERE sql LIKE '% USING fts5%'")
            for (index,) in indexes:
                self.execute(f'INSERT INTO "{index}" ("{index}") VALUES (?)', ["optimize"])
            self.execute("VACUUM")
            if not _eventually(self._empty_write_ahead_log):
                raise StoreError(
                    f"Deleted, but a long read by another program keeps old pages in "
                    f"{self._name}-wal. They are wiped when every program has closed the store."
                )

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._disconnect()

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)

    def _connect(self) -> None:
        target = private_file(Path(self.location)) if self.location else ":memory:"
        self._connection = sqlite3.connect(
            target, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._disconnect = weakref.finalize(self, self._connection.close)
        if not _eventually(self._use_write_ahead_log):
            raise sqlite3.OperationalError("database is locked")
        self._connection.execute("PRAGMA synchronous = FULL")
        self._is_connected = True

    def _release_file(self) -> None:
        """Until the next use, which connects again."""
        is_open = self.location and self._is_connected and not self._is_closed
        if is_open and not self._connection.in_transaction:
            self._disconnect()
            self._is_connected = False

    def _use_write_ahead_log(self) -> bool:
        try:
            self.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    def _empty_write_ahead_log(self) -> bool:
        [(blocked, _, _)] = self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not blocked

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                if not self._is_connected and not self._is_closed:
                    self._connect()
                yield
            except (sqlite3.Error, OSError) as error:
                raise StoreError(f"Cannot use the store at {self._name}: {error}.") from error


class SqliteIndex:
    """Two FTS5 tables that keep no copy of the text."""

    def __init__(self, database: Database, name: str) -> None:
        self._database = database
        self._terms, self._ids = f"{name}_terms", f"{name}_ids"
        bare = "content='', columnsize=0"
        self.schema = [
            f"CREATE VIRTUAL TABLE {self._terms} USING fts5"
            f"(text, {bare}, detail=none, tokenize=\"ascii tokenchars '-_.'\")",
            f"CREATE VIRTUAL TABLE {self._ids} USING fts5"
            f"(text, {bare}, tokenize='trigram case_sensitive 1')",
        ]

    def add(self, transaction: Transaction, documents: Sequence[Document]) -> None:
        for table, rows in self._rows(documents):
            transaction.execute_many(f"INSERT INTO {table} (rowid, text) VALUES (?, ?)", rows)

    def remove(self, transaction: Transaction, documents: Sequence[Document]) -> None:
        for table, rows in self._rows(documents):
            transaction.execute_many(
                f"INSERT INTO {table} ({table}, rowid, text) VALUES ('delete', ?, ?)", rows
            )

    def with_terms(self, terms: Sequence[str], keys: range, limit: int) -> list[int]:
        return self._match(self._terms, terms, keys, limit)

    def with_fragment(self, fragment: str, keys: range, limit: int) -> list[int]:
        return self._match(self._ids, [fragment], keys, limit)

    def _rows(self, documents: Sequence[Document]) -> Iterator[tuple[str, list[Row]]]:
        ordered = sorted(documents)  # FTS5 writes a new segment whenever a key steps back.
        yield self._terms, [(key, terms) for key, terms, _ in ordered]
        yield self._ids, [(key, ids) for key, _, ids in ordered if ids]

    def _match(self, table: str, phrases: Sequence[str], keys: range, limit: int) -> list[int]:
        # One JSON array crosses into Python several times faster than a row for each key.
        [(found,)] = self._database.read(
            f"SELECT json_group_array(rowid) FROM (SELECT rowid FROM {table} WHERE {table} MATCH ? "
            "AND rowid >= ? AND rowid < ? ORDER BY rowid DESC LIMIT ?)",
            [" AND ".join(f'"{phrase}"' for phrase in phrases), keys.start, keys.stop, limit],
        )
        return list(json.loads(found))


def _eventually(attempt: Callable[[], bool]) -> bool:
    """For the steps at which SQLite gives up, without waiting, when another process is in them."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while not attempt():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


_databases: weakref.WeakSet[SqliteDatabase] = weakref.WeakSet()
_registry_lock = threading.RLock()
_held_for_fork = ExitStack()


def _before_fork() -> None:
    """No connection may cross a fork. A child inherits SQLite's record of the parent's file locks
    but not the locks, so even a connection of its own would write to a log that gets deleted.
    """
    _registry_lock.acquire()
    waiting = list(_databases)
    while waiting:
        database = waiting.pop()
        if database._lock.acquire(timeout=1):
            _held_for_fork.callback(database._lock.release)
            database._release_file()
        else:  # Its thread may be waiting for something that is held here.
            _after_fork()
            time.sleep(0.01)
            _registry_lock.acquire()
            waiting = list(_databases)


def _after_fork() -> None:
    _held_for_fork.close()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
