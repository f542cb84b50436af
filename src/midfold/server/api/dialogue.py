"""Reads a model call's recorded input or output as messages, whichever framework wrote it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from midfold.traces.readers.problems import Record
from midfold.traces.readers.values import decoded, first

DEEPEST = 12

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_TYPES_AS_ROLES = ("human", "ai", "system", "tool")  # LangChain's
_SYSTEM = ("system", "instructions", "system_instruction")
_WRAPPERS = (
    *("messages", "contents", "choices", "candidates", "generations"),
    *("message", "kwargs", "output", "input", "content"),
)
_NAME = ("name", "toolName", "tool.name")
_ARGUMENTS = ("arguments", "args", "input", "tool.args")
_RESULT = ("response", "result", "output", "content")
_RESULT_TYPES = ("tool_result", "tool-result", "tool_call_response", "function_call_output")
_MEDIA = ("image", "audio", "file", "document", "blob", "inline_data")


@dataclass(frozen=True)
class Part:
    kind: Literal["text", "thinking", "call", "result", "data"]
    text: str
    name: str = ""  # of the tool that is called


@dataclass(frozen=True)
class Said:
    role: str
    parts: list[Part]


def messages_in(recorded: Any, depth: int = 0) -> list[Said]:
    """Empty when it holds no messages."""
    value = decoded(recorded) if depth == 0 else recorded
    if depth > DEEPEST or not isinstance(value, list | dict):
        return []
    if isinstance(value, list):
        return [said for item in value for said in messages_in(item, depth + 1)]
    if role := _role(value):
        return [Said(role, [*_parts(first(value, ("content", "parts"))), *_calls(value)])]
    if _is_result(value) or _is_call(value):
        return [Said("tool" if _is_result(value) else "assistant", list(_parts(value)))]
    inside = next(filter(None, (messages_in(value.get(key), depth + 1) for key in _WRAPPERS)), [])
    return [*_system(value), *inside] if inside else []


def readable(value: Any) -> str:
    """JSON is indented here, since a browser would round its large integers."""
    document = decoded(value)
    if isinstance(document, list | dict):
        try:
            return json.dumps(document, indent=2, ensure_ascii=False)
        except RecursionError:
            return value if isinstance(value, str) else "[nested too deeply to show]"
    return value if isinstance(value, str) else json.dumps(value)


def _role(message: Record) -> str | None:
    """An account has a role too, but no content. Only an assistant may just call tools."""
    role = message.get("role") or (message.get("type") in _TYPES_AS_ROLES and message["type"])
    if not isinstance(role, str):
        return None
    role = _ROLES.get(role.lower(), role.lower())
    return role if role == "assistant" or "content" in message or "parts" in message else None


def _system(request: Record) -> list[Said]:
    """A Responses reply repeats the request's instructions, which are no part of what it said."""
    config = request.get("config")
    text = first(config if isinstance(config, dict) else request, _SYSTEM)
    return [Said("system", list(_parts(text)))] if text and "output" not in request else []


def _is_result(block: Record) -> bool:
    return block.get("type") in _RESULT_TYPES


def _is_call(block: Record) -> bool:
    is_marked = any(key in block for key in ("call_id", "toolName", "tool.name"))
    return is_marked and first(block, _ARGUMENTS) is not None


def _parts(content: Any) -> Iterator[Part]:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict):
            yield _part(block)
        elif block not in (None, ""):
            text = readable(block)
            yield Part("text" if text == block else "data", text)


def _part(block: Record) -> Part:
    kind = str(block.get("type") or next(iter(block), ""))
    if result := block if _is_result(block) else block.get("function_response"):
        return Part("result", readable(first(result, _RESULT) if result is block else result))
    if "function_call" in block or "tool" in kind or _is_call(block):
        return _call(block)
    if isinstance(text := first(block, ("text", "content", "thinking")), str):
        return Part("thinking" if kind in ("thinking", "reasoning") else "text", text)
    if any(word in kind for word in _MEDIA):
        return Part("data", f"[{kind}]")
    return Part("data", readable(block))


def _calls(message: Record) -> list[Part]:
    extra = message.get("additional_kwargs")
    listed = message.get("tool_calls") or (isinstance(extra, dict) and extra.get("tool_calls"))
    flattened: dict[str, Record] = {}  # from keys such as tool_calls.0.function.name
    for key, value in message.items():
        if key.startswith("tool_calls."):
            flattened.setdefault(key.split(".")[1], {})[key.rpartition(".")[2]] = value
    calls = listed if isinstance(listed, list) else flattened.values()
    return [_call(call) for call in calls if isinstance(call, dict)]


def _call(call: Record) -> Part:
    inner = first(call, ("function", "function_call"))
    fields = inner if isinstance(inner, dict) else call
    return Part("call", readable(first(fields, _ARGUMENTS) or {}), str(first(fields, _NAME) or ""))
