"""Midfold for pydantic-ai: `Agent(model, capabilities=[Midfold(Session(budget=8_000))])`."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import RunContext, Tool, ToolDefinition
from pydantic_ai import messages as ai
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.toolsets import FunctionToolset
from pydantic_core import to_json

from midfold import Session, View
from midfold.adapters._conversation import (
    REASONING,
    Conversation,
    Json,
    OnView,
    Pin,
    Request,
    Settings,
    as_material,
    parse_arguments,
    text_of,
    tool_call,
    tool_schema,
)
from midfold.context.recall import RECALL_TOOL
from midfold.formats.openai_chat import SIGNED_THINKING

__all__ = ["Midfold"]


class Midfold(AbstractCapability[Any]):
    """Fits each request to the session's budget, offers `recall` and recovers from overflow.

    `pin` maps the history, as OpenAI chat messages, to the positions that must not be folded.
    `on_view` is called with each View before it is sent.
    """

    _conversation: Conversation

    def __init__(
        self, session: Session, *, pin: Pin | None = None, on_view: OnView | None = None
    ) -> None:
        self._settings = Settings(session, pin, on_view)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        # Last, so that whatever other capabilities add to a request is counted.
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Midfold:
        run = copy.copy(self)
        run._conversation = self._settings.start(ctx.conversation_id)
        return run

    def get_toolset(self) -> FunctionToolset[Any]:
        def recall(**arguments: Any) -> str:
            return self._conversation.recall(arguments)

        tool = Tool.from_schema(recall, *RECALL_TOOL)
        return FunctionToolset([tool], id="midfold")

    async def before_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ai.ToolCallPart,
        tool_def: ToolDefinition,
        args: str | Json,
    ) -> str | Json:
        if tool_def.name == RECALL_TOOL.name and isinstance(args, str):
            return parse_arguments(args)
        return args

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        history = request_context.messages
        entries = list(read_entries(history))
        parameters = request_context.model_request_parameters
        request = Request(
            [entry.chat for entry in entries],
            list(read_tools(parameters)),
            read_instructions(history, parameters),
            newest_prompt(entries),
        )
        view = await self._conversation.afit(request)
        return replace(request_context, messages=write_view(view, entries, history))

    async def after_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        response: ai.ModelResponse,
    ) -> ai.ModelResponse:
        # A provider that ran tools itself bills several passes, which says nothing of one.
        if not any(isinstance(part, ai.NativeToolCallPart) for part in response.parts):
            self._conversation.observe(response.usage.input_tokens)
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ai.ModelResponse:
        if self._conversation.session.overflowed(error):
            raise RetryModelRequest from error
        raise error


@dataclass(frozen=True)
class Entry:
    """A chat message, and the response or the one part of a request that it stands for."""

    chat: Json
    index: int
    part: Any = None


def chat_messages(history: Sequence[ai.ModelMessage]) -> list[Json]:
    """The history as the engine sees it: OpenAI chat messages."""
    return [entry.chat for entry in read_entries(history)]


def read_entries(history: Sequence[ai.ModelMessage]) -> Iterator[Entry]:
    for index, message in enumerate(history):
        if isinstance(message, ai.ModelResponse):
            yield Entry(read_response(message), index)
            continue
        entries = [Entry(chat, index, p) for p in message.parts if (chat := read_part(p))]
        yield from sorted(entries, key=lambda entry: entry.chat["role"] != "tool")


def read_part(part: ai.ModelRequestPart) -> Json | None:
    """None for the framework's records of tools, settings and instructions, which always stay."""
    match part:
        case ai.SystemPromptPart():
            return {"role": "system", "content": part.content}
        case ai.UserPromptPart():
            return {"role": "user", "content": read_content(part.content)}
        case ai.ToolReturnPart():
            text = part.model_response_str()
            content = read_content([text, *part.files] if part.files else text)
            return {"role": "tool", "tool_call_id": part.tool_call_id, "content": content}
        case ai.SpeechPart() if part.transcript:
            return {"role": "user", "content": part.transcript}
        case ai.RetryPromptPart() if part.tool_name:
            text = part.model_response()
            return {"role": "tool", "tool_call_id": part.tool_call_id, "content": text}
        case ai.RetryFeedbackPart() | ai.RetryPromptPart():
            return {"role": "user", "content": part.model_response()}
        case ai.CompactionPart() if part.content and not part.encrypted_content:
            return {"role": "user", "content": part.content}
        case ai.DataCapabilityPart() if part.source.authority == "none":
            return as_material(read_content(part.model_content()))
        case ai.CapabilityPart() if part.rendering.voice != "instruction":
            return {"role": "user", "content": read_content(part.model_content())}
    return None


def read_response(response: ai.ModelResponse) -> Json:
    texts = [text for part in response.parts if (text := read_output(part))]
    chat: Json = {"role": "assistant", "content": "\n\n".join(texts)}
    for part in response.parts:
        if isinstance(part, ai.ThinkingPart):
            chat[thinking_field(part)] = chat.get(thinking_field(part), "") + part.content
    if calls := response.tool_calls:
        chat["tool_calls"] = [
            tool_call(call.tool_call_id, call.tool_name, call.args_as_json_str()) for call in calls
        ]
    return chat


def thinking_field(part: ai.ThinkingPart) -> str:
    """OpenAI signs its reasoning too, but gives each item an id."""
    is_claudes = part.signature and (part.id is None or part.id.startswith("redacted"))
    return SIGNED_THINKING if is_claudes else REASONING


def read_output(part: ai.ModelResponsePart) -> str | None:
    match part:
        case ai.TextPart() | ai.CompactionPart():
            return part.content
        case ai.SpeechPart():
            return part.transcript
        case ai.NativeToolCallPart():
            return f"{part.tool_name}({part.args_as_json_str()})"
        case ai.NativeToolReturnPart():
            return part.model_response_str()
    return None


