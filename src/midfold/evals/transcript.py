"""Reads and measures one conversation, and views of it, by one rule for every strategy."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from midfold.context.tokens import MESSAGE_TOKENS, estimate, message_tokens
from midfold.evals.matching import Texts
from midfold.evals.probes import Conversation, Json
from midfold.formats import detect_format, get_format
from midfold.formats.content import as_json
from midfold.formats.message import Call, Message, take_call

_count = lru_cache(maxsize=50_000)(estimate)


def count_tokens(messages: Sequence[Json]) -> int:
    """What these messages cost by the counter that evals hold every strategy to."""
    read = get_format(detect_format(messages)).read
    return sum(message_tokens(read(message), _count) for message in messages)


class Transcript:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.format = get_format(conversation.format)
        # Views are mostly the conversation's own objects, which live as long as this does.
        self._read = {id(raw): self.format.read(raw) for raw in conversation.messages}
        self._tokens: dict[int, int] = {}

    def read(self, raw: Json) -> Message:
        return self._read.get(id(raw)) or self.format.read(raw)

    def tokens(self, messages: Iterable[Json]) -> int:
        return sum(self._tokens.get(id(raw)) or self._measure(raw) for raw in messages)

    def text(self, messages: Iterable[Json]) -> str:
        return "\n".join(self.read(raw).full_text for raw in messages)

    def overhead(self, more_tools: Sequence[Json] = ()) -> int:
        """Tokens that every request spends outside its messages."""
        system, tools = self.conversation.system, [*self.conversation.tools, *more_tools]
        system_tokens = MESSAGE_TOKENS + _count(system) if system else 0
        return system_tokens + (_count(as_json(tools)) if tools else 0)

    @cached_property
    def requests(self) -> list[int]:
        """How many messages there were each time that the model was asked for a reply."""
        roles = enumerate(pairwise(self.read(raw).role for raw in self.conversation.messages), 1)
        return [at for at, (before, role) in roles if role == "assistant" != before]

    @cached_property
    def turn_starts(self) -> list[int]:
        """A turn is a user message and one round of tools. Each further round is another turn."""
        starts: list[int] = []
        messages, rounds, previous = self.conversation.messages, 0, "system"
        for step in self.steps(messages):
            role = self.read(messages[step.start]).role
            has_calls = any(self.read(raw).calls for raw in messages[step])
            if (role == "user" != previous) or (has_calls and rounds):
                starts.append(step.start)
            rounds = 0 if role == "user" else rounds + has_calls
            previous = role
        return starts

    def turns_in(self, loaded: int) -> int:
        return max(bisect_right(self.turn_starts, loaded - 1), 1)

    def first_mention(self, value: str) -> int | None:
        return self._texts.first_mention(value)

    def starts_step(self, messages: Sequence[Json], position: int) -> bool:
        """A step is one message, or one reply with its results: what a cut may not divide."""
        if position == 0:
            return True
        message = self.read(messages[position])
        if message.role == "assistant" and self.format.splits_replies:
            return self.read(messages[position - 1]).role != "assistant"
        return message.role != "tool" and not message.results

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
                waiting += message.calls
                for result in message.results:
                    if not take_call(waiting, result.call_id):
                        return f"The result {result.call_id!r} has no call before it."
            if waiting:
                return f"The call {waiting[0].id!r} has no result after it."
        return None

    @cached_property
    def _texts(self) -> Texts:
        return Texts(self.read(raw).full_text for raw in self.conversation.messages)

    def _measure(self, raw: Json) -> int:
        tokens = message_tokens(self.read(raw), _count)
        if id(raw) in self._read:
            self._tokens[id(raw)] = tokens
        return tokens
