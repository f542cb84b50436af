"""The marks with which a request asks the provider to cache all that precedes them."""

from collections.abc import Collection
from typing import Any

from midfold.formats.content import parts_of
from midfold.formats.message import Raw

ANTHROPIC_MARK = ("cache_control", {"type": "ephemeral"})
OPENAI_MARK = ("prompt_cache_breakpoint", {"mode": "explicit"})
_KEYS = (ANTHROPIC_MARK[0], OPENAI_MARK[0])


def with_mark(
    raw: Raw, mark: tuple[str, dict[str, str]], types: Collection[str], text_type: str = "text"
) -> Raw | None:
    """With the mark on the last part that is of one of these types."""
    content = raw.get("content")
    parts: list[Any] = (
        [{"type": text_type, "text": content}] if isinstance(content, str) else parts_of(content)
    )
    for place, part in reversed(list(enumerate(parts))):
        if part["type"] in types and part.get("text") != "":
            parts[place] = {**part, mark[0]: dict(mark[1])}
            return {**raw, "content": parts}
    return None


def has_mark(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    content = part.get("content")
    return any(map(part.get, _KEYS)) or (isinstance(content, list) and any(map(has_mark, content)))


def without_marks(part: Any) -> Any:
    """Clients move marks between requests, and wrap a string in a part to carry one."""
    if not isinstance(part, dict):
        return part
    bare = {key: value for key, value in part.items() if key not in _KEYS}
    if isinstance(content := bare.get("content"), list):
        parts = bare["content"] = [without_marks(inner) for inner in content]
        if len(parts) == 1 and isinstance(parts[0], dict) and parts[0].keys() == {"type", "text"}:
            bare["content"] = parts[0]["text"]
    return bare
