"""Message content, which in every format is a string or a list of typed parts."""

import json
from collections.abc import Mapping
from typing import Any

# The most that OpenAI and Anthropic charge for one image, after they scale it down.
IMAGE_TOKENS = 1_600
LOW_DETAIL_IMAGE_TOKENS = 85
# A file's cost depends on its pages or seconds, which only its size hints at.
FILE_CHARACTERS_PER_TOKEN = 50

TEXT_PARTS = {"text", "input_text", "output_text"}
IMAGE_PARTS = {"image", "image_url", "input_image", "computer_screenshot"}
FILE_PARTS = {"file", "input_file", "document", "input_audio", "audio", "video_url"}
MEDIA_PARTS = IMAGE_PARTS | FILE_PARTS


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
    if isinstance(content, str):
        return content, 0, ""
    texts, media, others = [], 0, []
    for part in parts_of(content):
        if (text := text_in(part)) is not None:
            texts.append(text)
        elif part["type"] in MEDIA_PARTS:
            media += _media_tokens(part)
        else:
            others.append(as_json(part))
    return "\n".join(texts), media, "".join(others)


def rewrite_content(
    content: Any, text: str | None, placeholder: str | None, text_type: str = "text"
) -> Any:
    """Put `text` in the first part of text and remove the others; replace media if asked."""
    if not isinstance(content, list):
        return content if text is None else text
    parts: list[Mapping[str, Any]] = []
    written = False
    for part in parts_of(content):
        if text_in(part) is None:
            is_replaced = placeholder and part["type"] in MEDIA_PARTS
            parts.append({"type": text_type, "text": placeholder} if is_replaced else part)
        elif text is None:
            parts.append(part)
        elif not written:
            fields = part if part["type"] in TEXT_PARTS else {"type": text_type}
            parts.append({**fields, "text": text})
            written = True
    return parts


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


def _media_tokens(part: Mapping[str, Any]) -> int:
    if part["type"] in IMAGE_PARTS:
        image = part["image_url"] if isinstance(part.get("image_url"), Mapping) else part
        return LOW_DETAIL_IMAGE_TOKENS if image.get("detail") == "low" else IMAGE_TOKENS
    return max(IMAGE_TOKENS, len(as_json(part)) // FILE_CHARACTERS_PER_TOKEN)
