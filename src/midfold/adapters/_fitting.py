"""What every adapter does for one conversation, whatever the framework."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from midfold import MidfoldError, Session, View
from midfold.adapters._converting import Conversions
from midfold.distribution import install_command
from midfold.formats.origin import with_origin

Json = dict[str, Any]

# The engine removes Claude's SIGNED_THINKING from a chat message once a fold has voided it.
# Other models' reasoning has to stay with its reply, so it goes in this field.
REASONING = "reasoning"
MAX_IDLE = 32  # conversations that are held, ready for their next run


@dataclass(frozen=True)
class Request:
    """All that a framework is about to send, in the engine's terms."""

    messages: list[Json]
    tools: list[Json]
    system: str | None


@dataclass(frozen=True)
class RunKey:
    """Whose run it is, and the framework's id for its conversation."""

    scope: str | None
    id: str | None
    is_id_made_up: bool


class Adapter:
    """Fits each request to the session's budget, offers `recall` and recovers from overflow.

    Args:
        scope: Maps the run's context to its user's scope, within which memory is shared.
        pin: Maps the history, as the engine sees it, to the positions that must not be folded.
        on_view: Is called with each View before it is sent.
    """

    def __init__(
        self,
        session: Session,
        *,
        scope: Callable[[Any], str] | None = None,
        pin: Callable[[list[Json]], Iterable[int]] | None = None,
        on_view: Callable[[View], object] | None = None,
    ) -> None:
        if not isinstance(session, Session):
            raise MidfoldError(
                f"Midfold takes a Session, not {type(session).__name__}: "
                "write Midfold(Session(budget=8_000))."
            )
        if scope is not None and not callable(scope):
            raise MidfoldError(
                "`scope` is a function from the run's context to its user's scope. "
                f"For one scope, write Session(..., scope={scope!r})."
            )
        self.session, self.scope, self.pin, self.on_view = session, scope, pin, on_view
        self._idle: dict[RunKey, Fitter] = {}

    def _run_key(self, context: object, id: str | None, is_id_made_up: bool = False) -> RunKey:
        scope = self.scope(context) if self.scope else None
        if self.scope and not (isinstance(scope, str) and scope.strip()):
            raise MidfoldError(
                f"The `scope` function returned {scope!r:.60}, so this run is nobody's. "
                "It must return the user's scope, as a string that is not empty."
            )
        return RunKey(scope, id, is_id_made_up)

    def _start(self, key: RunKey, format: str = "openai") -> Fitter:
        """A fork of a named session keeps that name only for the history that continues it."""
        if idle := self._idle.pop(key, None):  # Taken out, so that no two runs share it.
            return idle
        name = None if self.session.name else key.id
        session = self.session.fork(name, scope=key.scope, format=format)
        # A made-up id may name a new conversation, but must not split one that is stored.
        return Fitter(self, key, session.fork() if name and key.is_id_made_up else session)

    def _hold(self, fitter: Fitter) -> bool:
        """Keeps a conversation that has an id, so that its next run reads only what is new."""
        if not fitter.key.id or fitter.key.is_id_made_up or self.session.name:
            return False
        self._idle[fitter.key] = fitter
        for key in list(self._idle)[:-MAX_IDLE]:
            self._idle.pop(key, None)
        return True


@dataclass(frozen=True)
class Fitter:
    """Fits one conversation's requests, and answers its calls of `recall`."""

    adapter: Adapter
    key: RunKey
    session: Session
    conversions: Conversions[Any] = field(default_factory=Conversions)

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
        pin = self.adapter.pin
        pinned = list(pin(request.messages)) if pin else []
        return self.session.fit(
            request.messages, tools=request.tools, system=request.system, pin=pinned
        )

    def _announce(self, view: View) -> View:
        if self.adapter.on_view:
            self.adapter.on_view(view)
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
    return ImportError(f"This adapter needs the {extra} extra: {install_command(extra)}")


def from_program(content: str | list[Json]) -> Json:
    """A program's output in the user's role, marked so that it is never taken for their words."""
    return with_origin({"role": "user", "content": content}, "program")
