"""Saved conversations, one scope at a time.

A turn is one row that only its own writer updates, and that always holds a complete exchange. So
any process can continue any conversation, and two that write at once just take turns.
"""

import json
import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any, Literal

from pydantic import TypeAdapter

from midfold.analyst.answer import Answer
from midfold.errors import MidfoldError
from midfold.memory.conversation_tables import TURN_COLUMNS, migrate_conversations
from midfold.memory.settings import configured_scope
from midfold.store.database import Database, Row, Transaction

MAX_NAME_LENGTH = 200

_SUMMARIES = """
    SELECT c.name,
           (SELECT question FROM saved_turns
            WHERE scope = c.scope AND conversation = c.name AND number = 1),
           count(t.id), c.created, coalesce(max(t.updated), c.created), c.trace_ids, c.parent,
           c.remembers, c.baseline_ids
    FROM saved_conversations c
    LEFT JOIN saved_turns t ON t.scope = c.scope AND t.conversation = c.name
    WHERE c.scope = ? AND {} GROUP BY c.scope, c.name ORDER BY 5 DESC
"""
_TURNS = f"""SELECT id, status, {", ".join(TURN_COLUMNS)} FROM saved_turns
    WHERE scope = ? AND conversation = ? ORDER BY number"""
_NAMED = "scope = ? AND name = ?"


@dataclass(frozen=True)
class SavedConversation:
    name: str
    title: str  # the first question
    turns: int
    created: float
    updated: float
    trace_ids: tuple[str, ...] | None  # None: about every stored trace
    parent: str | None  # set for a subagent's
    remembers: bool  # whether it reads and writes long-term memory
    baseline_ids: tuple[str, ...] | None = None  # the traces that it compares those with


@dataclass(frozen=True)
class Turn:
    question: str
    # "unfinished" is a turn that is still running, or whose process was killed.
    status: Literal["unfinished", "answered", "stopped", "failed"] = "unfinished"
    answer: Answer | None = None
    error: str | None = None
    events: Sequence[dict[str, Any]] = ()
    messages: Sequence[dict[str, Any]] = ()  # pydantic-ai's, as JSON
    id: str = field(default_factory=lambda: secrets.token_hex(12))


_load_turn = TypeAdapter(Turn).validate_python