def read_content(content: Any) -> str | list[Json]:
    if isinstance(content, str):
        return content
    items = content if isinstance(content, Sequence) else [content]
    # Clients move cache points between requests, so they are no part of a message's identity.
    return [read_item(item) for item in items if not isinstance(item, ai.CachePoint)]


def read_item(item: Any) -> Json:
    match item:
        case str():
            return {"type": "text", "text": item}
        case ai.TextContent():
            return read_item(item.content)
        case ai.BinaryContent() if item.is_image:
            return {"type": "image_url", "image_url": {"url": item.data_uri}}
        case ai.BinaryContent() if item.media_type.startswith("text/"):
            return read_item(item.data.decode(errors="replace"))
        case ai.BinaryContent():
            return {"type": "file", "file": {"file_data": item.data_uri}}
        case ai.ImageUrl():
            return {"type": "image_url", "image_url": {"url": item.url}}
        case ai.FileUrl() | ai.UploadedFile():
            return {"type": "file", "file": {"file_id": item.identifier}}
    return read_item(to_json(item, fallback=str).decode())


def read_tools(parameters: ModelRequestParameters) -> Iterator[Json]:
    for tool in parameters.tool_defs.values():
        if not tool.defer_loading or tool.name in parameters.revealed_tool_names:
            yield tool_schema(tool.name, tool.description, tool.parameters_json_schema)


def read_instructions(history: list[ai.ModelMessage], parameters: ModelRequestParameters) -> str:
    texts = [part.content for part in parameters.instruction_parts or ()]
    if parameters.output_object and not parameters.output_tools:
        texts.append(json.dumps(parameters.output_object.json_schema))
    for part in (part for message in history for part in message.parts):
        if isinstance(part, ai.InstructionDeltaPart):
            texts.append(part.render())
        elif isinstance(part, ai.CapabilityPart) and part.rendering.voice == "instruction":
            texts.append(str(part.model_content()))
    return "\n\n".join(texts)


def newest_prompt(entries: list[Entry]) -> list[int]:
    """The position of the user's request, if the framework has since spoken in the user's role."""
    users = [i for i, entry in enumerate(entries) if entry.chat["role"] == "user"]
    prompts = [i for i in users if isinstance(entries[i].part, ai.UserPromptPart)]
    return prompts[-1:] if prompts[-1:] != users[-1:] else []


def write_view(
    view: View, entries: list[Entry], history: list[ai.ModelMessage]
) -> list[ai.ModelMessage]:
    """The view as one message an entry. pydantic-ai joins neighbouring requests itself."""
    records = [
        (index, replace(message, parts=parts))
        for index, message in enumerate(history)
        if isinstance(message, ai.ModelRequest)
        and (parts := [part for part in message.parts if is_record(part)])
    ]
    messages: list[ai.ModelMessage] = []
    for chat, source in zip(view.messages, view.sources, strict=True):
        if source is None:
            messages.append(ai.ModelRequest([write_new_part(chat, messages)]))
            continue
        entry = entries[source]
        while records and records[0][0] < entry.index:
            messages.append(records.pop(0)[1])
        messages.append(write_entry(chat, entry, history[entry.index]))
    return messages + [record for _, record in records]


def is_record(part: ai.ModelRequestPart) -> bool:
    return not isinstance(part, ai.ToolReturnPart | ai.UserPromptPart) and not read_part(part)


def write_entry(chat: Json, entry: Entry, message: ai.ModelMessage) -> ai.ModelMessage:
    is_whole = chat is entry.chat
    if isinstance(message, ai.ModelResponse):
        return message if is_whole else shrink_response(message, chat, entry.chat)
    return replace(message, parts=[entry.part if is_whole else shrink_part(entry.part, chat)])


def write_new_part(chat: Json, before: list[ai.ModelMessage]) -> ai.ModelRequestPart:
    if chat["role"] != "tool":
        return ai.UserPromptPart(text_of(chat))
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
        case ai.UserPromptPart() if not isinstance(part.content, str):
            return replace(part, content=shrink_content(part.content, chat))
    return ai.UserPromptPart(text_of(chat))


def shrink_content(items: Sequence[Any], chat: Json) -> str | list[Any]:
    """The shrunk text, with the cache points and whichever files the engine kept."""
    parts = chat["content"] if isinstance(chat["content"], list) else []
    files = [part for part in parts if part["type"] != "text"]
    kept = [item for item in items if isinstance(item, ai.CachePoint) or read_item(item) in files]
    return [text_of(chat), *kept] if kept else text_of(chat)


def shrink_response(response: ai.ModelResponse, chat: Json, whole: Json) -> ai.ModelResponse:
    """Shrink the text and the arguments. Thinking is signed, so it stays as it is or goes."""
    calls = zip(whole.get("tool_calls", ()), chat.get("tool_calls", ()), strict=True)
    text = text_of(chat)
    is_text_whole = text == whole["content"]
    parts: list[ai.ModelResponsePart] = []
    for part in response.parts:
        if isinstance(part, ai.ToolCallPart):
            before, after = next(calls)
            parts.append(
                part if before == after else replace(part, args=after["function"]["arguments"])
            )
        elif isinstance(part, ai.ThinkingPart) and thinking_field(part) not in chat:
            continue
        elif is_text_whole or not read_output(part):
            parts.append(part)
        elif text:
            parts.append(
                replace(part, content=text) if isinstance(part, ai.TextPart) else ai.TextPart(text)
            )
            text = ""
    return replace(response, parts=parts)
