"""Keeps the stored messages of a conversation in step with its history."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from midfold.context.retrieval.recall import RECALL_TOOL
from midfold.errors import MidfoldError
from midfold.formats import detect_format, get_format
from midfold.formats.message import Message
from midfold.memory.alignment import Alignment, align
from midfold.memory.entry import QUOTATION, Entry
from midfold.memory.repository import ANY_CONVERSATION, MemoryRepository, analyse
from midfold.store.database import Read, Transaction

CACHED_HISTORIES = 128


@dataclass(frozen=True)
class Parsed:
    raw: Any  # a copy, by which a change in place is noticed
    entry: Entry | None  # at its position in the history as given
    fingerprint: str
    recalls: frozenset[str]  # the ids of calls to `recall` whose results are still to come


class Stored(NamedTuple):
    position: int
    fingerprint: str


Segments = dict[int, list[Stored]]


class Changes(NamedTuple):
    stale: list[tuple[int, int, str]]  # segment, position and fingerprint
    new: list[Entry]


class Indexer:
    def __init__(self, repository: MemoryRepository) -> None:
        self._repository = repository
        self._parsed: OrderedDict[str, list[Parsed]] = OrderedDict()

    def update(self, conversation: str, messages: Sequence[Any], private: bool) -> None:
        history, repository = self._parse(conversation, messages), self._repository
        changes = self._changes(repository.database.read, conversation, history, private)
        analysed = {entry.id: analyse(entry) for entry in changes.new}

        def apply(transaction: Transaction) -> None:  # Another writer may have come between.
            stale, new = self._changes(transaction.execute, conversation, history, private)
            for place in stale:
                where = "conversation = ? AND segment = ? AND position = ? AND fingerprint = ?"
                repository.delete(transaction, where, [conversation, *place])
            repository.insert(transaction, [analysed.get(each.id) or analyse(each) for each in new])

        if any(changes):
            repository.database.write(apply)

    def holds(self, conversation: str, messages: Sequence[Any]) -> bool:
        parsed = (self._parse_one(conversation, *each, frozenset()) for each in enumerate(messages))
        said = [each.entry for each in parsed if each.entry and each.entry.source != "tool"]
        owner = "WHERE scope = ? AND conversation = ?"
        rows = self._repository.database.read(
            f"SELECT fingerprint FROM memory_entries {owner} "
            f"UNION SELECT id FROM memory_forgotten {owner}",
            [self._repository.scope, conversation] * 2,
        )
        known = {each for (each,) in rows}
        is_held = [entry.fingerprint in known or entry.id in known for entry in said]
        requests = [
            held for entry, held in zip(said, is_held, strict=True) if entry.source == "user"
        ]
        return 2 * sum(is_held) > len(said) and all(requests[-1:])

    def forgotten_in(self, conversation: str, messages: Iterable[Any]) -> set[int]:
        read, scope = self._repository.database.read, self._repository.scope
        if not read("SELECT 1 FROM memory_forgotten WHERE scope = ? LIMIT 1", [scope]):
            return set()
        history = self._parse(conversation, messages)
        kept = self._kept(read, conversation, history, self._segments(read, conversation))
        return {at for at, each in enumerate(history) if each.entry and at not in kept}

    def _parse(self, conversation: str, messages: Iterable[Any]) -> list[Parsed]:
        """Only what has changed is read. The last message always is: it may have grown in place."""
        before, parsed = self._parsed.pop(conversation, [])[:-1], []
        recalls: frozenset[str] = frozenset()
        for position, raw in enumerate(messages):
            if position < len(before) and before[position].raw == raw:
                parsed.append(before[position])
            else:
                parsed.append(self._parse_one(conversation, position, raw, recalls))
            recalls = parsed[-1].recalls
        self._parsed[conversation] = parsed
        if len(self._parsed) > CACHED_HISTORIES:
            self._parsed.popitem(last=False)
        return parsed

    def _parse_one(self, name: str, position: int, raw: Any, recalls: frozenset[str]) -> Parsed:
        message = read_message(raw, position)
        # What `recall` returns is a copy, which would outlive what it was copied from.
        results = tuple(each for each in message.results if each.call_id not in recalls)
        recalls -= {each.call_id for each in message.results}
        recalls |= {call.id for call in message.calls if call.name == RECALL_TOOL.name}
        source = _source(message)
        text = replace(message, results=results).full_text
        if source == "tool":  # Other tools can search memory too, under any name.
            text = QUOTATION.sub("", text)
        copy = dict(raw) if isinstance(raw, Mapping) else raw
        if not source or not text.strip():
            return Parsed(copy, None, "", recalls)
        scope = self._repository.scope
        entry = Entry(
            kind="message",
            text=text,
            source=source,
            scope=scope,
            conversation=name,
            position=position,
        )
        return Parsed(copy, entry, entry.fingerprint, recalls)

    def _changes(self, read: Read, name: str, history: list[Parsed], private: bool) -> Changes:
        segments, now = self._segments(read, name), datetime.now(UTC)
        stale, new = _reconcile(segments, [*self._kept(read, name, history, segments).values()])
        return Changes(stale, [replace(entry, date=now, private=private) for entry in new])

    def _segments(self, read: Read, name: str) -> Segments:
        segments: Segments = {}
        for segment, position, fingerprint in read(
            "SELECT segment, position, fingerprint FROM memory_entries "
            "WHERE scope = ? AND conversation = ? AND position >= 0 ORDER BY segment, position",
            [self._repository.scope, name],
        ):
            segments.setdefault(segment, []).append(Stored(position, fingerprint))
        return segments

    def _kept(
        self, read: Read, name: str, history: list[Parsed], segments: Segments
    ) -> dict[int, tuple[str, Entry]]:
        """By position, the fingerprint and entry of each message that was not forgotten."""
        sql = "SELECT id FROM memory_forgotten WHERE scope = ? AND conversation = ?"
        forgotten, elsewhere = (
            {id for (id,) in read(sql, [self._repository.scope, each])}
            for each in (name, ANY_CONVERSATION)
        )
        entries = {at: (it.fingerprint, it.entry) for at, it in enumerate(history) if it.entry}
        held = {each.fingerprint for rows in segments.values() for each in rows}
        # As the only new request of another conversation, it is being said again and not resent.
        known = held | forgotten
        new = [at for at, (mark, e) in entries.items() if e.source == "user" and mark not in known]
        if new == [*entries][-1:]:
            held.update(entries[at][0] for at in new)
        forgotten |= elsewhere - held
        has_ids = any("-" in each for each in forgotten)  # Format 1 kept ids, not fingerprints.
        return {
            at: (mark, entry)
            for at, (mark, entry) in entries.items()
            if mark not in forgotten and not (has_ids and entry.id in forgotten)
        }


def _reconcile(segments: Segments, history: list[tuple[str, Entry]]) -> Changes:
    """A history goes on from the segment that it shares most with, or else starts a new one."""
    fingerprints = [fingerprint for fingerprint, _ in history]
    aligned: dict[int, Alignment] = {}
    for segment, stored in reversed(segments.items()):
        if alignment := align([each.fingerprint for each in stored], fingerprints):
            aligned[segment] = alignment
    unused = max(segments, default=-1) + 1
    if not aligned:
        return Changes([], [replace(entry, segment=unused) for _, entry in history])
    segment = max(aligned, key=lambda each: aligned[each].shared)
    stored, (start, cut, _) = segments[segment], aligned[segment]

    known = {each.fingerprint for rows in segments.values() for each in rows}
    # New in front of a window: a summary, or the result of a `recall` whose call has been cut off.
    in_front = (entry for mark, entry in history[:start] if mark not in known)
    summaries = [replace(entry, segment=unused) for entry in in_front if entry.source != "tool"]
    if start == len(history):  # A mere part of what is stored takes nothing away.
        return Changes([], summaries)
    shift = stored[cut - 1].position - (history[start - 1][1].position or 0) if start else 0
    rest = {Stored((e.position or 0) + shift, mark): e for mark, e in history[start:]}
    old = set(stored[cut:])
    new = [replace(rest[at], segment=segment, position=at.position) for at in rest if at not in old]
    return Changes([(segment, *at) for at in old - rest.keys()], summaries + new)


def read_message(raw: Any, position: int = 0) -> Message:
    if isinstance(raw, str):
        return Message("user", raw, origin="user")
    if hasattr(raw, "model_dump"):  # an SDK's reply, appended to the history as it came
        raw = raw.model_dump(exclude_none=True)
    try:
        if not isinstance(raw, Mapping):
            raise ValueError(f"a message is a dict, not {type(raw).__name__}")
        return get_format(detect_format([raw])).read(raw)
    except ValueError as error:
        raise MidfoldError(f"Cannot index message {position}: {error}") from error


def _source(message: Message) -> str | None:
    if message.role == "system" or message.origin == "engine":
        return None
    if message.calls or message.results:
        return "tool"
    return "user" if message.is_request else "assistant" if message.role == "assistant" else "tool"
