"""Message content, which in every format is a string or a list of typed parts."""

import json
from collections.abc import Mapping
from typing import Any

from midfold.formats.media import MEDIA_PARTS, measure

TEXT_PARTS = {"text", "input_text", "output_text"}


def as_json(value: Any) -> str:
    return sendable(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str))


def sendable(text: str) -> str:
    """Half an emoji, once read from its JSON escape, would make a request fail to encode."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else as_json(value)


def parts_of(content: Any) -> list[Mapping[str, Any]]:
    """Content as a list of parts. A bare value, such as a tool's dict, is one part of text."""
    if content is None:
        return []
    if isinstance(content, list) and all(isinstance(p, str) or _is_part(p) for p in content):
        return [{"type": "text", "text": p} if isinstance(p, str) else p for p in content]
    return [{"type": "text", "text": as_text(content)}]


def read_content(content: Any) -> tuple[str, int, str]:
    """The text, the tokens of its media, and the parts of other kinds."""
    texts, media, others = [], 0, []
    for part in parts_of(content):
        if (text := text_in(part)) is not None:
            texts.append(text)
        elif part["type"] in MEDIA_PARTS:
            media += measure(part).tokens
        else:
            others.append(as_json(part))
    return "\n".join(texts), media, "".join(others)


def text_in(part: Mapping[str, Any]) -> str | None:
    """The text of a part that is only text: also a plain document, or a search result."""
    if part["type"] in TEXT_PARTS or (part["type"] == "text-plain" and "text" in part):
        return as_text(part.get("text"))
    source = part.get("source")
    if part["type"] == "search_result":
        body = read_content(part.get("content"))[0]
    elif isinstance(source, Mapping) and source.get("type") in ("text", "content"):
        body, source = read_content(source.get("data") or source.get("content"))[0], None
    else:
        return None
    return "\n".join(
        filter(None, map(as_text, (part.get("title"), source, part.get("context"), body)))
    )


def _is_part(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("type"), str)