class Conversations:
    """Those of `scope`, or else of the scope that the environment sets."""

    def __init__(self, database: Database, scope: str | None = None) -> None:
        self._database = database
        self.scope = scope or configured_scope()
        migrate_conversations(database)

    def all(self, parent: str | None = None) -> list[SavedConversation]:
        """Users' conversations, or the subagents' of one of them. The latest comes first."""
        where, values = ("c.parent = ?", [parent]) if parent else ("c.parent IS NULL", [])
        rows = self._database.read(_SUMMARIES.format(where), [self.scope, *values])
        return [found for found in map(_conversation, rows) if found.turns]

    def get(self, name: str) -> SavedConversation:
        rows = self._database.read(_SUMMARIES.format("c.name = ?"), [self.scope, _checked(name)])
        if not rows:
            raise MidfoldError(
                f"No conversation is named {name!r} in the scope {self.scope!r}. "
                "`midfold sessions` lists them."
            )
        return _conversation(rows[0])

    def turns(self, name: str) -> list[Turn]:
        return [_turn(row) for row in self._database.read(_TURNS, [self.scope, name])]

    def open(
        self, name: str | None, trace_ids: Collection[str] | None = None, remembers: bool = True
    ) -> SavedConversation:
        """Start a conversation or find it again. `trace_ids` join those that it is about.

        Memory, once off, stays off: or else a later turn would index the earlier ones.
        """
        name = f"{date.today()}-{secrets.token_hex(3)}" if name is None else _checked(name)
        key = [self.scope, name]

        def work(transaction: Transaction) -> None:
            self._insert(transaction, name, parent=None)
            if trace_ids is not None:
                sql = f"SELECT trace_ids FROM saved_conversations WHERE {_NAMED}"
                [(old,)] = transaction.execute(sql, key)
                new = json.dumps(sorted({*json.loads(old or "[]"), *trace_ids}))
                sql = f"UPDATE saved_conversations SET trace_ids = ? WHERE {_NAMED}"
                transaction.execute(sql, [new, *key])
            if not remembers:
                sql = f"UPDATE saved_conversations SET remembers = 0 WHERE {_NAMED}"
                transaction.execute(sql, key)

        self._database.write(work)
        return self.get(name)

    def regroup(
        self, name: str, trace_ids: Collection[str] | None, baseline_ids: Collection[str] | None
    ) -> None:
        """Replace the traces that a conversation is about, and its baseline."""
        lists = [
            None if ids is None else json.dumps(sorted(ids)) for ids in (trace_ids, baseline_ids)
        ]
        sql = f"UPDATE saved_conversations SET trace_ids = ?, baseline_ids = ? WHERE {_NAMED}"
        self._database.write(lambda work: work.execute(sql, [*lists, self.scope, name]))

    def open_child(self, parent: str) -> SavedConversation:
        """Start a subagent's conversation, named PARENT/1, PARENT/2 and so on."""

        def work(transaction: Transaction) -> str:
            sql = "SELECT count(*) + 1 FROM saved_conversations WHERE scope = ? AND parent = ?"
            [(number,)] = transaction.execute(sql, [self.scope, parent])
            while not self._insert(transaction, f"{parent}/{number}", parent):
                number += 1
            return f"{parent}/{number}"

        return self.get(self._database.write(work))

    def save(self, name: str, turn: Turn) -> None:
        """Add a turn at the end, or bring it up to date. One that was stopped stays as it is."""
        key = [self.scope, name]
        texts = (json.dumps(getattr(turn, column), default=asdict) for column in TURN_COLUMNS)
        values = [turn.id, *key, *key, time.time(), turn.status, *texts]

        def work(transaction: Transaction) -> None:
            if not transaction.execute(f"SELECT 1 FROM saved_conversations WHERE {_NAMED}", key):
                raise MidfoldError(f"The conversation {name!r} was deleted. Start another.")
            if not transaction.execute(
                """INSERT INTO saved_turns VALUES (?, ?, ?,
                    (SELECT count(*) + 1 FROM saved_turns WHERE scope = ? AND conversation = ?),
                    ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (id) DO UPDATE SET updated = excluded.updated, status = excluded.status,
                    answer = excluded.answer, error = excluded.error, events = excluded.events,
                    messages = excluded.messages
                WHERE saved_turns.status <> 'stopped' RETURNING id""",
                values,
            ):
                raise MidfoldError("Part of this conversation has just been forgotten. Ask again.")

        self._database.write(work)

    def _insert(self, transaction: Transaction, name: str, parent: str | None) -> bool:
        sql = "INSERT INTO saved_conversations VALUES (?, ?, ?, ?, NULL, ?, NULL)"
        values = [self.scope, name, parent, time.time(), int(parent is None)]
        return bool(transaction.execute(f"{sql} ON CONFLICT DO NOTHING RETURNING name", values))


def _checked(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > MAX_NAME_LENGTH:
        raise MidfoldError(f"A conversation's name is 1 to {MAX_NAME_LENGTH} printable characters.")
    return name


def _conversation(row: Row) -> SavedConversation:
    name, title, turns, created, updated, traces, parent, remembers, baseline = row
    about, others = (tuple(json.loads(ids)) if ids else None for ids in (traces, baseline))
    title = json.loads(title) if title else ""
    return SavedConversation(
        name, title, turns, created, updated, about, parent, bool(remembers), others
    )


def _turn(row: Row) -> Turn:
    id, status, *texts = row
    fields = dict(zip(TURN_COLUMNS, map(json.loads, texts), strict=True))
    return _load_turn({"id": id, "status": status, **fields})
