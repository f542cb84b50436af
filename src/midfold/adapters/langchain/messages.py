"""LangChain's messages as the engine's chat messages, and a view as LangChain's messages."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

from langchain_core import messages as lc

from midfold import View
from midfold.adapters._converting import replacements
from midfold.adapters._fitting import REASONING, Json, from_program, text_of, tool_call
from midfold.formats.content import as_json, parts_of
from midfold.formats.openai_chat import SIGNED_THINKING

THINKING_BLOCKS = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
# Blocks in which a provider's integration repeats a tool call, and the key of its arguments.
CALL_BLOCKS = {"tool_use": "input", "function_call": "arguments", "tool_call": "args"}
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
_READ_FIELDS: dict[type, Callable[[Any], Any]] = {
    lc.HumanMessage: attrgetter("type", "content", "additional_kwargs"),
    lc.ToolMessage: attrgetter("type", "content", "tool_call_id"),
    lc.AIMessage: attrgetter("content", "tool_calls", "invalid_tool_calls", "additional_kwargs"),
}


def states_of(messages: Sequence[lc.BaseMessage]) -> Iterator[Any]:
    """What `read_message` depends on. It runs over the whole history each step, so all in C."""
    getters = map(_READ_FIELDS.get, map(type, messages), repeat(vars))
    return map(operator.call, getters, messages)


def read_message(message: lc.BaseMessage) -> Json:
    content = read_content(message.content)
    match message:
        case lc.AIMessage():
            return {"role": "assistant", "content": content, **read_reply(message)}
        case lc.ToolMessage():
            return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
        case lc.FunctionMessage():
            return from_program(content)
        case lc.HumanMessage(additional_kwargs={"lc_source": _}):  # A middleware's summary.
            return from_program(content)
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
        {key: value for key, value in block.items() if key not in CACHE_MARKS}
        for block in parts_of(content)
        if is_content(block)
    ]


def is_content(block: Mapping[str, Any]) -> bool:
    """A chat message has its thinking and its calls in fields of their own."""
    return block["type"] not in THINKING_BLOCKS and block["type"] not in CALL_BLOCKS


def read_reply(reply: lc.AIMessage) -> Json:
    fields: Json = {}
    calls = [tool_call(c["id"], c["name"], as_json(c["args"])) for c in reply.tool_calls]
    calls += [
        tool_call(c["id"], c["name"] or "", c["args"] or "") for c in reply.invalid_tool_calls
    ]
    blocks = parts_of(reply.content)
    callers = {block.get("id"): caller for block in blocks if (caller := caller_in(block))}
    if calls:
        fields["tool_calls"] = [
            {**call, "caller": callers[call["id"]]} if call["id"] in callers else call
            for call in calls
        ]
    thoughts = [b.get("reasoning", "") for b in reply.content_blocks if b["type"] == "reasoning"]
    if any(map(is_bound_thinking, blocks)):
        fields[SIGNED_THINKING] = "".join(thoughts)
    elif thoughts:
        fields[REASONING] = "".join(thoughts)
    return fields


def caller_in(block: Mapping[str, Any]) -> Any:
    """The server's code that made a call."""
    return block.get("caller") or block.get("extras", {}).get("caller")


def is_bound_thinking(block: Mapping[str, Any]) -> bool:
    """Claude's thinking, in Anthropic's own form or in LangChain's standard one."""
    is_signed = block["type"] == "reasoning" and "signature" in block.get("extras", ())
    return is_signed or block["type"] in ("thinking", "redacted_thinking")


def write_view(view: View, whole: list[Json], history: Sequence[lc.BaseMessage]) -> list[Any]:
    messages = []
    for chat, source in zip(view.messages, view.sources, strict=True):
        if source is None or chat["role"] != whole[source]["role"]:
            messages.append(write_new_message(chat))
        elif chat is whole[source]:
            messages.append(history[source])
        else:
            messages.append(shrink_message(history[source], chat, whole[source]))
    return messages


def mark_head(messages: list[Any], view: View, mark: Json) -> None:
    """Has the head cached, since it outlasts a fold. A caller's own marks may use up the limit."""
    blocks = (block for message in messages for block in parts_of(message.content))
    if any(key in block for block in blocks for key in CACHE_MARKS):
        return
    for index in view.cache_points[:1]:
        if isinstance(head := messages[index], lc.HumanMessage) and head.content:
            *rest, last = parts_of(head.content)
            messages[index] = head.model_copy(update={"content": [*rest, {**last, **mark}]})


def write_new_message(chat: Json) -> lc.BaseMessage:
    if chat["role"] == "tool":
        return lc.ToolMessage(text_of(chat), tool_call_id=chat["tool_call_id"])
    return lc.HumanMessage(text_of(chat))


def shrink_message(message: lc.BaseMessage, chat: Json, whole: Json) -> lc.BaseMessage:
    if chat["content"] != whole["content"]:
        content = shrink_content(message.content, chat, whole)
        message = message.model_copy(update={"content": content})
    if not isinstance(message, lc.AIMessage):
        return message
    if SIGNED_THINKING in whole and SIGNED_THINKING not in chat:
        blocks = [b for b in parts_of(message.content) if not is_bound_thinking(b)]
        message = message.model_copy(update={"content": blocks})
    pairs = zip(chat.get("tool_calls", ()), whole.get("tool_calls", ()), strict=True)
    for position, (after, before) in enumerate(pairs):
        if after != before:
            message = with_call(message, position, after)
    return message


def shrink_content(content: str | list[Any], chat: Json, whole: Json) -> str | list[Any]:
    """The view's blocks, with the thinking, calls and cache marks where they were."""
    if isinstance(content, str):
        return text_of(chat)
    shown = replacements(whole["content"], parts_of(chat["content"]))
    blocks: list[Any] = []
    for block in parts_of(content):
        blocks += next(shown) if is_content(block) else [block]
        if blocks and (marks := {key: block[key] for key in CACHE_MARKS if key in block}):
            blocks[-1] = {**blocks[-1], **marks}
    return blocks


def with_call(reply: lc.AIMessage, position: int, shown: Json) -> lc.AIMessage:
    reply, arguments = reply.model_copy(deep=True), shown["function"]["arguments"]
    call: Any = [*reply.tool_calls, *reply.invalid_tool_calls][position]
    call["args"] = json.loads(arguments) if position < len(reply.tool_calls) else arguments
    for block in reply.content:
        if isinstance(block, dict) and call["id"] in (block.get("id"), block.get("call_id")):
            key = CALL_BLOCKS.get(block["type"], "args")
            is_object = key == "input" or block["type"] == "tool_call"
            block[key] = json.loads(arguments) if is_object else arguments
            if "caller" not in shown:
                block.pop("caller", None)
                block.get("extras", {}).pop("caller", None)
    return reply
