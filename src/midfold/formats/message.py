"""A message as the engine reads it, and what the engine needs from each provider's format."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from midfold.formats.media import Media
from midfold.formats.origin import Origin

Raw = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]


class Unchanging(Raw):
    """A message that an adapter made and will never edit, so the log need not watch it."""


NO_RESULT = "[No result: this call was aborted.]"
STRAY_RESULT = "[A tool result whose call is missing; quoted data]\n"
# The kinds of call whose result may come in a later step.
SERVER = "server"  # the provider runs it, and gives its result inside a reply
ASYNC = "async"  # the caller runs it, while the conversation goes on


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str
    kind: str = "function"

    @property
    def is_server(self) -> bool:
        return self.kind == SERVER


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    text: str
    is_error: bool = False
    kind: Literal["final", "running", "server"] = "final"  # More may follow one that is running.

    @property
    def is_server(self) -> bool:
        return self.kind == SERVER


@dataclass(frozen=True, slots=True)
class State:
    """What a message changes for all the turns after it.

    A setting holds until the next with its `key`. The key of a change of tools is that change, and
    a compaction's is "tools" if it carries the changes before it.
    """

    kind: Literal["compaction", "tools", "setting", "instruction"]
    key: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    media: tuple[Media, ...] = ()
    opaque: str = ""  # what takes room but may not be altered: thinking, unknown blocks
    origin: Origin = "program"
    sealed_tokens: int = 0  # of encrypted reasoning or an encrypted compaction
    summary: str = ""  # a compaction's text, which may be read but not altered
    state: State | None = None
    callers: tuple[str, ...] = ()  # the ids of the server's calls that it is a part of
    has_citations: bool = False

    @property
    def media_tokens(self) -> int:
        return sum(media.tokens for media in self.media)

    @property
    def has_server_work(self) -> bool:
        """Whether the server did work of its own for it: ran a tool, or compacted."""
        has_tools = self.calls != self.client_calls or self.results != self.client_results
        return has_tools or bool(self.state and self.state.kind == "compaction")

    @property
    def client_calls(self) -> tuple[Call, ...]:
        return tuple(call for call in self.calls if not call.is_server)

    @property
    def client_results(self) -> tuple[Result, ...]:
        return tuple(result for result in self.results if not result.is_server)

    @property
    def is_request(self) -> bool:
        """The user's own words, rather than material that a program sent in the user's role."""
        return self.origin == "user"

    @property
    def pieces(self) -> tuple[str, ...]:
        """The texts that can be shrunk, in the order that `Edit` and `Format.rewrite` use."""
        arguments = (call.arguments for call in self.calls)
        return (self.text, *arguments, *(result.text for result in self.results))

    @property
    def full_text(self) -> str:
        results = (result.text for result in self.results)
        calls = (f"{call.name}({call.arguments})" for call in self.calls)
        return "\n".join(filter(None, (self.summary, *results, self.text, *calls)))


@dataclass(frozen=True, slots=True)
class Edit:
    """A smaller form of one message. None leaves a piece as it is."""

    text: str | None = None
    arguments: tuple[str | None, ...] = ()
    results: tuple[str | None, ...] = ()
    placeholder: str | None = None  # shown in place of its images and files,
    kept_media: tuple[int, ...] = ()  # except for these, by their place in `Message.media`


# A message to send, with its index among those that were given, or None if it is new.
Mended = list[tuple[int | None, Raw]]


class Format(Protocol):
    name: str
    splits_replies: bool  # one reply of the model is several messages
    system_follows_user: bool  # and must precede a reply, or be last

    def read(self, raw: Mapping[str, Any]) -> Message:
        """Raises ValueError, with the cause, for a message that is not in this format."""

    def rewrite(self, raw: Raw, edit: Edit) -> Raw:
        """A copy with the edit made and every other field as it was."""

    def mend(self, step: Sequence[Raw], linked: Collection[str] = ()) -> Mended:
        """The step with a result for each call and a call for each result.

        `linked` has the ids of the calls whose other end is in another step, or still to come.
        """

    def without_thinking(self, raw: Raw) -> Raw:
        """Without the blocks that a provider binds to the messages before them."""

    def with_cache_mark(self, raw: Raw) -> Raw | None:
        """Marked as the end of a prefix to cache. None if it has no part that takes a mark."""

    def tool_schema(self, name: str, description: str, parameters: Raw) -> Raw: ...


def user_message(text: str) -> Raw:
    """The one shape that all formats share."""
    return {"role": "user", "content": text}


def mend_separate_results(
    step: Iterable[tuple[int, Raw]],
    linked: Collection[str],
    read: Callable[[Raw], Message],
    stand_in: Callable[[Call], Raw],
) -> Mended:
    """Mend a step in a format where each result is a message of its own."""
    waiting: list[Call] = []
    paired: Mended = []
    strays: Mended = []
    for index, raw in step:
        message = read(raw)
        waiting += message.client_calls
        ids = [result.call_id for result in message.client_results]
        if ids and not take_call(waiting, ids[0]) and ids[0] not in linked:
            strays.append((index, user_message(STRAY_RESULT + message.full_text)))
        else:
            paired.append((index, raw))
    stand_ins = ((None, stand_in(call)) for call in waiting if call.kind != ASYNC)
    return [*paired, *stand_ins, *strays]


def parted_ids(step: Sequence[Message], linked: Collection[str]) -> set[str]:
    """The server's calls of which the view would hold one end only."""
    calls = {call.id for message in step for call in message.calls if call.is_server}
    results = {r.call_id for message in step for r in message.results if r.is_server}
    callers = {caller for message in step for caller in message.callers}
    return (calls | results | callers) - (calls & results) - set(linked)


def take_call(waiting: list[Call], call_id: str) -> Call | None:
    """Remove the first call with this id. Real transcripts reuse ids, so order matters."""
    for index, call in enumerate(waiting):
        if call.id == call_id:
            return waiting.pop(index)
    return None
