"""A view as pydantic-ai's messages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestContext

from midfold import View
from midfold.adapters._converting import Block, replacements
from midfold.adapters._fitting import Json, text_of
from midfold.adapters.pydantic_ai.reading import (
    CALLER,
    Conversion,
    ConvertedPart,
    ProgramPart,
    read_item,
    read_output,
    thinking_field,
)
from midfold.formats.content import parts_of

OVERRULING_SETTINGS = (
    "_cache",
    "_cache_instructions",
    "_cache_tool_definitions",
    "_cache_messages",
)


def write_view(
    view: View,
    entries: list[ConvertedPart],
    readings: list[Conversion],
    history: list[ai.ModelMessage],
    point: ai.CachePoint | None,
) -> list[ai.ModelMessage]:
    """The view as one message an entry. pydantic-ai joins neighbouring requests itself."""
    records = [
        (index, with_parts(history[index], [history[index].parts[n] for n in reading.records]))
        for index, reading in enumerate(readings)
        if reading.records
    ]
    head = view.cache_points[:1] if point else ()
    messages: list[ai.ModelMessage] = []
    for place, (chat, source) in enumerate(zip(view.messages, view.sources, strict=True)):
        if source is None:
            messages.append(ai.ModelRequest([write_new_part(chat, messages)]))
            continue
        entry = entries[source]
        while records and records[0][0] < entry.index:
            messages.append(records.pop(0)[1])
        messages.append(
            write_entry(chat, entry, history[entry.index], point if place in head else None)
        )
    return messages + [record for _, record in records]


def cache_point(request: ModelRequestContext) -> ai.CachePoint | None:
    """A mark for the head, which outlasts a fold, if the `cache` setting is on and has its say."""
    settings = {**(request.model.settings or {}), **(request.model_settings or {})}
    cache = settings.get("cache", False)
    config: Any = cache if isinstance(cache, dict) else {"retention": cache, "messages": cache}
    is_overruled = any(key.endswith(OVERRULING_SETTINGS) for key in settings)
    if is_overruled or not config.get("messages", True):
        return None
    is_long = config.get("retention") in ("1h", "12h")
    is_supported = request.model.profile.get("supports_cache")
    return ai.CachePoint(ttl="1h" if is_long else "5m") if is_supported else None


def with_parts(message: ai.ModelMessage, parts: list[Any]) -> ai.ModelMessage:
    return replace(cast(ai.ModelRequest, message), parts=parts)


def write_entry(
    chat: Json, entry: ConvertedPart, message: ai.ModelMessage, point: ai.CachePoint | None
) -> ai.ModelMessage:
    is_whole = chat is entry.chat
    if isinstance(message, ai.ModelResponse):
        return message if is_whole else shrink_response(message, chat, entry.chat)
    part = message.parts[entry.part]
    if not (is_whole or isinstance(part, ai.CompactionPart)):
        part = shrink_part(part, chat)
    if point and isinstance(part, ai.UserPromptPart) and part.content:
        items = [part.content] if isinstance(part.content, str) else part.content
        if not isinstance(items[-1], ai.CachePoint):
            part = replace(part, content=[*items, point])
    return with_parts(message, [part])


def write_new_part(chat: Json, before: list[ai.ModelMessage]) -> ai.ModelRequestPart:
    if chat["role"] != "tool":
        return ProgramPart(text_of(chat))
    response = next(m for m in reversed(before) if isinstance(m, ai.ModelResponse))
    call = next(c for c in response.tool_calls if c.tool_call_id == chat["tool_call_id"])
    return ai.ToolReturnPart(call.tool_name, text_of(chat), call.tool_call_id)


def shrink_part(part: Any, chat: Json) -> ai.ModelRequestPart:
    match part:
        case ai.SystemPromptPart() | ai.RetryPromptPart() if chat["role"] != "user":
            return replace(part, content=text_of(chat))
        case ai.ToolReturnPart() if chat["role"] == "tool":
            content = shrink_content(part.files, chat)
            return ai.ToolReturnPart(
                part.tool_name, content, part.tool_call_id, outcome=part.outcome
            )
        case ai.UserPromptPart():
            items = () if isinstance(part.content, str) else part.content
            return replace(part, content=shrink_content(items, chat))
    return ProgramPart(text_of(chat))


def shrink_content(items: Sequence[Any], chat: Json) -> str | list[Any]:
    """The shrunk text, with the cache points and whichever files the engine kept."""
    files = [part for part in parts_of(chat["content"]) if part["type"] != "text"]
    kept = []
    for item in reversed(items):
        if isinstance(item, ai.CachePoint):
            kept.append(item)
        elif files and read_item(item) == files[-1]:
            kept.append(item)
            files.pop()
    return [text_of(chat), *reversed(kept)] if kept else text_of(chat)


def shrink_response(response: ai.ModelResponse, chat: Json, whole: Json) -> ai.ModelResponse:
    """Thinking is signed, so it stays as it is or goes."""
    calls = zip(whole.get("tool_calls", ()), chat.get("tool_calls", ()), strict=True)
    is_content_whole = chat["content"] == whole["content"]
    blocks = [block for part in response.parts if (block := read_output(part))]
    shown = replacements(blocks, parts_of(chat["content"]))
    parts: list[ai.ModelResponsePart] = []
    for part in response.parts:
        if isinstance(part, ai.ToolCallPart):
            before, after = next(calls)
            shrunk = replace(part, args=after["function"]["arguments"])
            parts.append(part if before == after else with_caller(shrunk, after))
        elif isinstance(part, ai.ThinkingPart) and thinking_field(part) not in chat:
            continue
        elif is_content_whole or not read_output(part):
            parts.append(part)
        else:
            parts += write_output(part, next(shown))
    return replace(response, parts=parts)


def write_output(part: ai.ModelResponsePart, shown: Sequence[Block]) -> Iterator[Any]:
    for block in shown:
        match part, block["type"]:
            case _ if block == read_output(part):
                yield part
            case ai.NativeToolCallPart(), "server_tool_use":
                yield with_caller(replace(part, args=block["input"]), block)
            case ai.NativeToolReturnPart(), "server_tool_result":
                yield with_caller(replace(part, content=block["content"]), block)
            case ai.TextPart(), "text":
                yield replace(part, content=block["text"])
            case _, "text":
                yield ai.TextPart(block["text"])


def with_caller(part: Any, shown: Block) -> Any:
    """A caller that was folded cannot be named."""
    if "caller" in shown or not part.provider_details:
        return part
    details = {key: it for key, it in part.provider_details.items() if key != CALLER}
    return replace(part, provider_details=details)
