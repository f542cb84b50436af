"""Keeps the default store, which lives in memory, from growing with every finished conversation."""

import threading
import weakref

from midfold.context.journal import Journal
from midfold.context.repository import LogRepository
from midfold.store.database import Database

MAX_FINISHED_BYTES = 8_000_000


class Eviction:
    """The newest finished logs stay, since an adapter forks anew for each run of a conversation."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._logs: dict[tuple[str, str], tuple[weakref.ref[Journal], int]] = {}  # oldest first
        self._bytes = 0

    def used(self, scope: str, journal: Journal, size: int) -> None:
        with self._lock:
            key = (scope, journal.name)
            self._bytes += size - self._logs.pop(key, (None, 0))[1]
            self._logs[key] = (weakref.ref(journal), size)
            if self._bytes > MAX_FINISHED_BYTES:
                self._evict()

    def _evict(self) -> None:
        finished = [
            (key, size)
            for key, (reference, size) in self._logs.items()
            if not (journal := reference()) or journal.name != key[1]
        ]
        total = sum(size for _, size in finished)
        for (scope, name), size in finished[:-1] if total > MAX_FINISHED_BYTES else ():
            if total > MAX_FINISHED_BYTES // 2:
                LogRepository(self._database, scope).erase(name)
                del self._logs[scope, name]
                total, self._bytes = total - size, self._bytes - size
