"""Asks the model, and keeps each reply, so that a run resumes where it stopped."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic_ai import messages as parts
from pydantic_ai.direct import model_request
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from rich.console import Console

from midfold import home
from midfold.agent.masking import mask
from midfold.agent.models import OpenModel, explain_failure, open_model
from midfold.evals.calls import function_of
from midfold.evals.probes import Json
from midfold.formats.message import Call, Message
from midfold.formats.overflow import parse_overflow
from midfold.store import open_database
from midfold.store.database import Database

_FORMAT = [["CREATE TABLE eval_replies (request TEXT PRIMARY KEY, reply TEXT NOT NULL)"]]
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
    _variant: str  # Tells apart two models with one label.

    @property
    def room(self) -> int:
        return self.opened.window - self.opened.max_output

    def ask(
        self, messages: Sequence[Message], tools: Sequence[Json] = (), **settings: Any
    ) -> Message | None:
        """The reply, or None if the request was refused as too long."""
        settings = {**self.opened.settings, **settings}
        request = [self.opened.label + self._variant, list(map(asdict, messages)), tools, settings]
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        if rows := self._replies.read("SELECT reply FROM eval_replies WHERE request = ?", [key]):
            text, calls = json.loads(rows[0][0])
            return Message("assistant", text, tuple(Call(**call) for call in calls))
        if reply := self._request(messages, tools, cast(ModelSettings, settings)):
            row = [key, json.dumps([reply.text, list(map(asdict, reply.calls))])]
            insert = "INSERT INTO eval_replies VALUES (?, ?) ON CONFLICT DO NOTHING"
            self._replies.write(lambda transaction: transaction.execute(insert, row))
        return reply

    def _request(
        self, messages: Sequence[Message], tools: Sequence[Json], settings: ModelSettings
    ) -> Message | None:
        send = partial(
            model_request,
            self.opened.model,
            list(_history(messages, mask if self.opened.is_hosted else str)),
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
        yield CachedModel(opened, replies, portal, _variant(spec, base_url))


def _variant(spec: str, base_url: str | None) -> str:
    kind, _, file = spec.strip().partition(":")
    if kind == "local" and file:
        path = Path(file).expanduser().resolve()
        return f" {path} {path.stat().st_size} {path.stat().st_mtime_ns}"
    return urlsplit(base_url or "").path


def _history(
    messages: Sequence[Message], clean: Callable[[str], str]
) -> Iterator[parts.ModelMessage]:
    names: dict[str, str] = {}
    for is_reply, run in groupby(messages, lambda message: message.role == "assistant"):
        said: list[Any] = []
        for message in run:
            names |= {call.id: call.name for call in message.calls}
            said += [
                parts.ToolReturnPart(names[result.call_id], clean(result.text), result.call_id)
                for result in message.results
            ]
            if message.text:
                said.append(_TEXT_PARTS[message.role](clean(message.text)))
            said += [parts.ToolCallPart(c.name, clean(c.arguments), c.id) for c in message.calls]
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
