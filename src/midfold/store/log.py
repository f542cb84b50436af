"""The engine's tables: every message it was given, and what it decided at each point."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from midfold.store.database import Database, Transaction

MIGRATIONS = [
    [
        """CREATE TABLE log_messages (
            conversation TEXT NOT NULL, digest TEXT NOT NULL, parent TEXT NOT NULL,
            position BIGINT NOT NULL, saved_at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (conversation, digest))""",
        """CREATE TABLE log_states (
            conversation TEXT NOT NULL, digest TEXT NOT NULL, kind TEXT NOT NULL,
            quotes_memory BIGINT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (conversation, digest, kind))""",
    ]
]
DIGESTS_PER_QUERY = 400
UNNAMED = ""


class StoredMessage(NamedTuple):
    digest: str
    parent: str
    position: int
    body: str


class State(NamedTuple):
    """Something that holds from the message with this digest on, for all its descendants."""

    digest: str
    kind: str
    body: str
    quotes_memory: bool = False


class LogStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.migrate("log", MIGRATIONS)

    def save(
        self, conversation: str, messages: Sequence[StoredMessage], states: Sequence[State]
    ) -> None:
        now = time.time()

        def work(transaction: Transaction) -> None:
            transaction.execute_many(
                "INSERT INTO log_messages VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                [(conversation, m.digest, m.parent, m.position, now, m.body) for m in messages],
            )
            for state in states:
                _put(transaction, conversation, state)

        if messages or states:
            self._database.write(work)

    def move(self, conversation: str, old: State | None, new: State) -> str:
        """Put `new`, with the body of `old` if no other writer has taken that. Returns the body."""

        def work(transaction: Transaction) -> str:
            taken = old and transaction.execute(
                "DELETE FROM log_states WHERE conversation = ? AND digest = ? AND kind = ? "
                "RETURNING body",
                [conversation, old.digest, old.kind],
            )
            state = new._replace(body=taken[0][0]) if taken else new
            _put(transaction, conversation, state)
            return state.body

        return self._database.write(work)

    def latest(
        self, conversation: str, kinds: Collection[str], digests: Sequence[str]
    ) -> dict[str, State]:
        """Of each kind, the state at the last of these digests that has one."""
        found: dict[str, State] = {}
        for end in range(len(digests), 0, -DIGESTS_PER_QUERY):
            batch = digests[max(0, end - DIGESTS_PER_QUERY) : end]
            rows = self._database.read(
                "SELECT digest, kind, body FROM log_states "
                f"WHERE conversation = ? AND digest IN ({', '.join('?' * len(batch))})",
                [conversation, *batch],
            )
            for state in sorted(
                (State(*row) for row in rows), key=lambda s: -batch.index(s.digest)
            ):
                if state.kind in kinds:
                    found.setdefault(state.kind, state)
            if len(found) == len(kinds):
                break
        return found

    def newest_history(self, conversation: str) -> list[str]:
        """The bodies that lead to the message saved last.

        Without a name, only if the store holds one conversation: recall must never see another's.
        """
        rows = self._database.read(
            "SELECT digest, parent, position FROM log_messages WHERE conversation = ? "
            "ORDER BY saved_at, position",
            [conversation],
        )
        parents = {digest: parent for digest, parent, _ in rows}
        if not rows or (conversation == UNNAMED and len(set(parents.values())) < len(parents)):
            return []
        bodies: dict[str, str] = dict(
            self._database.read(
                "SELECT digest, body FROM log_messages WHERE conversation = ?", [conversation]
            )
        )
        history, digest = [], rows[-1][0]
        while digest in parents:
            history.append(bodies[digest])
            digest = parents[digest]
        return history[::-1]

    def forget(self, conversation: str) -> None:
        def work(transaction: Transaction) -> None:
            for table in ("log_messages", "log_states"):
                transaction.execute(f"DELETE FROM {table} WHERE conversation = ?", [conversation])

        self._database.write(work)

    def forget_quoted_memories(self) -> None:
        """Drop the layouts that quote long-term memory. Their conversations fold anew."""
        self._database.write(lambda t: t.execute("DELETE FROM log_states WHERE quotes_memory = 1"))


def _put(transaction: Transaction, conversation: str, state: State) -> None:
    transaction.execute(
        "INSERT INTO log_states VALUES (?, ?, ?, ?, ?) ON CONFLICT (conversation, digest, kind) "
        "DO UPDATE SET quotes_memory = excluded.quotes_memory, body = excluded.body",
        [conversation, state.digest, state.kind, int(state.quotes_memory), state.body],
    )
