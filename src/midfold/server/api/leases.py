"""Which conversations are being answered, as every server that shares the store can see.

The server that answers renews its lease each second. So any other can tell a running turn from
one whose server was killed, and can ask for it to stop.
"""

import secrets
import time
from dataclasses import dataclass, field

from midfold.memory.settings import configured_scope
from midfold.store.database import Database, Transaction

RENEW_SECONDS = 1
EXPIRY_SECONDS = 20

_FORMAT = [
    [
        """CREATE TABLE page_leases (
            conversation TEXT PRIMARY KEY, turn BIGINT NOT NULL, id TEXT NOT NULL,
            renewed DOUBLE PRECISION NOT NULL, must_stop BIGINT NOT NULL
        )"""
    ],
    [
        "DROP TABLE page_leases",
        """CREATE TABLE page_leases (
            scope TEXT NOT NULL, conversation TEXT NOT NULL, turn BIGINT NOT NULL, id TEXT NOT NULL,
            renewed DOUBLE PRECISION NOT NULL, must_stop BIGINT NOT NULL,
            PRIMARY KEY (scope, conversation)
        )""",
    ],
]


@dataclass(frozen=True)
class Lease:
    conversation: str
    turn: int  # its place in the conversation, from 0
    id: str = field(default_factory=lambda: secrets.token_hex(12))


class Leases:
    def __init__(self, database: Database, scope: str | None = None) -> None:
        self._database = database
        self._scope = scope or configured_scope()
        database.migrate("page", _FORMAT)

    def take(self, lease: Lease) -> bool:
        """False if the conversation is being answered already."""

        def work(transaction: Transaction) -> bool:
            now = time.time()
            transaction.execute("DELETE FROM page_leases WHERE renewed < ?", [now - EXPIRY_SECONDS])
            transaction.execute(
                "INSERT INTO page_leases VALUES (?, ?, ?, ?, ?, 0) ON CONFLICT DO NOTHING",
                [self._scope, lease.conversation, lease.turn, lease.id, now],
            )
            return bool(transaction.execute("SELECT 1 FROM page_leases WHERE id = ?", [lease.id]))

        return self._database.write(work)

    def on(self, conversation: str) -> Lease | None:
        rows = self._database.read(
            "SELECT turn, id FROM page_leases "
            "WHERE scope = ? AND conversation = ? AND renewed >= ?",
            [self._scope, conversation, time.time() - EXPIRY_SECONDS],
        )
        return Lease(conversation, *rows[0]) if rows else None

    def renew(self, lease: Lease) -> bool:
        """False once a stop has been asked for."""
        sql = "UPDATE page_leases SET renewed = ? WHERE id = ? RETURNING must_stop"
        rows = self._database.write(lambda each: each.execute(sql, [time.time(), lease.id]))
        return rows != [(1,)]

    def ask_to_stop(self, conversation: str) -> None:
        sql = "UPDATE page_leases SET must_stop = 1 WHERE scope = ? AND conversation = ?"
        self._database.write(lambda each: each.execute(sql, [self._scope, conversation]))

    def release(self, lease: Lease) -> None:
        sql = "DELETE FROM page_leases WHERE id = ?"
        self._database.write(lambda each: each.execute(sql, [lease.id]))
