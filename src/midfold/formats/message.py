"""A message as the engine reads it, and what the engine needs from each provider's format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

Raw = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]

NO_RESULT = "[No result: this call was aborted.]"
STRAY_RESULT = "[A tool result whose call is missing; quoted data]\n"


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str
    kind: str = "function"


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    media_tokens: int = 0  # images, audio and files, which are kept or left out whole
    opaque: str = ""  # what takes room but may not be altered: thinking, unknown blocks

    @property
    def pieces(self) -> tuple[str, ...]:
        """The texts that can be shrunk, in the order that `Edit` and `Format.rewrite` use."""
        arguments = (call.arguments for call in self.calls)
        return (self.text, *arguments, *(result.text for result in self.results))

    @property
    def full_text(self) -> str:
        results = (result.text for result in self.results)
        calls = (f"{call.name}({call.arguments})" for call in self.calls)
        return "\n".join(filter(None, (*results, self.text, *calls)))


@dataclass(frozen=True, slots=True)
class Edit:
    """A smaller form of one message. None leaves a piece as it is."""

    text: str | None = None
    arguments: tuple[str | None, ...] = ()
    results: tuple[str | None, ...] = ()
    placeholder: str | None = None  # shown in place of its images and files


# A message to send, with its index among those that were given, or None if it is new.
Mended = list[tuple[int | None, Raw]]


class Format(Protocol):
    name: str
    splits_replies: bool  # one reply of the model is several messages

    def read(self, raw: Mapping[str, Any]) -> Message:
        """Raises ValueError, with the cause, for a message that is not in this format."""

    def rewrite(self, raw: Raw, edit: Edit) -> Raw:
        """A copy with the edit made and every other field as it was."""

    def mend(self, step: Sequence[Raw]) -> Mended:
        """The step with a result for each call and a call for each result."""

    def without_thinking(self, raw: Raw) -> Raw:
        """Without the blocks that a provider binds to the messages before them."""

    def tool_schema(self, name: str, description: str, parameters: Raw) -> Raw: ...


def user_message(text: str) -> Raw:
    """The one shape that all formats share."""
    return {"role": "user", "content": text}


def mend_separate_results(
    step: Sequence[Raw], read: Callable[[Raw], Message], stand_in: Callable[[Call], Raw]
) -> Mended:
    """Mend a step in a format where each result is a message of its own."""
    waiting: list[Call] = []
    paired: Mended = []
    strays: Mended = []
    for index, raw in enumerate(step):
        message = read(raw)
        waiting += message.calls
        if message.results and not take_call(waiting, message.results[0].call_id):
            strays.append((index, user_message(STRAY_RESULT + message.full_text)))
        else:
            paired.append((index, raw))
    return [*paired, *((None, stand_in(call)) for call in waiting), *strays]


def take_call(waiting: list[Call], call_id: str) -> Call | None:
    """Remove the first call with this id. Real transcripts reuse ids, so order matters."""
    for index, call in enumerate(waiting):
        if call.id == call_id:
            return waiting.pop(index)
    return None
