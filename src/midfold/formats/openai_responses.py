"""OpenAI Responses items. One reply is several items: reasoning, then a message or calls."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from midfold.formats.cache_marks import OPENAI_MARK, with_mark
from midfold.formats.content import as_json, as_text
from midfold.formats.media import BLANK_SCREENSHOT, encrypted_tokens
from midfold.formats.message import (
    ASYNC,
    NO_RESULT,
    Call,
    Edit,
    Mended,
    Message,
    Raw,
    Result,
    Role,
    State,
    mend_separate_results,
    parted_ids,
)
from midfold.formats.parts import PartReader, Writer, is_parted, without_caller

ROLES: dict[Any, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
# The calls whose arguments are plain text, and the field of their arguments.
TEXT_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
# The calls that the caller runs, and what stands in for an aborted call's result.
STAND_INS: dict[str, Raw] = {
    "function_call": {"output": NO_RESULT},
    "custom_tool_call": {"output": NO_RESULT},
    "local_shell_call": {"output": NO_RESULT},
    "shell_call": {"output": [{"stdout": "", "stderr": NO_RESULT, "outcome": {"type": "timeout"}}]},
    "apply_patch_call": {"output": NO_RESULT, "status": "failed"},
    "computer_call": {"output": BLANK_SCREENSHOT},
}
# Each holds until the next of its type that sets the same fields.
SETTINGS = {"configuration_update", "reasoning_deadline", "current_time_reminder"}
APPROVAL = "mcp_approval_response"


class OpenAIResponses:
    name = "openai-responses"
    splits_replies = True
    system_follows_user = False

    def read(self, raw: Mapping[str, Any]) -> Message:
        kind, reader = _type_of(raw), PartReader()
        role: Role = "tool" if kind.endswith(("_output", "_response")) else "assistant"
        if kind == "message":
            if raw.get("role") not in ROLES or raw.get("tool_calls"):
                raise ValueError("it is neither a typed item nor a plain message")
            role = ROLES[raw["role"]]
            reader.add_content(raw.get("content"), role)
        elif kind in STAND_INS:
            reader.calls.append(_read_call(raw, kind))
            reader.add_caller(raw)
        elif kind.removesuffix("_output") in STAND_INS:
            id = as_text(raw.get("call_id") or raw.get("id"))
            reader.results.append(Result(id, reader.text_of(_output_of(raw))))
            reader.add_caller(raw)
        elif not reader.add_server_part({**raw, "type": kind}):
            rest = dict(raw)
            reader.sealed_tokens = encrypted_tokens(rest.pop("encrypted_content", None))
            reader.opaque, reader.state = as_json(rest), _state_of(raw, kind)
            role = "system" if reader.state or kind == "compaction_trigger" else role
            if kind == APPROVAL and raw.get("approve"):  # The call itself will be the result.
                reader.callers.append(raw["approval_request_id"])
            elif kind == APPROVAL:
                reader.results.append(Result(raw["approval_request_id"], "", True, "server"))
        return reader.message(raw, role)

    def rewrite(self, raw: Raw, edit: Edit) -> Raw:
        kind, writer = _type_of(raw), Writer(edit)
        if kind == "message":
            role = ROLES[raw["role"]]
            text_type = "output_text" if role == "assistant" else "input_text"
            return {
                **raw,
                "content": writer.content(raw.get("content"), edit.text, role, text_type),
            }
        if kind in STAND_INS:
            return _with_arguments(raw, kind, next(writer.arguments, None))
        if kind.removesuffix("_output") in STAND_INS:
            return {**raw, "output": _smaller_output(raw, kind, writer)}
        return writer.server_part(raw) if "type" in raw else raw

    def mend(self, step: Sequence[Raw], linked: Collection[str] = ()) -> Mended:
        parted = parted_ids([self.read(raw) for raw in step], linked)
        items = [(n, new) for n, raw in enumerate(step) if (new := _without_parted(raw, parted))]
        mended = mend_separate_results(items, linked, self.read, _stand_in)
        # The provider refuses reasoning that nothing follows, which an aborted reply leaves.
        for place in reversed(range(len(mended))):
            if mended[place][1].get("type") == "reasoning":
                following = [self.read(raw).role for _, raw in mended[place + 1 : place + 2]]
                if following != ["assistant"]:
                    del mended[place]
        return mended

    def without_thinking(self, raw: Raw) -> Raw:
        return raw

    def with_cache_mark(self, raw: Raw) -> Raw | None:
        if _type_of(raw) != "message" or raw["role"] == "assistant":
            return None
        return with_mark(
            raw, OPENAI_MARK, {"input_text", "input_image", "input_file"}, "input_text"
        )

    def tool_schema(self, name: str, description: str, parameters: Raw) -> Raw:
        schema = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", **schema, "strict": False}


def _type_of(raw: Mapping[str, Any]) -> str:
    is_reference = set(raw) - {"type"} == {"id"}
    return raw.get("type") or ("item_reference" if is_reference else "message")


def _read_call(raw: Mapping[str, Any], kind: str) -> Call:
    id = as_text(raw.get("call_id"))
    if kind in TEXT_CALLS:
        is_async = raw.get("async") or raw.get("async_")  # The SDK dumps it under either name.
        arguments = as_text(raw.get(TEXT_CALLS[kind]))
        return Call(id, as_text(raw["name"]), arguments, ASYNC if is_async else kind)
    action = raw.get("action") or raw.get("actions") or raw.get("operation")
    return Call(id, kind.removesuffix("_call"), as_json(action), kind)


def _with_arguments(raw: Raw, kind: str, arguments: str | None) -> Raw:
    if arguments and kind in TEXT_CALLS:
        return {**raw, TEXT_CALLS[kind]: arguments}
    if arguments and "diff" in raw.get("operation", ()):
        return {**raw, "operation": {**raw["operation"], "diff": json.loads(arguments)["diff"]}}
    return raw


def _output_of(raw: Mapping[str, Any]) -> Any:
    output = raw.get("output")
    if raw["type"] == "computer_call_output" and isinstance(output, Mapping):
        return [{**output, "type": "computer_screenshot"}]
    if raw["type"] == "shell_call_output" and isinstance(output, list):
        return "\n".join(run[key] for run in output for key in ("stdout", "stderr") if run.get(key))
    return output


def _smaller_output(raw: Raw, kind: str, writer: Writer) -> Any:
    output, text = raw.get("output"), next(writer.results, None)
    if kind == "computer_call_output":
        return dict(BLANK_SCREENSHOT) if writer.placeholder() else output
    if kind == "shell_call_output" and isinstance(output, list):
        return [{**output[-1], "stdout": text, "stderr": ""}] if text else output
    return writer.content(output, text, "tool", "input_text")


def _state_of(raw: Mapping[str, Any], kind: str) -> State | None:
    """An item of a new type that speaks as the developer is kept, like a change of tools."""
    fields = {key: value for key, value in raw.items() if key != "id" and value is not None}
    if kind in SETTINGS and "tools" not in fields:
        inner = [f"{key}.{n}" for key, v in fields.items() if isinstance(v, Mapping) for n in v]
        return State("setting", " ".join([kind, *sorted(inner)]))
    if kind in SETTINGS or kind == "additional_tools" or ROLES.get(raw.get("role")) == "system":
        return State("tools", as_json(fields))
    return None


def _without_parted(raw: Raw, ids: Collection[str]) -> Raw | None:
    if raw.get("approval_request_id") in ids:
        kept = {key: value for key, value in raw.items() if key != "approval_request_id"}
        return None if raw["type"] == APPROVAL else kept
    return None if "type" in raw and is_parted(raw, ids) else without_caller(raw, ids)


def _stand_in(call: Call) -> Raw:
    return {"type": f"{call.kind}_output", "call_id": call.id, **STAND_INS[call.kind]}
