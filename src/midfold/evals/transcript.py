"""One conversation. It and views of it are read and measured by one rule for every strategy."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from itertools import pairwise, takewhile
from typing import Any

from midfold.evals.matching import Plain, Texts, plain
from midfold.evals.probes import Json, Probe
from midfold.files.problems import MALFORMED, explain
from midfold.formats import FORMATS, detect_format, get_format
from midfold.formats.content import as_json
from midfold.formats.message import Call, Format, Message, take_call
from midfold.formats.tokens import MESSAGE_TOKENS, message_tokens
from midfold.text.tokens import estimate

_count = lru_cache(maxsize=50_000)(estimate)
_tokens = partial(message_tokens, count=_count)


@lru_cache(maxsize=4_096)
def plain_text(message: Message) -> Plain:
    return plain(message.full_text)


def count_tokens(messages: Sequence[Json]) -> int:
    """What these messages cost by the counter that evals hold every strategy to."""
    read = get_format(detect_format(messages)).read
    return sum(_tokens(read(message)) for message in messages)


def shared_start(view: list[Json], other: list[Json]) -> Iterator[Json]:
    pairs = zip(view, other, strict=False)
    return (message for message, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def fault_in(messages: Any, format: Format, first: int = 1) -> str | None:
    """Why these are not messages in this format, if they are not."""
    if not isinstance(messages, list):
        return f"this is a {type(messages).__name__}"
    for number, message in enumerate(messages, first):
        if not isinstance(message, dict):
            return f"message {number} is not an object"
        try:
            format.read(message)
        except MALFORMED as error:
            cause = error if type(error) is ValueError else explain(error)
            return f"message {number} is not in the {format.name} format: {cause}"
    return None


@dataclass(frozen=True)
class Transcript:
    name: str
    messages: list[Json]
    format: Format = FORMATS["openai"]
    system: str = ""  # Sent outside the messages, as Anthropic's is.
    tools: tuple[Json, ...] = ()
    _kept: list[Json] = field(default_factory=list, init=False, compare=False, repr=False)

    def read(self, raw: Json) -> Message:
        return self._read.get(id(raw)) or self.format.read(raw)

    def keep(self, raw: Json) -> Json:
        """Read once a message that a strategy has made, and will send many times unchanged."""
        self._kept.append(raw)
        self._read[id(raw)] = message = self.format.read(raw)
        self._tokens[id(raw)] = _tokens(message)
        return raw

    def tokens(self, messages: Iterable[Json]) -> int:
        return sum(self._tokens.get(id(raw)) or _tokens(self.read(raw)) for raw in messages)

    def text(self, messages: Iterable[Json]) -> str:
        return "\n".join(self.read(raw).full_text for raw in messages)

    def searchable(self, messages: Iterable[Json]) -> Plain:
        """All that the model would read, the system prompt included."""
        texts = (plain_text(self.read(raw)) for raw in messages)
        return Plain("\n".join([plain(self.system), *texts]))

    def overhead(self, more_tools: Sequence[Json] = ()) -> int:
        """Tokens that every request spends outside its messages."""
        tools = [*self.tools, *more_tools]
        system_tokens = MESSAGE_TOKENS + _count(self.system) if self.system else 0
        return system_tokens + (_count(as_json(tools)) if tools else 0)

    @cached_property
    def requests(self) -> list[int]:
        """How many messages there were each time that the model was asked for a reply."""
        roles = enumerate(pairwise(self.read(raw).role for raw in self.messages), 1)
        return [at for at, (before, role) in roles if role == "assistant" != before]

    @cached_property
    def turn_starts(self) -> list[int]:
        """A turn is a user message and one round of tools. Each further round is another turn."""
        starts: list[int] = []
        messages, rounds, previous = self.messages, 0, "system"
        for step in self.steps(messages):
            role = self.read(messages[step.start]).role
            has_calls = any(self.read(raw).client_calls for raw in messages[step])
            if (role == "user" != previous) or (has_calls and rounds):
                starts.append(step.start)
            rounds = 0 if role == "user" else rounds + has_calls
            previous = role
        return starts

    def turns_in(self, loaded: int) -> int:
        return max(bisect_right(self.turn_starts, loaded - 1), 1)

    def first_mention(self, value: str) -> int | None:
        return self._first_mention(value)

    def starts_step(self, messages: Sequence[Json], position: int) -> bool:
        """A step is one message, or one reply with its results: what a cut may not divide."""
        if position == 0:
            return True
        message = self.read(messages[position])
        if message.role == "assistant" and self.format.splits_replies:
            return self.read(messages[position - 1]).role != "assistant"
        return message.role != "tool" and not message.client_results

    def steps(self, messages: Sequence[Json]) -> Iterator[slice]:
        start = 0
        for end in range(1, len(messages) + 1):
            if end == len(messages) or self.starts_step(messages, end):
                yield slice(start, end)
                start = end

    def unpaired(self, messages: Sequence[Json]) -> str | None:
        """What a provider would refuse these messages for, if anything."""
        for step in self.steps(messages):
            waiting: list[Call] = []
            for message in map(self.read, messages[step]):
                waiting += message.client_calls
                for result in message.client_results:
                    if not take_call(waiting, result.call_id):
                        return f"The result {result.call_id!r} has no call before it."
            if waiting:
                return f"The call {waiting[0].id!r} has no result after it."
        return None

    @cached_property
    def _first_mention(self) -> Callable[[str], int | None]:
        return cache(Texts(plain_text(self.read(raw)) for raw in self.messages).first_mention)

    @cached_property
    def _read(self) -> dict[int, Message]:
        """Views are mostly this conversation's own objects, which live as long as it does."""
        return {id(raw): self.format.read(raw) for raw in self.messages}

    @cached_property
    def _tokens(self) -> dict[int, int]:
        return {key: _tokens(message) for key, message in self._read.items()}


@dataclass(frozen=True)
class Case:
    transcript: Transcript
    probes: tuple[Probe, ...]
    measured: int = 0  # How many of its requests, from the first, have their views measured.
