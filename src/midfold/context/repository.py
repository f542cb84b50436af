"""One scope's logs: every message that the engine was given, and what it decided."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from midfold.context.names import DEFAULT_SCOPE
from midfold.context.schema import (
    MIGRATIONS,
    OF_CONVERSATION,
    OF_MEMORY,
    TABLES,
    UNKNOWN_SCOPE,
    tip_of,
)
from midfold.formats.message import Raw
from midfold.store.database import Database, Transaction, placeholders

MAX_STATES = 8  # of each kind: enough to go back a few edits
BLANK: Raw = {"role": "user", "content": "[This message was forgotten.]"}


class LogHead(NamedTuple):
    """Where a conversation stands. `version` changes with any message of its history."""

    conversation: str
    length: int
    version: str
    is_named: int


class StateKey(NamedTuple):
    """A state holds from the message with this position and digest on."""

    kind: str
    position: int
    digest: str
    saved_at: float


class LogRepository:
    """`owns` tells whether a history from before logs had scopes is this scope's.

    Two memories may be two users', so the logs of one with `memory_ids` are closed to another.
    """

    def __init__(
        self,
        database: Database,
        scope: str = DEFAULT_SCOPE,
        owns: Callable[[str, list[Raw]], bool] | None = None,
        memory_ids: Sequence[str] = (),
    ) -> None:
        self._scope, self._memory_scopes = scope, [scope + OF_MEMORY + id for id in memory_ids]
        self.database, self.scope = database, min(self._memory_scopes, default=scope)
        self._owns = owns or (lambda conversation, history: scope == DEFAULT_SCOPE)
        database.migrate("log", MIGRATIONS)

    def head(self, conversation: str, transaction: Transaction | None = None) -> LogHead | None:
        read = transaction.execute if transaction else self.database.read
        sql = f"SELECT {', '.join(LogHead._fields)} FROM log_heads {OF_CONVERSATION}"
        return next((LogHead(*row) for row in read(sql, [self.scope, conversation])), None)

    def ending_in(self, tips: Sequence[str]) -> list[LogHead]:
        """The conversations whose newest messages are among these, the longest first."""
        rows = self.database.read(
            f"SELECT {', '.join(LogHead._fields)} FROM log_heads WHERE scope = ? "
            f"AND tip IN ({placeholders(tips)}) ORDER BY length DESC, saved_at DESC LIMIT 20",
            [self.scope, *tips],
        )
        return [LogHead(*row) for row in rows]

    def hashes(self, conversation: str, transaction: Transaction | None = None) -> list[str]:
        read = transaction.execute if transaction else self.database.read
        sql = f"SELECT hash FROM log_positions {OF_CONVERSATION} ORDER BY position"
        return [hash for (hash,) in read(sql, [self.scope, conversation])]

    def save(
        self,
        head: LogHead,
        hashes: Sequence[str],
        body_at: Callable[[int], Raw],
        known: tuple[LogHead | None, Sequence[str]],
        states: Mapping[StateKey, str],
    ) -> bool:
        """Make this the conversation's history. Only messages that are new to it take room.

        `known` is what the caller takes to be stored. If another writer has come between, a named
        conversation is overwritten; any other is theirs now, and the answer is False.
        """
        owner = (self.scope, head.conversation)

        def work(transaction: Transaction) -> bool:
            found, stored = self.head(head.conversation, transaction), known[1]
            if found != known[0]:
                if found not in (None, head) and not head.is_named:
                    return False
                stored = self.hashes(head.conversation, transaction)
            start = len(stored) if stored == hashes[: len(stored)] else 0
            moved = [p for p in range(start, len(hashes)) if stored[p : p + 1] != hashes[p : p + 1]]
            held = set() if start else set(stored)
            transaction.execute_many(
                "INSERT INTO log_bodies VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                [
                    (*owner, hashes[p], json.dumps(body_at(p)))
                    for p in moved
                    if hashes[p] not in held
                ],
            )
            transaction.execute_many(
                "INSERT INTO log_positions VALUES (?, ?, ?, ?) "
                "ON CONFLICT (scope, conversation, position) DO UPDATE SET hash = excluded.hash",
                [(*owner, position, hashes[position]) for position in moved],
            )
            transaction.execute(
                f"DELETE FROM log_positions {OF_CONVERSATION} AND position >= ?",
                [*owner, len(hashes)],
            )
            transaction.execute(f"DELETE FROM log_heads {OF_CONVERSATION}", owner)
            transaction.execute(
                "INSERT INTO log_heads VALUES (?, ?, ?, ?, ?, ?, ?)",
                [self.scope, *head, tip_of(hashes), time.time()],
            )
            for key, body in states.items():
                _put_state(transaction, owner, key, body)
            return True

        return self.database.write(work)

    def state_keys(self, conversation: str) -> list[StateKey]:
        sql = f"SELECT {', '.join(StateKey._fields)} FROM log_decisions {OF_CONVERSATION}"
        return [StateKey(*row) for row in self.database.read(sql, [self.scope, conversation])]

    def state(self, conversation: str, key: StateKey) -> str | None:
        sql = f"SELECT body FROM log_decisions {OF_CONVERSATION} AND kind = ? AND digest = ?"
        rows = self.database.read(sql, [self.scope, conversation, key.kind, key.digest])
        return rows[0][0] if rows else None

    def history(self, conversation: str) -> list[Raw]:
        """The messages that were last saved."""
        owners = self._owners("conversation = ?", conversation)
        return self._history(*owners[0]) if owners else []

    def erase(self, conversation: str) -> int:
        return self._erase(self._owners("conversation = ?", conversation))

    def erase_before(self, moment: float) -> int:
        """Erase the conversations that were last saved before this time."""
        return self._erase(self._owners("saved_at < ?", moment))

    def redact(self, is_forgotten: Callable[[Raw], bool]) -> None:
        """Blank these messages, and drop the layouts that may quote them."""
        for owner in self._owners("TRUE"):
            self._redact(owner, is_forgotten)

    def _redact(self, owner: Sequence[str], is_forgotten: Callable[[Raw], bool]) -> None:
        rows = self.database.read(f"SELECT hash, body FROM log_bodies {OF_CONVERSATION}", owner)
        blank = json.dumps(BLANK)
        blanks = [(blank, *owner, hash) for hash, body in rows if is_forgotten(json.loads(body))]

        def work(transaction: Transaction) -> None:
            sql = f"UPDATE log_bodies SET body = ? {OF_CONVERSATION} AND hash = ?"
            transaction.execute_many(sql, blanks)
            transaction.execute(f"DELETE FROM log_decisions {OF_CONVERSATION}", owner)

        if blanks:
            self.database.write(work)

    def _owners(self, condition: str, *values: object) -> list[tuple[str, str]]:
        """The keys of the logs within reach that meet the condition, the newest first."""
        prefix = self._scope + OF_MEMORY
        rows = self.database.read(
            f"SELECT scope, conversation FROM log_heads WHERE {condition} AND (scope = ? "
            f"OR substr(scope, 1, {len(prefix)}) = ? OR scope LIKE ?) ORDER BY saved_at DESC",
            [*values, self._scope, prefix, f"{UNKNOWN_SCOPE}%"],
        )
        return [(scope, name) for scope, name in rows if self._is_own(scope, name)]

    def _is_own(self, scope: str, conversation: str) -> bool:
        if scope.startswith(UNKNOWN_SCOPE):
            return self._owns(conversation, self._history(scope, conversation))
        return not self._memory_scopes or scope in (self._scope, *self._memory_scopes)

    def _history(self, scope: str, conversation: str) -> list[Raw]:
        rows = self.database.read(
            "SELECT body FROM log_positions JOIN log_bodies USING (scope, conversation, hash) "
            f"{OF_CONVERSATION} ORDER BY position",
            [scope, conversation],
        )
        return [json.loads(body) for (body,) in rows]

    def _erase(self, owners: Sequence[tuple[str, str]]) -> int:
        def work(transaction: Transaction) -> None:
            for table in TABLES:
                transaction.execute_many(f"DELETE FROM {table} {OF_CONVERSATION}", owners)

        self.database.write(work)
        return len({name for _, name in owners})


def _put_state(transaction: Transaction, owner: Sequence[str], key: StateKey, body: str) -> None:
    """It replaces its sibling, or repeated edits would evict the state that they branch from."""
    of_kind = f"FROM log_decisions {OF_CONVERSATION} AND kind = ?"
    transaction.execute(
        f"DELETE {of_kind} AND (position = ? OR digest NOT IN "
        f"(SELECT digest {of_kind} ORDER BY saved_at DESC LIMIT {MAX_STATES - 1}))",
        [*owner, key.kind, key.position, *owner, key.kind],
    )
    transaction.execute(
        "INSERT INTO log_decisions VALUES (?, ?, ?, ?, ?, ?, ?)",
        [*owner, key.kind, key.digest, key.position, key.saved_at, body],
    )
