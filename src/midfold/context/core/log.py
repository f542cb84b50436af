"""One conversation's history as the engine holds it: entries, grouped into steps."""

import copy
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from midfold.context.core.links import End, Link, Pairing
from midfold.context.core.records import Record, records_of, show_call
from midfold.formats import detect_format
from midfold.formats.cache_marks import without_marks
from midfold.formats.message import Call, Format, Message, Raw, Role, Unchanging
from midfold.formats.tokens import message_tokens
from midfold.text.tokens import Count

MAX_OPENING = 3  # user messages in a row that still count as the first request
PROMPT_DIGEST = "-"

Mask = Callable[[str], str]


@dataclass(frozen=True, eq=False)
class LogEntry:
    """One message of the history."""

    position: int
    hash: str  # of its content
    digest: str  # of all up to here, but for the system prompt, which may hold a clock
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
    def has_recall(self) -> bool:
        return any(call and call.name == "recall" for call in self.answers)

    @property
    def is_request(self) -> bool:
        return self.message.is_request

    @cached_property
    def tokens(self) -> int:
        return message_tokens(self.message, self.count)

    @cached_property
    def records(self) -> tuple[Record, ...]:
        return records_of(self.message)


@dataclass(frozen=True, eq=False)
class Step:
    """Messages that stay or go together: one message, or a reply's calls and their results."""

    entries: tuple[LogEntry, ...]
    waiting: tuple[Call, ...] = ()  # calls that have no result
    has_strays: bool = False  # results that have no call, or calls that were given up
    carried: tuple[Link, ...] = ()  # earlier steps' calls that are open when it starts
    open: tuple[Link, ...] = ()  # the calls that are open when it ends

    @cached_property
    def counted(self) -> dict[object, int]:
        """The tokens of forms in which it has been shown, since to build one is slow."""
        return {}

    @cached_property
    def links(self) -> tuple[Link, ...]:
        return tuple(dict.fromkeys(self.carried + self.open))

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
    def __init__(self, format: Format, count: Count, mask: Mask | None = None) -> None:
        self.format = format
        self.mask = mask
        self.count = count
        self.messages: Sequence[Any] = ()  # the caller's own objects
        self.entries: list[LogEntry] = []
        self.steps: list[Step] = []
        self.states: list[LogEntry] = []  # what changes later turns, other than the system prompt
        self.ends: dict[Link, End] = {}
        self._step_numbers: list[int] = []
        self._copies: list[Any] = []  # to notice a message that was edited in place

    def follow(self, messages: Iterable[Any]) -> None:
        """Take the caller's history, reading only from the first message that is new."""
        messages = list(messages)
        same = min(len(messages), len(self._copies))
        del self._copies[same:]
        try:
            if messages[:same] != self._copies:
                for position in (i for i in range(same) if messages[i] != self._copies[i]):
                    if not self._take(position, messages[position]):
                        break
            for position in range(len(self._copies), len(messages)):
                self._take(position, messages[position])
        finally:
            self._truncate(len(self._copies))
        self.messages = messages

    @property
    def prompt_length(self) -> int:
        """How many system messages open the history."""
        return next((e.position for e in self.entries if e.role != "system"), len(self.entries))

    @property
    def version(self) -> str:
        """Changes with any message."""
        prompt = [entry.hash for entry in self.entries[: self.prompt_length]]
        return "".join([*prompt, *(entry.digest for entry in self.entries[-1:])])

    def raw(self, position: int) -> Raw:
        """A private copy of a message as plain data."""
        raw: Raw = plain(self._copies[position])
        return raw

    def step_number(self, position: int) -> int:
        return self._step_numbers[position] if position < len(self.entries) else len(self.steps)

    def step_at(self, position: int) -> Step:
        return self.steps[self._step_numbers[position]]

    def newest(self, role: Role) -> LogEntry | None:
        return next((entry for entry in reversed(self.entries) if entry.role == role), None)

    def newest_request(self) -> LogEntry | None:
        return next((entry for entry in reversed(self.entries) if entry.is_request), None)

    def newest_reply(self) -> int:
        """Where it starts. A reply that the server paused goes on in a further message."""
        reply = self.newest("assistant")
        start = reply.position if reply else 0
        while start and self.entries[start - 1].role == "assistant":
            start -= 1
        return start

    def has_server_passes(self, position: int) -> bool:
        """Whether the server ran tools, or compacted, for the reply that starts here."""
        for later in range(position, len(self.entries)):
            message = self.entries[later].message
            if message.has_server_work:
                return True
            if message.role != "assistant":
                break
        return False

    def head(self) -> list[Step]:
        """The system prompt and the first request."""
        system = self.prompt_length
        first = next((e.position for e in self.entries if e.role == "user"), None)
        if first is None:
            return self.steps[:system]
        after = self.entries[first : first + MAX_OPENING + 1]
        opening = next((i for i, entry in enumerate(after) if entry.role != "user"), 1)
        number = self.step_number(first)
        return self.steps[:system] + self.steps[number : number + opening]

    def _take(self, position: int, given: Any) -> bool:
        """Whether the messages after it still stand."""
        try:
            raw = plain(given)
            if not isinstance(raw, dict):
                raise ValueError(f"it is a {type(given).__name__}, not a dict")
            message = self.format.read(raw)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(self._complaint(position, given, error)) from error
        message = _masked(message, self.mask) if self.mask else message
        hash = content_hash(raw)
        parent = self.entries[position - 1].digest if position else ""
        is_prompt = message.role == "system" and parent == position * PROMPT_DIGEST
        digest = parent + PROMPT_DIGEST if is_prompt else _hashed(parent + hash)
        stands = position < len(self.entries) and self.entries[position].digest == digest
        if not stands:
            del self._copies[position:]
            self._truncate(position)
            self._append(hash, digest, message)
        elif is_prompt:
            entry = self.entries[position] = LogEntry(position, hash, digest, message, self.count)
            self.steps[position] = Step((entry,))
        if not isinstance(given, Unchanging):
            given = raw if raw == given else copy.deepcopy(given)
        self._copies[position : position + 1] = [given]
        return stands

    def _complaint(self, position: int, given: Any, error: Exception) -> str:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        likely = detect_format([given]) if isinstance(given, dict) else self.format.name
        hint = f' Did you mean format="{likely}"?' if likely != self.format.name else ""
        return f'Message {position} is not in the "{self.format.name}" format: {cause}.{hint}'

    def _append(self, hash: str, digest: str, message: Message) -> None:
        open = self.steps[-1].open if self.steps else ()
        step = self.steps.pop() if self._continues_step(message) else Step((), carried=open)
        position, pairing = len(self.entries), Pairing([*step.waiting], [*open])
        answers = tuple(pairing.take(message, position))
        entry = LogEntry(position, hash, digest, message, self.count, answers)
        self.entries.append(entry)
        self._step_numbers.append(len(self.steps))
        self.ends |= pairing.ended
        if message.state and not digest.startswith(PROMPT_DIGEST):
            self.states.append(entry)
        entries, strays = (*step.entries, entry), step.has_strays or pairing.has_strays
        self.steps.append(
            Step(entries, (*pairing.waiting,), strays, step.carried, (*pairing.open,))
        )

    def _continues_step(self, message: Message) -> bool:
        if not self.steps:
            return False
        step = self.steps[-1]
        if not self.format.splits_replies:
            return bool(step.waiting and message.client_results)
        if step.entries[0].role != "assistant":
            return False
        if message.role == "system" or (message.client_results and not step.open):
            return bool(step.waiting)
        return message.role == "tool" or message.role == self.entries[-1].role == "assistant"

    def _truncate(self, length: int) -> None:
        if length >= len(self.entries):
            return
        number = self._step_numbers[length]
        start = self.steps[number].position
        self.states = [entry for entry in self.states if entry.position < start]
        self.ends = {link: end for link, end in self.ends.items() if end.position < start}
        survivors = self.entries[start:length]
        del self.entries[start:], self._step_numbers[start:], self.steps[number:]
        for entry in survivors:
            self._append(entry.hash, entry.digest, entry.message)


def _masked(message: Message, mask: Mask) -> Message:
    """Before anything is cut from it: an excerpt could hold a credential without its name."""
    calls = tuple(replace(call, arguments=mask(call.arguments)) for call in message.calls)
    results = tuple(replace(result, text=mask(result.text)) for result in message.results)
    text, summary = mask(message.text), mask(message.summary)
    return replace(message, text=text, summary=summary, calls=calls, results=results)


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


def content_hash(raw: Raw) -> str:
    return _hashed(json.dumps(without_marks(raw), sort_keys=True))


def _hashed(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
