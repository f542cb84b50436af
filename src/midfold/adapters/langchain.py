"""Midfold for LangChain: `create_agent(model, middleware=[Midfold(Session(budget=8_000))])`."""

from __future__ import annotations

import json
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from midfold import Session, View
from midfold.adapters._conversation import (
    REASONING,
    Conversation,
    Json,
    OnView,
    Pin,
    Request,
    Settings,
    as_material,
    missing_extra,
    text_of,
    tool_call,
)
from midfold.context.recall import RECALL_TOOL
from midfold.formats.content import MEDIA_PARTS, as_json, parts_of, text_in
from midfold.formats.openai_chat import SIGNED_THINKING

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.structured_output import ProviderStrategy
    from langchain.tools import ToolRuntime
    from langchain_core import messages as lc
    from langchain_core.tools import StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.config import get_config
except ImportError as error:
    raise missing_extra("langchain") from error

__all__ = ["Midfold"]

THINKING_BLOCKS = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
# Blocks in which a provider's integration repeats a tool call, and the key of its arguments.
CALL_BLOCKS = {"tool_use": "input", "function_call": "arguments", "tool_call": "args"}


class Midfold(AgentMiddleware[Any, Any]):
    """Fits each request to the session's budget, offers `recall` and recovers from overflow.

    `pin` maps the history, as OpenAI chat messages, to the positions that must not be folded.
    `on_view` is called with each View before it is sent.
    """

    def __init__(
        self, session: Session, *, pin: Pin | None = None, on_view: OnView | None = None
    ) -> None:
        self._settings = Settings(session, pin, on_view)
        # Middleware has no object for a run, and the agent's state is the user's. So a conversation
        # waits under the identity of its newest reply, and is forgotten with that object.
        self._waiting: dict[int, Conversation] = {}
        self.tools = [
            StructuredTool(
                name=RECALL_TOOL.name,
                description=RECALL_TOOL.description,
                args_schema=RECALL_TOOL.parameters,
                func=self._recall,
            )
        ]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        conversation, whole = self._resume(request), read_request(request)
        while True:
            fitted = write_view(conversation.fit(whole), whole, request)
            try:
                return self._suspend(conversation, handler(fitted))
            except Exception as error:
                if not conversation.session.overflowed(error):
                    raise

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        conversation, whole = self._resume(request), read_request(request)
        while True:
            fitted = write_view(await conversation.afit(whole), whole, request)
            try:
                return self._suspend(conversation, await handler(fitted))
            except Exception as error:
                if not conversation.session.overflowed(error):
                    raise

    def _resume(self, request: ModelRequest[Any]) -> Conversation:
        history = request.state["messages"]
        name = self._settings.session.name or thread_id()
        # Taken out, so that two branches of one history cannot both continue it.
        waiting = self._waiting.pop(id(newest_reply(history)), None)
        return waiting if waiting and waiting.session.name == name else self._settings.start(name)

    def _suspend(
        self, conversation: Conversation, response: ModelResponse[Any]
    ) -> ModelResponse[Any]:
        if reply := newest_reply(response.result):
            conversation.observe(input_tokens(reply))
            self._waiting[id(reply)] = conversation
            weakref.finalize(reply, self._waiting.pop, id(reply), None)
        return response

    def _recall(self, runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        history = runtime.state["messages"]
        conversation = self._waiting.get(id(newest_reply(history)))
        if conversation is None:  # The run was resumed from a checkpoint.
            conversation = self._settings.start(thread_id())
            conversation.session.fit([read_message(message) for message in history])
        return conversation.recall(arguments)


def newest_reply(history: Sequence[lc.BaseMessage]) -> lc.AIMessage | None:
    return next((m for m in reversed(history) if isinstance(m, lc.AIMessage)), None)


def thread_id() -> str | None:
    thread = get_config().get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def input_tokens(reply: lc.AIMessage) -> int | None:
    # A provider that ran tools itself bills several passes, which says nothing of one.
    if any(block["type"] == "server_tool_call" for block in reply.content_blocks):
        return None
    return reply.usage_metadata["input_tokens"] if reply.usage_metadata else None


def read_request(request: ModelRequest[Any]) -> Request:
    tools = [t if isinstance(t, dict) else convert_to_openai_tool(t) for t in request.tools]
    messages = [read_message(message) for message in request.messages]
    return Request(messages, tools + output_schemas(request.response_format), request.system_prompt)


def output_schemas(strategy: Any) -> list[Json]:
    if specs := getattr(strategy, "schema_specs", None):
        return [spec.json_schema for spec in specs]
    return [ProviderStrategy(strategy.schema).schema_spec.json_schema] if strategy else []


def read_message(message: lc.BaseMessage) -> Json:
    content = read_content(message.content)
    match message:
        case lc.AIMessage():
            return {"role": "assistant", "content": content, **read_reply(message)}
        case lc.ToolMessage():
            return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
        case lc.FunctionMessage():
            return as_material(content)
        case lc.SystemMessage():
            return {"role": "system", "content": content}
        case lc.ChatMessage(role="system" | "developer" | "assistant" as role):
            return {"role": role, "content": content}
    return {"role": "user", "content": content}


def read_content(content: str | list[Any]) -> str | list[Json]:
    if isinstance(content, str):
        return content
    # Clients move cache points between requests, so they are no part of a message's identity.
    return [
        {key: value for key, value in block.items() if key != "cache_control"}
        for block in parts_of(content)
        if block["type"] not in THINKING_BLOCKS and block["type"] not in CALL_BLOCKS
    ]


def read_reply(reply: lc.AIMessage) -> Json:
    fields: Json = {}
    calls = [tool_call(c["id"], c["name"], as_json(c["args"])) for c in reply.tool_calls]
    calls += [
        tool_call(c["id"], c["name"] or "", c["args"] or "") for c in reply.invalid_tool_calls
    ]
    if calls:
        fields["tool_calls"] = calls
    thoughts = [b.get("reasoning", "") for b in reply.content_blocks if b["type"] == "reasoning"]
    if any(map(is_bound_thinking, parts_of(reply.content))):
        fields[SIGNED_THINKING] = "".join(thoughts)
    elif thoughts:
        fields[REASONING] = "".join(thoughts)
    return fields


def is_bound_thinking(block: Mapping[str, Any]) -> bool:
    """Claude's thinking, in Anthropic's own form or in LangChain's standard one."""
    is_signed = block["type"] == "reasoning" and "signature" in block.get("extras", ())
    return is_signed or block["type"] in ("thinking", "redacted_thinking")


def write_view(view: View, whole: Request, request: ModelRequest[Any]) -> ModelRequest[Any]:
    messages: list[Any] = []
    for chat, source in zip(view.messages, view.sources, strict=True):
        if source is None or chat["role"] != whole.messages[source]["role"]:
            messages.append(write_new_message(chat))
        elif chat is whole.messages[source]:
            messages.append(request.messages[source])
        else:
            messages.append(shrink_message(request.messages[source], chat, whole.messages[source]))
    return request.override(messages=messages)


def write_new_message(chat: Json) -> lc.BaseMessage:
    if chat["role"] == "tool":
        return lc.ToolMessage(text_of(chat), tool_call_id=chat["tool_call_id"])
    return lc.HumanMessage(text_of(chat))


def shrink_message(message: lc.BaseMessage, chat: Json, whole: Json) -> lc.BaseMessage:
    if chat["content"] != whole["content"]:
        message = message.model_copy(update={"content": shrink_content(message.content, chat)})
    if not isinstance(message, lc.AIMessage):
        return message
    if SIGNED_THINKING in whole and SIGNED_THINKING not in chat:
        blocks = [b for b in parts_of(message.content) if not is_bound_thinking(b)]
        message = message.model_copy(update={"content": blocks})
    pairs = zip(chat.get("tool_calls", ()), whole.get("tool_calls", ()), strict=True)
    for position, (after, before) in enumerate(pairs):
        if after != before:
            message = with_arguments(message, position, after["function"]["arguments"])
    return message


def shrink_content(content: str | list[Any], chat: Json) -> str | list[Any]:
    """The shrunk text in place of the first block of text, and the media if the engine kept it."""
    if isinstance(content, str):
        return text_of(chat)
    blocks = parts_of(content)
    texts = [block for block in blocks if block["type"] == "text"]
    cache_point = {k: v for block in texts for k, v in block.items() if k == "cache_control"}
    first = texts[0] if texts else {"type": "text"}
    has_media = any(part["type"] in MEDIA_PARTS for part in parts_of(chat["content"]))
    gone = [text_in(b) is not None or (b["type"] in MEDIA_PARTS and not has_media) for b in blocks]
    kept = [block for block, is_gone in zip(blocks, gone, strict=True) if not is_gone]
    position = [*gone, True].index(True)
    kept.insert(position, {**first, **cache_point, "text": text_of(chat)})
    return kept


def with_arguments(reply: lc.AIMessage, position: int, arguments: str) -> lc.AIMessage:
    reply = reply.model_copy(deep=True)
    call: Any = [*reply.tool_calls, *reply.invalid_tool_calls][position]
    call["args"] = json.loads(arguments) if position < len(reply.tool_calls) else arguments
    for block in reply.content:
        if isinstance(block, dict) and call["id"] in (block.get("id"), block.get("call_id")):
            key = CALL_BLOCKS.get(block["type"], "args")
            is_object = key == "input" or block["type"] == "tool_call"
            block[key] = json.loads(arguments) if is_object else arguments
    return reply
