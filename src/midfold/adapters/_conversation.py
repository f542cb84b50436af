"""What every adapter does for one conversation, whatever the framework."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from midfold import MidfoldError, Session, View

Json = dict[str, Any]
Pin = Callable[[list[Json]], Iterable[int]]
OnView = Callable[[View], object]

# The engine removes Claude's SIGNED_THINKING from a chat message once a fold has voided it.
# Other models' reasoning has to stay with its reply, so it goes in this field.
REASONING = "reasoning"


@dataclass(frozen=True)
class Request:
    """All that a framework is about to send, in the engine's terms."""

    messages: list[Json]
    tools: list[Json]
    system: str | None
    pinned: Sequence[int] = ()


@dataclass(frozen=True)
class Settings:
    """The arguments that all adapters take. Runs share these, and never a Conversation."""

    session: Session
    pin: Pin | None
    on_view: OnView | None

    def __post_init__(self) -> None:
        if not isinstance(self.session, Session):
            raise MidfoldError(
                f"Midfold takes a Session, not {type(self.session).__name__}: "
                "write Midfold(Session(budget=8_000))."
            )

    def start(self, name: str | None, format: str = "openai") -> Conversation:
        """`name` is the framework's id for the conversation. A named session overrides it."""
        return Conversation(self, self.session.fork(self.session.name or name, format=format))


@dataclass(frozen=True)
class Conversation:
    settings: Settings
    session: Session

    def fit(self, request: Request) -> View:
        return self._announce(self._fit(request))

    async def afit(self, request: Request) -> View:
        # The store and the memory block, and other conversations share the event loop.
        return self._announce(await asyncio.to_thread(self._fit, request))

    def observe(self, input_tokens: int | None) -> None:
        if input_tokens:  # Frameworks give 0 where a server reports no usage.
            self.session.observe(input_tokens=input_tokens)

    def recall(self, arguments: Json) -> str:
        """Answer the model's call, in which any argument may be null or made up."""
        return self.session.recall(
            query=arguments.get("query"),
            ref=arguments.get("ref"),
            offset=arguments.get("offset") or 0,
        )

    def _fit(self, request: Request) -> View:
        pin = self.settings.pin
        pinned = [*request.pinned, *(pin(request.messages) if pin else ())]
        return self.session.fit(
            request.messages, tools=request.tools, system=request.system, pin=pinned
        )

    def _announce(self, view: View) -> View:
        if self.settings.on_view:
            self.settings.on_view(view)
        return view


def tool_schema(name: str, description: str | None, parameters: Json) -> Json:
    function = {"name": name, "description": description or "", "parameters": parameters}
    return {"type": "function", "function": function}


def tool_call(id: str | None, name: str, arguments: str) -> Json:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "text")


def parse_arguments(text: str) -> Json:
    """Anything but an object counts as no arguments, to which recall answers with advice."""
    try:
        arguments = json.loads(text)
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def missing_extra(extra: str) -> ImportError:
    return ImportError(f"This adapter needs the {extra} extra: pip install 'midfold[{extra}]'")


def as_material(content: str | list[Json]) -> Json:
    """A program's output in the user's role, marked so that it is never taken for their words."""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {"role": "user", "content": [{"type": "text", "text": "<tool_output>"}, *parts]}
