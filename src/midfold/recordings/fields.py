"""A recording's messages and times, from each provider's spelling into one."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from midfold.formats import detect_format, get_format
from midfold.formats.content import as_text, parts_of
from midfold.formats.message import Call, Message, Raw, Result
from midfold.formats.origin import ORIGIN_KEY

MEDIA = "[image or file]"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def message_in(raw: Mapping[str, Any]) -> Message:
    """In any provider's format."""
    return get_format(detect_format([raw])).read(raw)


def thinking_in(raw: Mapping[str, Any]) -> str:
    if raw.get("type") == "reasoning":
        parts = parts_of(raw.get("content") or raw.get("summary"))
        return "\n".join(as_text(part.get("text")) for part in parts)
    thoughts = (part.get("thinking") for part in parts_of(raw.get("content")))
    return as_text(raw.get("reasoning_content")) or "\n".join(map(as_text, filter(None, thoughts)))


def said(role: str, text: str, by_program: bool = False) -> Raw:
    return {"role": role, "content": text, **({ORIGIN_KEY: "program"} if by_program else {})}


def reply_message(text: str, thinking: str, calls: Iterable[Call]) -> Raw:
    tool_calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in calls
    ]
    extras = {"reasoning_content": thinking, "tool_calls": tool_calls}
    return said("assistant", text) | {key: value for key, value in extras.items() if value}


def result_message(result: Result) -> Raw:
    return {"role": "tool", "tool_call_id": result.call_id, "content": result.text}


def time_in(value: Any) -> int | None:
    """ISO 8601, or seconds or milliseconds since 1970, as nanoseconds. Else there is no clock."""
    if isinstance(value, int | float) and 1e9 < value < 9e12:
        return round(value * (1e6 if value < 9e9 else 1e3)) * 1000
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return elapsed // timedelta(microseconds=1) * 1000
