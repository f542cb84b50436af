"""The tools that a provider runs itself, whose calls and results come inside a reply.

Their results have many shapes, and the provider checks each. So a result is shrunk in place, text
by text, and what cannot be shrunk gives way to a plainer form of the same result.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from midfold.formats.content import as_json, as_text, text_in
from midfold.formats.media import (
    IMAGE_TOKENS,
    MEDIA_PARTS,
    Media,
    encrypted_tokens,
    measure,
)
from midfold.formats.message import SERVER, Call, Raw

Part = Mapping[str, Any]

# Each type of call with the field of its arguments. These hold their own results,
WHOLE_CALLS = {
    "mcp_call": "arguments",
    "web_search_call": "action",
    "file_search_call": "queries",
    "code_interpreter_call": "code",
    "image_generation_call": "revised_prompt",
}
# and these are answered by a block or an item of their own.
CALLS = {
    "server_tool_use": "input",
    "mcp_tool_use": "input",
    "server_tool_call": "args",
    "mcp_approval_request": "arguments",
    "program": "code",
    "tool_search_call": "arguments",
    "multi_agent_call": "arguments",
    "clock_call": "arguments",
    "video_metadata_call": "video_id",
    "video_read_call": "video_id",
}
OUTPUTS = {f"{kind}_output" for kind in CALLS if kind.endswith(("_call", "program"))} | {
    "tool_search_output"
}
TEXT_FIELDS = {"text", "data", "content", "output", "result", "stdout", "stderr", "logs", "snippet"}


def arguments_field(part: Part) -> str | None:
    """None unless the part is a call. Anthropic's next server tool is known by its suffix."""
    kind = part["type"]
    is_new = kind.endswith("_tool_use") and "id" in part
    return WHOLE_CALLS.get(kind) or CALLS.get(kind) or ("input" if is_new else None)


def is_result(part: Part) -> bool:
    kind = part["type"]
    has_id = "tool_use_id" in part or "tool_call_id" in part
    return kind in WHOLE_CALLS or kind in OUTPUTS or (kind.endswith("_tool_result") and has_id)


def call_id(part: Part) -> str:
    """The id that a call and its result share."""
    keys = ("tool_use_id", "tool_call_id", "approval_request_id", "call_id")
    own = None if part["type"].startswith("tool_search_") else part.get("id")
    return as_text(next((part[key] for key in keys if part.get(key)), own))


def caller_of(part: Part) -> str | None:
    """The id of the server's call whose code made this one."""
    caller = part.get("caller")
    return caller.get("tool_id") or caller.get("caller_id") if isinstance(caller, Mapping) else None


def read_call(part: Part, field: str) -> Call:
    name = as_text(part.get("name")) or part["type"].removesuffix("_call")
    return Call(call_id(part), name, as_text(part.get(field)), SERVER)


def with_arguments(part: Part, field: str, arguments: str | None) -> Raw:
    is_fixed = "fingerprint" in part or field not in ("input", "args", "arguments", "code")
    if arguments is None or is_fixed:
        return dict(part)
    return {**part, field: arguments if isinstance(part[field], str) else json.loads(arguments)}


def map_result(
    part: Part, on_text: Callable[[str], str], on_media: Callable[[Media], str | None]
) -> Raw:
    """A copy of a result with each text as `on_text` gives it.

    `on_media` gives the words that replace what cannot be shrunk, or None to keep it.
    """

    def mapped(value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            return on_text(value) if key in TEXT_FIELDS and value else value
        if key in ("tools", "attributes", "action"):
            return value
        if isinstance(value, list):
            children = (mapped(child, key) for child in value)
            return [child for child in children if child is not None]
        if not isinstance(value, Mapping):
            return value
        if media := _media_of(value):
            if value.get("type") == "web_search_result":
                on_text(f"{value.get('title')} {value.get('url')}")
            words = on_media(media)
            return value if words is None else _replaced(value, words)
        return {name: mapped(child, name) for name, child in value.items()}

    return dict(mapped(part))


def _media_of(part: Part) -> Media | None:
    kind = as_text(part.get("type"))
    if sealed := part.get("encrypted_content") or part.get("encrypted_stdout"):
        return Media(encrypted_tokens(sealed), len(as_text(sealed)))
    if kind == "image_generation_call" and part.get("result"):
        return Media(IMAGE_TOKENS, len(part["result"]), 1)
    if part.get("file_type") in ("image", "pdf") and "content" in part:
        return measure({"type": part["file_type"], "data": part["content"]})
    if not kind and (isinstance(part.get("frames"), list) or "audio" in part):
        frames = len(part.get("frames") or ())
        return Media(IMAGE_TOKENS * (1 + frames), len(as_json(part)), frames)
    return measure(part) if kind in MEDIA_PARTS and text_in(part) is None else None


def _replaced(part: Part, words: str) -> Any:
    """The nearest form that the provider takes without the media. None drops it from its list."""
    rest = {key: value for key, value in part.items() if not key.startswith("encrypted_")}
    match part.get("type"):
        case "web_search_result":
            return None
        case "encrypted_code_execution_result":
            return {**rest, "type": "code_execution_result", "stdout": words}
        case "advisor_redacted_result":
            return {**rest, "type": "advisor_result", "text": words}
        case "image_generation_call":
            return {**rest, "result": None}
        case "document":
            return {**rest, "source": {"type": "text", "media_type": "text/plain", "data": words}}
        case "image" if "url" in part:
            return {"type": "logs", "logs": words}
        case _ if "file_type" in part:
            return {**rest, "file_type": "text", "content": words}
        case None:
            return words
    return {"type": "text", "text": words}
