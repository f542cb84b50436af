"""The embedded database: one SQLite file, or memory."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from midfold.store.database import Row, StoreError, T, Transaction, apply_steps

LOCK_WAIT_SECONDS = 60


class SqliteDatabase:
    def __init__(self, path: Path | None) -> None:
        self._name = str(path or ":memory:")
        self._lock = threading.RLock()
        with self._guarded():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self._name, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._close = weakref.finalize(self, self._connection.close)
            self._use_write_ahead_log()
            self._connection.execute("PRAGMA synchronous = FULL")

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._guarded():
            return self.execute(sql, parameters)

    def write(self, work: Callable[[Transaction], T]) -> T:
        with self._guarded(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            return work(self)

    def migrate(self, part: str, steps: Sequence[Sequence[str]]) -> None:
        self.write(lambda transaction: apply_steps(transaction, part, steps))

    def close(self) -> None:
        with self._lock:
            self._close()

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)

    def _use_write_ahead_log(self) -> None:
        # Processes that create one file together race here, and SQLite does not wait by itself.
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                raise StoreError(f"Cannot use the store at {self._name}: {error}.") from error
