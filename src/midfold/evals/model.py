"""Asks the model, and keeps each reply, so that a run resumes where it stopped."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, cast

from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic import TypeAdapter
from pydantic_ai import messages as parts
from pydantic_ai.direct import model_request
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from rich.console import Console

from midfold import home
from midfold.evals.calls import function_of
from midfold.evals.probes import Json
from midfold.formats.message import Call, Message
from midfold.formats.overflow import parse_overflow
from midfold.models import OpenModel, explain_failure, open_model
from midfold.models.masking import MaskingModel
from midfold.store import open_database
from midfold.store.database import Database

_FORMAT = [["CREATE TABLE eval_replies (request TEXT PRIMARY KEY, reply TEXT NOT NULL)"]]
_REPLY = TypeAdapter(tuple[str, tuple[Call, ...]])
_TEXT_PARTS: dict[str, Callable[[str], Any]] = {
    "system": parts.SystemPromptPart,
    "user": parts.UserPromptPart,
    "assistant": parts.TextPart,
}


@dataclass(frozen=True)
class CachedModel:
    opened: OpenModel
    _replies: Database
    _portal: BlockingPortal  # An event loop of our own, in case the caller is running one.

    @property
    def room(self) -> int:
        return self.opened.window - self.opened.max_output

    def ask(
        self, messages: Sequence[Message], tools: Sequence[Json] = (), **settings: Any
    ) -> Message | None:
        """The reply, or None if the request was refused as too long."""
        settings = {**self.opened.settings, **settings}
        messages = list(map(_sendable, messages))
        request = [self.opened.identity, list(map(_keyed, messages)), tools, settings]
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        if rows := self._replies.read("SELECT reply FROM eval_replies WHERE request = ?", [key]):
            return Message("assistant", *_REPLY.validate_python(json.loads(rows[0][0])))
        if reply := self._request(messages, tools, cast(ModelSettings, settings)):
            row = [key, json.dumps(_REPLY.dump_python((reply.text, reply.calls)))]
            insert = "INSERT INTO eval_replies VALUES (?, ?) ON CONFLICT DO NOTHING"
            self._replies.write(lambda transaction: transaction.execute(insert, row))
        return reply

    def _request(
        self, messages: Sequence[Message], tools: Sequence[Json], settings: ModelSettings
    ) -> Message | None:
        send = partial(
            model_request,
            MaskingModel(self.opened.model) if self.opened.leaves_machine else self.opened.model,
            list(_history(messages)),
            model_settings=settings,
            model_request_parameters=ModelRequestParameters(function_tools=_definitions(tools)),
        )
        try:
            response = self._portal.call(send)
        except Exception as error:
            if parse_overflow(error):
                return None
            raise explain_failure(error, self.opened) or error from None
        calls = (
            Call(c.tool_call_id, c.tool_name, c.args_as_json_str()) for c in response.tool_calls
        )
        return Message("assistant", response.text or "", tuple(calls))


@contextmanager
def open_cached_model(
    spec: str, base_url: str | None, window: int | None, console: Console | None
) -> Iterator[CachedModel]:
    with (
        open_model(spec, base_url, window, console) as opened,
        closing(open_database(home.data_folder() / "evals.db")) as replies,
        start_blocking_portal() as portal,
    ):
        replies.migrate("evals", _FORMAT)
        yield CachedModel(opened, replies, portal)


def _keyed(message: Message) -> Json:
    """Part of the store's format: with other fields in a request's key, no reply would be found."""

    def fields(value: object, *names: str) -> Json:
        return {name: getattr(value, name) for name in names}

    return fields(message, "role", "text", "media_tokens", "opaque") | {
        "calls": [fields(call, "id", "name", "arguments", "kind") for call in message.calls],
        "results": [fields(result, "call_id", "text", "is_error") for result in message.results],
    }


def _sendable(message: Message) -> Message:
    """What a provider's own tools and compactions left is told as text, to a model without them."""
    calls, results = message.client_calls, message.client_results
    told = replace(
        message,
        calls=tuple(call for call in message.calls if call.is_server),
        results=tuple(result for result in message.results if result.is_server),
    )
    return replace(message, text=told.full_text, calls=calls, results=results)


def _history(messages: Sequence[Message]) -> Iterator[parts.ModelMessage]:
    names: dict[str, str] = {}
    for is_reply, run in groupby(messages, lambda message: message.role == "assistant"):
        said: list[Any] = []
        for message in run:
            names |= {call.id: call.name for call in message.calls}
            said += [
                parts.ToolReturnPart(names[r.call_id], r.text, r.call_id) for r in message.results
            ]
            if message.text:
                said.append(_TEXT_PARTS[message.role](message.text))
            said += [parts.ToolCallPart(c.name, c.arguments, c.id) for c in message.calls]
        if said:
            yield parts.ModelResponse(said) if is_reply else parts.ModelRequest(said)


def _definitions(tools: Sequence[Json]) -> list[ToolDefinition]:
    return [
        ToolDefinition(
            name=function["name"],
            description=function.get("description"),
            parameters_json_schema=function.get("parameters")
            or function.get("input_schema")
            or {"type": "object", "properties": {}},
        )
        for function in map(function_of, tools)
        if "name" in function
    ]
