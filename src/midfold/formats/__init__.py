"""Providers' message formats, and their overflow errors."""

from collections.abc import Iterable, Mapping
from typing import Any

from midfold.formats.anthropic import THINKING, Anthropic
from midfold.formats.content import parts_of
from midfold.formats.message import Format
from midfold.formats.openai_chat import OpenAIChat
from midfold.formats.openai_responses import OpenAIResponses

FORMATS: dict[str, Format] = {f.name: f for f in (OpenAIChat(), OpenAIResponses(), Anthropic())}

_ANTHROPIC_PARTS = {"tool_use", "tool_result", "image", "document", *THINKING}
_RESPONSES_PARTS = {"input_text", "output_text", "input_image", "input_file"}


def get_format(name: str) -> Format:
    if name not in FORMATS:
        raise ValueError(f"Unknown format {name!r}. Choose from: {', '.join(FORMATS)}.")
    return FORMATS[name]


def detect_format(messages: Iterable[Mapping[str, Any]]) -> str:
    """The format that these messages show. Plain text reads the same in all three."""
    for message in messages:
        if message.get("tool_calls") or message.get("role") == "tool":
            break
        kinds = {part["type"] for part in parts_of(message.get("content"))}
        if kinds & _ANTHROPIC_PARTS:
            return Anthropic.name
        if kinds & _RESPONSES_PARTS or ("role" not in message and "type" in message):
            return OpenAIResponses.name
    return OpenAIChat.name
