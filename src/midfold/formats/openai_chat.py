"""OpenAI Chat Completions messages."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from midfold.formats.content import as_text, parts_of, read_content, rewrite_content
from midfold.formats.message import (
    NO_RESULT,
    Call,
    Edit,
    Mended,
    Message,
    Raw,
    Result,
    Role,
    mend_separate_results,
)

ROLES: dict[Any, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
SIGNED_THINKING = "thinking_blocks"  # where gateways such as LiteLLM put Claude's
# Fields beside the content that a server may put in the prompt.
PROMPT_FIELDS = ("name", "refusal", "reasoning_content", "reasoning", SIGNED_THINKING)


class OpenAIChat:
    name = "openai"
    splits_replies = False

    def read(self, raw: Mapping[str, Any]) -> Message:
        role = ROLES.get(raw.get("role"))
        if role is None:
            raise ValueError(f"its role is {raw.get('role')!r}, not one of {', '.join(ROLES)}")
        text, media, opaque = read_content(raw.get("content"))
        if opaque and any(
            p["type"] in ("tool_use", "tool_result") for p in parts_of(raw["content"])
        ):
            raise ValueError("it holds Anthropic's tool blocks")
        opaque += "".join(as_text(raw[field]) for field in PROMPT_FIELDS if field in raw)
        if role == "tool":
            result = Result(as_text(raw.get("tool_call_id")), text)
            return Message(role, "", (), (result,), media, opaque)
        calls = tuple(map(_read_call, raw.get("tool_calls") or ()))
        if legacy := raw.get("function_call"):
            calls = (Call("", legacy["name"], as_text(legacy.get("arguments")), "legacy"),)
        return Message(role, text, calls, (), media, opaque)

    def rewrite(self, raw: Raw, edit: Edit) -> Raw:
        new = dict(raw)
        if raw.get("content") is not None:
            text = edit.results[0] if edit.results else edit.text
            new["content"] = rewrite_content(raw["content"], text, edit.placeholder)
        if raw.get("function_call") and any(edit.arguments):
            new["function_call"] = {**raw["function_call"], "arguments": edit.arguments[0]}
        elif any(edit.arguments):
            pairs = zip_longest(raw["tool_calls"], edit.arguments)
            new["tool_calls"] = [_with_arguments(call, arguments) for call, arguments in pairs]
        return new

    def mend(self, step: Sequence[Raw]) -> Mended:
        return mend_separate_results(step, self.read, _stand_in)

    def without_thinking(self, raw: Raw) -> Raw:
        return {key: value for key, value in raw.items() if key != SIGNED_THINKING}

    def tool_schema(self, name: str, description: str, parameters: Raw) -> Raw:
        function = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}


def _fields_of(call: Mapping[str, Any]) -> tuple[str, str]:
    return ("custom", "input") if call.get("custom") else ("function", "arguments")


def _read_call(call: Mapping[str, Any]) -> Call:
    kind, field = _fields_of(call)
    return Call(
        as_text(call.get("id")), as_text(call[kind]["name"]), as_text(call[kind].get(field))
    )


def _with_arguments(call: Raw, arguments: str | None) -> Raw:
    kind, field = _fields_of(call)
    return call if arguments is None else {**call, kind: {**call[kind], field: arguments}}


def _stand_in(call: Call) -> Raw:
    if call.kind == "legacy":
        return {"role": "function", "name": call.name, "content": NO_RESULT}
    return {"role": "tool", "tool_call_id": call.id, "content": NO_RESULT}
