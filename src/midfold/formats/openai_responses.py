"""OpenAI Responses items. One reply is several items: reasoning, then a message or calls."""

from collections.abc import Mapping, Sequence
from typing import Any

from midfold.formats.content import IMAGE_TOKENS, as_json, as_text, read_content, rewrite_content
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
}
# The calls whose arguments and output are plain text, and the field of their arguments.
TEXT_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
# The built-in tools that the caller runs, and what stands in for an aborted call's result.
STAND_INS: dict[str, Raw] = {
    "shell_call": {"output": [{"stdout": "", "stderr": NO_RESULT, "outcome": {"type": "timeout"}}]},
    "apply_patch_call": {"output": NO_RESULT, "status": "failed"},
}
# Encrypted reasoning is base64, which takes far fewer tokens than its length suggests.
ENCRYPTED_CHARACTERS_PER_TOKEN = 4


class OpenAIResponses:
    name = "openai-responses"
    splits_replies = True

    def read(self, raw: Mapping[str, Any]) -> Message:
        kind = raw.get("type") or "message"
        call_id = as_text(raw.get("call_id"))
        if kind == "message":
            if raw.get("role") not in ROLES or raw.get("tool_calls"):
                raise ValueError("it is neither a typed item nor a plain message")
            text, media, opaque = read_content(raw.get("content"))
            return Message(ROLES[raw["role"]], text, (), (), media, opaque)
        if kind in TEXT_CALLS:
            call = Call(call_id, as_text(raw["name"]), as_text(raw.get(TEXT_CALLS[kind])), kind)
            return Message("assistant", calls=(call,))
        if kind.removesuffix("_output") in TEXT_CALLS:
            text, media, opaque = read_content(raw.get("output"))
            return Message("tool", "", (), (Result(call_id, text),), media, opaque)
        if kind in STAND_INS:
            arguments = as_json(raw.get("action") or raw.get("operation"))
            return Message(
                "assistant", calls=(Call(call_id, kind.removesuffix("_call"), arguments, kind),)
            )
        if kind.removesuffix("_output") in STAND_INS:
            return Message("tool", results=(Result(call_id, _printed(raw.get("output"))),))
        return _read_built_in(raw, kind)

    def rewrite(self, raw: Raw, edit: Edit) -> Raw:
        kind = raw.get("type") or "message"
        if kind in TEXT_CALLS and any(edit.arguments):
            return {**raw, TEXT_CALLS[kind]: edit.arguments[0]}
        if kind == "shell_call_output" and any(edit.results):
            return {
                **raw,
                "output": [{**raw["output"][-1], "stdout": edit.results[0], "stderr": ""}],
            }
        if edit.results:
            field, text = "output", edit.results[0]
        elif kind == "message":
            field, text = "content", edit.text
        else:
            return raw
        return {**raw, field: rewrite_content(raw.get(field), text, edit.placeholder, "input_text")}

    def mend(self, step: Sequence[Raw]) -> Mended:
        mended = mend_separate_results(step, self.read, _stand_in)
        # The provider refuses reasoning that nothing follows, which an aborted reply leaves.
        while mended and mended[-1][1].get("type") == "reasoning":
            mended.pop()
        return mended

    def without_thinking(self, raw: Raw) -> Raw:
        return raw

    def tool_schema(self, name: str, description: str, parameters: Raw) -> Raw:
        schema = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", **schema, "strict": False}


def _read_built_in(raw: Mapping[str, Any], kind: str) -> Message:
    """Reasoning, and the provider's own tools. They stay with their reply and are never altered."""
    rest = dict(raw)
    media = len(as_text(rest.pop("encrypted_content", None))) // ENCRYPTED_CHARACTERS_PER_TOKEN
    if kind in ("computer_call_output", "image_generation_call"):
        media += IMAGE_TOKENS
        rest.pop("output", None)
        rest.pop("result", None)
    role: Role = "tool" if kind.endswith(("_output", "_response")) else "assistant"
    return Message(role, media_tokens=media, opaque=as_json(rest))


def _printed(output: Any) -> str:
    if not isinstance(output, list):
        return as_text(output)
    return "\n".join(
        run[stream] for run in output for stream in ("stdout", "stderr") if run.get(stream)
    )


def _stand_in(call: Call) -> Raw:
    fields = STAND_INS.get(call.kind, {"output": NO_RESULT})
    return {"type": f"{call.kind}_output", "call_id": call.id, **fields}
