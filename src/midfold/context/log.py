"""One conversation's history as the engine holds it: entries, grouped into steps."""

import copy
import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from midfold.context.records import Record, records_of, show_call
from midfold.context.search import Index
from midfold.context.tokens import Count, message_tokens
from midfold.formats import detect_format
from midfold.formats.message import Call, Format, Message, Raw, Role, take_call

LONGEST_OPENING = 3  # user messages in a row that still count as the first request
_MATERIAL = re.compile(r"<(?:data|check|documents?|tool_(?:result|response|output))\b")


@dataclass(frozen=True, eq=False)
class Entry:
    """One message. Its digest covers its content and all that came before it."""

    position: int
    digest: str
    message: Message
    count: Count = field(repr=False)
    answers: tuple[Call | None, ...] = ()  # for each of its results, the call

    @property
    def ref(self) -> str:
        return f"m{self.position}"

    @property
    def role(self) -> Role:
        return self.message.role

    @property
    def text(self) -> str:
        return self.message.full_text

    @property
    def speaker(self) -> str:
        return self.speakers[0] if len(self.speakers) == 1 and self.role == "tool" else self.role

    @cached_property
    def speakers(self) -> tuple[str, ...]:
        """For each result, the call that it answers, which says what it is about."""
        return tuple(show_call(call) if call else "tool" for call in self.answers)

    def speaker_of(self, record: Record) -> str:
        """One message may hold several tools' results, and a user's words beside them."""
        return self.role if record.result is None else self.speakers[record.result]

    @property
    def is_recall(self) -> bool:
        """A recall or its page, which only echoes other messages."""
        calls = self.answers or self.message.calls
        return bool(calls) and all(call and call.name == "recall" for call in calls)

    @cached_property
    def is_request(self) -> bool:
        """A user's own words, rather than material that a program sent in the user's role."""
        return self.role == "user" and not _MATERIAL.match(self.message.text)

    @cached_property
    def tokens(self) -> int:
        return message_tokens(self.message, self.count)

    @cached_property
    def records(self) -> tuple[Record, ...]:
        return records_of(self.message)


@dataclass(frozen=True, eq=False)
class Step:
    """Messages that stay or go together: one message, or a reply's calls and their results."""

    entries: tuple[Entry, ...]
    waiting: tuple[Call, ...] = ()  # calls that have no result
    has_strays: bool = False  # results that have no call

    @property
    def position(self) -> int:
        return self.entries[0].position

    @property
    def text(self) -> str:
        return "\n".join(entry.text for entry in self.entries)

    @cached_property
    def tokens(self) -> int:
        return sum(entry.tokens for entry in self.entries)

    @cached_property
    def needs_mending(self) -> bool:
        last = self.entries[-1].message
        is_cut_off = last.role == "assistant" and last.opaque and not (last.text or last.calls)
        return bool(self.waiting or self.has_strays or is_cut_off)


