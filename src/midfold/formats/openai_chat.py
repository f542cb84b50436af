"""OpenAI Chat Completions messages."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from midfold.formats.cache_marks import OPENAI_MARK, with_mark
from midfold.formats.content import as_text, parts_of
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
    parted_ids,
)
from midfold.formats.parts import PartReader, Writer, without_parted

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
    system_follows_user = False

    def read(self, raw: Mapping[str, Any]) -> Message:
        role = ROLES.get(raw.get("role"))
        if role is None:
            raise ValueError(f"its role is {raw.get('role')!r}, not one of {', '.join(ROLES)}")
        reader, content = PartReader(), raw.get("content")
        if role == "tool":
            reader.results.append(Result(as_text(raw.get("tool_call_id")), reader.text_of(content)))
        else:
            reader.add_content(content, role)
        if reader.opaque and any(
            p["type"] in ("tool_use", "tool_result") for p in parts_of(content)
        ):
            raise ValueError("it holds Anthropic's tool blocks")
        reader.opaque += "".join(as_text(raw[field]) for field in PROMPT_FIELDS if field in raw)
        if legacy := raw.get("function_call"):
            reader.calls.append(
                Call("", legacy["name"], as_text(legacy.get("arguments")), "legacy")
            )
        else:
            for call in raw.get("tool_calls") or ():
                reader.calls.append(_read_call(call))
                reader.add_caller(call)
        return reader.message(raw, role)

    def rewrite(self, raw: Raw, edit: Edit) -> Raw:
        new, writer, role = dict(raw), Writer(edit), ROLES[raw["role"]]
        if raw.get("content") is not None:
            text = next(writer.results, None) if role == "tool" else edit.text
            new["content"] = writer.content(raw["content"], text, role)
        if raw.get("function_call"):
            if arguments := next(writer.arguments, None):
                new["function_call"] = {**raw["function_call"], "arguments": arguments}
        elif calls := raw.get("tool_calls"):
            new["tool_calls"] = [_with_arguments(c, next(writer.arguments, None)) for c in calls]
        return new

    def mend(self, step: Sequence[Raw], linked: Collection[str] = ()) -> Mended:
        if parted := parted_ids([self.read(raw) for raw in step], linked):
            step = [without_parted(raw, parted) for raw in step]
        return mend_separate_results(enumerate(step), linked, self.read, _stand_in)

    def without_thinking(self, raw: Raw) -> Raw:
        return {key: value for key, value in raw.items() if key != SIGNED_THINKING}

    def with_cache_mark(self, raw: Raw) -> Raw | None:
        return with_mark(raw, OPENAI_MARK, {"text", "image_url", "file", "input_audio"})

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
