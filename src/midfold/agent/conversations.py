"""Saved conversations.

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

from midfold.agent.answer import Answer
from midfold.errors import MidfoldError
from midfold.store.database import Database, Row, Transaction

MAX_NAME_LENGTH = 200

_FORMAT = [
    [
        """CREATE TABLE saved_conversations (
            name TEXT PRIMARY KEY, parent TEXT, created DOUBLE PRECISION NOT NULL,
            trace_ids TEXT, remembers BIGINT NOT NULL
        )""",
        "CREATE INDEX saved_conversations_by_parent ON saved_conversations (parent)",
        """CREATE TABLE saved_turns (
            id TEXT PRIMARY KEY, conversation TEXT NOT NULL, number BIGINT NOT NULL,
            updated DOUBLE PRECISION NOT NULL, question TEXT NOT NULL, status TEXT NOT NULL,
            answer TEXT NOT NULL, error TEXT NOT NULL, events TEXT NOT NULL, messages TEXT NOT NULL,
            UNIQUE (conversation, number)
        )""",
    ]
]
_SUMMARIES = """
    SELECT c.name, (SELECT question FROM saved_turns WHERE conversation = c.name AND number = 1),
           count(t.id), c.created, coalesce(max(t.updated), c.created), c.trace_ids, c.parent,
           c.remembers
    FROM saved_conversations c LEFT JOIN saved_turns t ON t.conversation = c.name
    WHERE {} GROUP BY c.name ORDER BY 5 DESC
"""


@dataclass(frozen=True)
class Conversation:
    name: str
    title: str  # the first question
    turns: int
    created: float
    updated: float
    trace_ids: tuple[str, ...] | None  # None: about every stored trace
    parent: str | None  # set for a subagent's
    remembers: bool  # whether it reads and writes long-term memory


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


class Conversations:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.migrate("conversations", _FORMAT)

    def all(self, parent: str | None = None) -> list[Conversation]:
        """Users' conversations, or the subagents' of one of them. The latest comes first."""
        where, values = ("c.parent = ?", [parent]) if parent else ("c.parent IS NULL", [])
        rows = self._database.read(_SUMMARIES.format(where), values)
        return [found for found in map(_conversation, rows) if found.turns]

    def get(self, name: str) -> Conversation:
        rows = self._database.read(_SUMMARIES.format("c.name = ?"), [_checked(name)])
        if not rows:
            raise MidfoldError(f"No conversation is named {name!r}. `midfold sessions` lists them.")
        return _conversation(rows[0])

    def turns(self, name: str) -> list[Turn]:
        rows = self._database.read(
            "SELECT id, status, question, answer, error, events, messages FROM saved_turns "
            "WHERE conversation = ? ORDER BY number",
            [name],
        )
        return [_turn(row) for row in rows]

    def open(
        self, name: str | None, trace_ids: Collection[str] | None = None, remembers: bool = True
    ) -> Conversation:
        """Start a conversation or find it again. `trace_ids` join those that it is about.

        Memory, once off, stays off: or else a later turn would index the earlier ones.
        """
        name = f"{date.today()}-{secrets.token_hex(3)}" if name is None else _checked(name)

        def work(transaction: Transaction) -> None:
            _insert(transaction, name, parent=None)
            if trace_ids is not None:
                _widen(transaction, name, trace_ids)
            if not remembers:
                sql = "UPDATE saved_conversations SET remembers = 0 WHERE name = ?"
                transaction.execute(sql, [name])

        self._database.write(work)
        return self.get(name)

    def open_child(self, parent: str) -> Conversation:
        """Start a subagent's conversation, named PARENT/1, PARENT/2 and so on."""

        def work(transaction: Transaction) -> str:
            count = "SELECT count(*) FROM saved_conversations WHERE parent = ?"
            number = transaction.execute(count, [parent])[0][0] + 1
            while not _insert(transaction, f"{parent}/{number}", parent):
                number += 1
            return f"{parent}/{number}"

        return self.get(self._database.write(work))

    def save(self, name: str, turn: Turn) -> None:
        """Add a turn at the end, or bring it up to date."""
        answer = asdict(turn.answer) if turn.answer else None
        texts = [turn.question, answer, turn.error, turn.events, turn.messages]
        values = [turn.id, name, name, time.time(), turn.status, *map(json.dumps, texts)]

        def work(transaction: Transaction) -> None:
            if not transaction.execute("SELECT 1 FROM saved_conversations WHERE name = ?", [name]):
                raise MidfoldError(f"The conversation {name!r} was deleted. Start another.")
            transaction.execute(
                """INSERT INTO saved_turns (id, conversation, number, updated, status,
                                      question, answer, error, events, messages)
                VALUES (?, ?, (SELECT count(*) + 1 FROM saved_turns WHERE conversation = ?),
                        ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (id) DO UPDATE SET updated = excluded.updated, status = excluded.status,
                    answer = excluded.answer, error = excluded.error, events = excluded.events,
                    messages = excluded.messages""",
                values,
            )

        self._database.write(work)

    def delete(self, name: str) -> list[str]:
        """Remove a conversation's turns and its subagents'. Returns the names that went."""

        def work(transaction: Transaction) -> list[str]:
            names = [name]
            for each in names:
                children = "SELECT name FROM saved_conversations WHERE parent = ?"
                names += [child for (child,) in transaction.execute(children, [each])]
                transaction.execute("DELETE FROM saved_turns WHERE conversation = ?", [each])
                transaction.execute("DELETE FROM saved_conversations WHERE name = ?", [each])
            return names

        return self._database.write(work)


def _checked(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > MAX_NAME_LENGTH:
        raise MidfoldError(f"A conversation's name is 1 to {MAX_NAME_LENGTH} printable characters.")
    return name


def _insert(transaction: Transaction, name: str, parent: str | None) -> bool:
    sql = "INSERT INTO saved_conversations VALUES (?, ?, ?, NULL, ?) ON CONFLICT DO NOTHING"
    values = [name, parent, time.time(), int(parent is None)]
    return bool(transaction.execute(f"{sql} RETURNING name", values))


def _widen(transaction: Transaction, name: str, trace_ids: Collection[str]) -> None:
    [(old,)] = transaction.execute(
        "SELECT trace_ids FROM saved_conversations WHERE name = ?", [name]
    )
    new = json.dumps(sorted({*json.loads(old or "[]"), *trace_ids}))
    transaction.execute("UPDATE saved_conversations SET trace_ids = ? WHERE name = ?", [new, name])


def _conversation(row: Row) -> Conversation:
    name, title, turns, created, updated, scope, parent, remembers = row
    trace_ids = tuple(json.loads(scope)) if scope else None
    title = json.loads(title) if title else ""
    return Conversation(name, title, turns, created, updated, trace_ids, parent, bool(remembers))


def _turn(row: Row) -> Turn:
    question, answer, error, events, messages = map(json.loads, row[2:])
    answer = Answer.from_json(answer) if answer else None
    return Turn(question, row[1], answer, error, events, messages, id=row[0])
