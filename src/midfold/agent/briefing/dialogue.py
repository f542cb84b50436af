"""What a user asked an LLM application and what it replied, whichever framework recorded it."""

import json
from collections.abc import Iterator
from typing import Any

_ROLE_KEYS = ("role", "type", "message.role")
_TEXT_KEYS = ("content", "text", "message.content")
_DEEPEST = 12


def request_in(recorded: str | None) -> str | None:
    """The last thing that the user said, in a span's input."""
    requests = (each for each in _objects(_parsed(recorded)) if _is_users(each))
    return next(reversed([text for each in requests for text in _texts(each)]), None)


def reply_in(recorded: str | None) -> str | None:
    value = _parsed(recorded)
    return value if isinstance(value, str) else next(reversed(_texts(value)), None)


def _is_users(message: dict[str, Any]) -> bool:
    return any(message.get(key) in ("user", "human") for key in _ROLE_KEYS)


def _texts(value: Any) -> list[str]:
    candidates = (each.get(key) for each in _objects(value) for key in _TEXT_KEYS)
    return [text for text in candidates if isinstance(text, str) and text.strip()]


def _objects(value: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list) and depth < _DEEPEST:
        for item in value:
            yield from _objects(item, depth + 1)


def _parsed(recorded: str | None) -> Any:
    try:
        return json.loads(recorded or "null")
    except (ValueError, RecursionError):
        return recorded
