"""Keeps the stored messages of a conversation in step with its history."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from midfold.errors import MidfoldError
from midfold.formats import detect_format, get_format
from midfold.formats.message import Message
from midfold.memory.entry import QUOTATION, Entry
from midfold.memory.shelves import Shelves, analyse
from midfold.store.database import Row, Transaction

REMEMBERED_HISTORIES = 128
DATA_TAG = "<data"  # opens a message that has the user's role, but that a program wrote

Read = Callable[[str, Sequence[Any]], list[Row]]


@dataclass(frozen=True)
class Indexed:
    """A history as it was last stored, so that the next call need only look at what follows."""

    messages: list[Any]
    newest_id: str | None


class Transcripts:
    def __init__(self, shelves: Shelves) -> None:
        self._shelves = shelves
        self._lock = threading.Lock()
        self._indexed: dict[str, Indexed] = {}

    def update(self, conversation: str, messages: Sequence[Any]) -> None:
        before = self._still_stored(conversation)
        start = _shared_length(before.messages, messages)
        entries = {
            entry.id: entry
            for position in range(start, len(messages))
            if (entry := self._entry(conversation, position, messages[position]))
        }
        self._store(conversation, range(start, len(messages)), entries)
        copies = [dict(each) if isinstance(each, Mapping) else each for each in messages[start:]]
        after = Indexed(before.messages[:start] + copies, next(reversed(entries), before.newest_id))
        with self._lock:
            self._indexed[conversation] = after
            if len(self._indexed) > REMEMBERED_HISTORIES:
                del self._indexed[next(iter(self._indexed))]

    def _still_stored(self, conversation: str) -> Indexed:
        """What was indexed last, unless someone has since forgotten or rewritten it."""
        with self._lock:
            before = self._indexed.pop(conversation, None)
        if before and before.newest_id and self._shelves.get(before.newest_id):
            return before
        return Indexed([], None)

    def _entry(self, conversation: str, position: int, raw: Any) -> Entry | None:
        message = _read(raw, position)
        if message.role == "system" or message.text.startswith(DATA_TAG):
            return None
        spoken = message.role in ("user", "assistant") and not (message.calls or message.results)
        text = message.text if spoken else QUOTATION.sub("", message.full_text)
        if not text.strip():
            return None
        return Entry(
            kind="message",
            text=text,
            source=message.role if spoken else "tool",
            scope=self._shelves.scope,
            conversation=conversation,
            position=position,
        )

    def _store(self, conversation: str, positions: range, entries: dict[str, Entry]) -> None:
        def changes(read: Read) -> tuple[list[str], list[str]]:
            owner = [self._shelves.scope, conversation]
            stored: dict[str, int] = dict(
                read(
                    "SELECT id, position FROM memory_entries "
                    "WHERE scope = ? AND conversation = ? AND position >= ?",
                    [*owner, positions.start],
                )
            )
            stale = [id for id in stored if id not in entries]
            if not any(stored[id] in positions for id in stale):
                stale = []  # A mere prefix of the history takes nothing away.
            sql = "SELECT id FROM memory_forgotten WHERE scope = ? AND conversation = ?"
            forgotten = {id for (id,) in read(sql, owner)}
            return stale, [id for id in entries if id not in stored and id not in forgotten]

        stale, new = changes(self._shelves.database.read)
        analysed = {id: analyse(entries[id]) for id in new}

        def apply(transaction: Transaction) -> None:
            stale, new = changes(transaction.execute)  # Another writer may have come between.
            for id in stale:
                self._shelves.delete(transaction, "id = ?", [id])
            self._shelves.insert(
                transaction, [analysed.get(id) or analyse(entries[id]) for id in new]
            )

        if stale or new:
            self._shelves.database.write(apply)


def _read(raw: Any, position: int) -> Message:
    if isinstance(raw, str):
        return Message("user", raw)
    if hasattr(raw, "model_dump"):  # an SDK's reply, appended to the history as it came
        raw = raw.model_dump(exclude_none=True)
    try:
        if not isinstance(raw, Mapping):
            raise ValueError(f"a message is a dict, not {type(raw).__name__}")
        return get_format(detect_format([raw])).read(raw)
    except ValueError as error:
        raise MidfoldError(f"Cannot index message {position}: {error}") from error


def _shared_length(before: Sequence[Any], now: Sequence[Any]) -> int:
    """How much needs no second look. The last message gets one: it may have grown in place."""
    most = max(0, min(len(before), len(now)) - 1)
    return next((at for at in range(most) if before[at] != now[at]), most)