class Log:
    def __init__(self, format: Format, count: Count) -> None:
        self.format = format
        self.count = count
        self.messages: Sequence[Any] = ()  # the caller's own objects
        self.entries: list[Entry] = []
        self.steps: list[Step] = []
        self._step_numbers: list[int] = []
        self._copies: list[Any] = []  # to notice a message that was edited in place
        self._index = Index()

    def follow(self, messages: Iterable[Any]) -> None:
        """Take the caller's history, reading only from the first message that is new."""
        messages = list(messages)
        same = min(len(messages), len(self._copies))
        del self._copies[same:]
        if messages[:same] != self._copies:
            same = next(i for i in range(same) if messages[i] != self._copies[i])
            del self._copies[same:]
        try:
            for position in range(same, len(messages)):
                self._take(position, messages)
        finally:
            self._truncate(min(len(messages), len(self._copies)))
        self.messages = messages

    def raw(self, position: int) -> Raw:
        """A private copy of a message as plain data."""
        raw: Raw = plain(self._copies[position])
        return raw

    def step_number(self, position: int) -> int:
        return self._step_numbers[position] if position < len(self.entries) else len(self.steps)

    def step_at(self, position: int) -> Step:
        return self.steps[self._step_numbers[position]]

    def newest(self, role: Role) -> Entry | None:
        return next((entry for entry in reversed(self.entries) if entry.role == role), None)

    def newest_reply(self) -> int:
        reply = self.newest("assistant")
        return reply.position if reply else 0

    def head(self) -> list[Step]:
        """The system prompt and the first request."""
        system = next((e.position for e in self.entries if e.role != "system"), len(self.entries))
        first = next((e.position for e in self.entries if e.role == "user"), None)
        if first is None:
            return self.steps[:system]
        after = self.entries[first : first + LONGEST_OPENING + 1]
        opening = next((i for i, entry in enumerate(after) if entry.role != "user"), 1)
        number = self.step_number(first)
        return self.steps[:system] + self.steps[number : number + opening]

    def index(self) -> Index:
        for entry in self.entries[len(self._index) :]:
            subject = " ".join(
                f"{call.name} {call.arguments[:200]}" for call in entry.answers if call
            )
            self._index.add("" if entry.is_recall else f"{subject} {entry.text}")
        return self._index

    def _take(self, position: int, messages: Sequence[Any]) -> None:
        given = messages[position]
        try:
            raw = plain(given)
            if not isinstance(raw, dict):
                raise ValueError(f"it is a {type(given).__name__}, not a dict")
            parent = self.entries[position - 1].digest if position else ""
            digest = _digest(parent, raw)
            if position >= len(self.entries) or self.entries[position].digest != digest:
                message = self.format.read(raw)
                self._truncate(position)
                self._append(digest, message)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(self._complaint(position, given, error)) from error
        self._copies.append(raw if raw == given else copy.deepcopy(given))

    def _complaint(self, position: int, given: Any, error: Exception) -> str:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        likely = detect_format([given]) if isinstance(given, dict) else self.format.name
        hint = f' Did you mean format="{likely}"?' if likely != self.format.name else ""
        return f'Message {position} is not in the "{self.format.name}" format: {cause}.{hint}'

    def _append(self, digest: str, message: Message) -> None:
        step = self.steps.pop() if self._continues_step(message) else Step(())
        waiting = [*step.waiting, *message.calls]
        answered = [take_call(waiting, result.call_id) for result in message.results]
        entry = Entry(len(self.entries), digest, message, self.count, tuple(answered))
        self.entries.append(entry)
        self._step_numbers.append(len(self.steps))
        strays = step.has_strays or not all(answered)
        self.steps.append(Step((*step.entries, entry), tuple(waiting), strays))

    def _continues_step(self, message: Message) -> bool:
        if not self.steps:
            return False
        if message.results:
            return bool(self.steps[-1].waiting)
        if not self.format.splits_replies or self.steps[-1].entries[0].role != "assistant":
            return False
        return message.role == "tool" or message.role == self.entries[-1].role == "assistant"

    def _truncate(self, length: int) -> None:
        if length >= len(self.entries):
            return
        number = self._step_numbers[length]
        start = self.steps[number].position
        survivors = self.entries[start:length]
        del self.entries[start:], self._step_numbers[start:], self.steps[number:]
        self._index.truncate(length)
        for entry in survivors:
            self._append(entry.digest, entry.message)


def plain(value: Any) -> Any:
    """A deep copy made of dicts, lists and scalars. SDKs' own objects become dicts."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [plain(child) for child in value]
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    return str(value)


def _digest(parent: str, raw: Raw) -> str:
    identity = json.dumps(_without_cache_marks(raw), sort_keys=True)
    return hashlib.blake2b((parent + identity).encode(), digest_size=16).hexdigest()


def _without_cache_marks(part: Any) -> Any:
    """Clients move `cache_control` between requests, and wrap a string in a part to carry it."""
    if not isinstance(part, dict):
        return part
    bare = {key: value for key, value in part.items() if key != "cache_control"}
    if isinstance(content := bare.get("content"), list):
        parts = bare["content"] = [_without_cache_marks(inner) for inner in content]
        if len(parts) == 1 and isinstance(parts[0], dict) and parts[0].keys() == {"type", "text"}:
            bare["content"] = parts[0]["text"]
    return bare
