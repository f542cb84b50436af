"""pydantic-ai's messages as the engine's chat messages."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_core import to_json, to_jsonable_python

from midfold.adapters._converting import Conversions, unchanging
from midfold.adapters._fitting import REASONING, Json, from_program, tool_call, tool_schema
from midfold.formats.openai_chat import SIGNED_THINKING
from midfold.formats.origin import Origin, with_origin

CALLER = "anthropic_caller"  # in a part's details: the server's code that made the call


class MarkedPart(ai.UserPromptPart):
    """A prompt whose class says who wrote it. Loaded from JSON, it is a plain prompt again."""

    origin: ClassVar[Origin] = "user"


class ProgramPart(MarkedPart):
    origin = "program"


@dataclass(frozen=True)
class ConvertedPart:
    """A chat message, and where the response or the one part of a request that it stands for is."""

    chat: Json
    index: int
    part: int = 0


@dataclass(frozen=True)
class Conversion:
    """What one message holds. Records of tools, settings and instructions always stay."""

    entries: Sequence[ConvertedPart]
    records: Sequence[int] = ()
    instructions: Sequence[str] = ()


def chat_messages(history: Sequence[ai.ModelMessage]) -> list[Json]:
    """The history as the engine sees it: OpenAI chat messages."""
    readings = (read_message(history, index) for index in range(len(history)))
    return [dict(entry.chat) for reading in readings for entry in reading.entries]


def read_history(
    history: list[ai.ModelMessage], known: Conversions[Conversion]
) -> list[Conversion]:
    def state(index: int) -> tuple[Any, bool]:
        message = history[index]
        parts = [(type(part), vars(part)) for part in message.parts]
        return parts, message.run_id == history[index - 1 if index else 0].run_id

    return known.of(range(len(history)), partial(map, state), partial(read_message, history))


def read_message(history: Sequence[ai.ModelMessage], index: int) -> Conversion:
    message = history[index]
    if isinstance(message, ai.ModelResponse):
        return Conversion([ConvertedPart(unchanging(read_response(message)), index)])
    from_tools = tool_contents(message, history[index - 1] if index else message)
    entries, records, instructions = [], [], []
    for number, part in enumerate(message.parts):
        if chat := read_part(part):
            chat = from_program(chat["content"]) if id(part) in from_tools else chat
            entries.append(ConvertedPart(unchanging(chat), index, number))
            continue
        records.append(number)
        if isinstance(part, ai.InstructionDeltaPart):
            instructions.append(part.render())
        elif isinstance(part, ai.CapabilityPart):
            instructions.append(str(part.model_content()))
    entries.sort(key=lambda entry: entry.chat["role"] != "tool")
    return Conversion(entries, records, instructions)


def tool_contents(request: ai.ModelRequest, previous: ai.ModelMessage) -> set[int]:
    """The identities of the parts that came from `ToolReturn(content=)`.

    pydantic-ai sends them as user prompts beside the results. The user's own prompt is there too,
    as the last, only if it came after the run that made the calls.
    """
    if not any(isinstance(part, ai.ToolReturnPart) for part in request.parts):
        return set()
    prompts = [id(part) for part in request.parts if isinstance(part, ai.UserPromptPart)]
    return set(prompts if request.run_id == previous.run_id else prompts[:-1])


def read_part(part: ai.ModelRequestPart) -> Json | None:
    """None for a record."""
    match part:
        case ai.SystemPromptPart():
            return {"role": "system", "content": part.content}
        case MarkedPart():
            return with_origin({"role": "user", "content": read_content(part.content)}, part.origin)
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
            return from_program(part.model_response())
        case ai.CompactionPart():  # The engine knows a compaction only as a reply's.
            return {"role": "assistant", "content": [read_output(part)]}
        case ai.CapabilityPart() if part.rendering.voice != "instruction":
            return from_program(read_content(part.model_content()))
    return None


def read_response(response: ai.ModelResponse) -> Json:
    blocks = [block for part in response.parts if (block := read_output(part))]
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    content = "\n\n".join(texts) if len(texts) == len(blocks) else blocks
    chat: Json = {"role": "assistant", "content": content}
    for part in response.parts:
        if isinstance(part, ai.ThinkingPart):
            chat[thinking_field(part)] = chat.get(thinking_field(part), "") + part.content
    if calls := response.tool_calls:
        chat["tool_calls"] = [
            tool_call(call.tool_call_id, call.tool_name, call.args_as_json_str()) | caller_of(call)
            for call in calls
        ]
    return chat


def thinking_field(part: ai.ThinkingPart) -> str:
    """OpenAI signs its reasoning too, but gives each item an id."""
    is_claudes = part.signature and (part.id is None or part.id.startswith("redacted"))
    return SIGNED_THINKING if is_claudes else REASONING


def read_output(part: ai.ModelResponsePart) -> Json | None:
    """A block of a reply's content. Its thinking and its calls have fields of their own."""
    match part:
        case ai.TextPart(content=text) | ai.SpeechPart(transcript=text) if text:
            return {"type": "text", "text": text}
        case ai.FilePart():
            return read_item(part.content)
        case ai.CompactionPart():
            held = {"id": part.id, "content": part.content}
            held["encrypted_content"] = part.encrypted_content
            return {"type": "compaction"} | {key: it for key, it in held.items() if it}
        case ai.NativeToolCallPart():
            call = {"id": part.tool_call_id, "name": part.tool_name, "input": part.args_as_dict()}
            return {"type": "server_tool_use", **call, **caller_of(part)}
        case ai.NativeToolReturnPart():
            content = to_jsonable_python(part.content, bytes_mode="base64", fallback=str)
            result = {"tool_use_id": part.tool_call_id, "content": content}
            return {"type": "server_tool_result", **result, **caller_of(part)}
    return None


def caller_of(part: ai.BaseToolCallPart | ai.NativeToolReturnPart) -> Json:
    caller = (part.provider_details or {}).get(CALLER)
    return {"caller": caller} if caller else {}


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


def read_instructions(readings: list[Conversion], parameters: ModelRequestParameters) -> str:
    texts = [part.content for part in parameters.instruction_parts or ()]
    if parameters.output_object and not parameters.output_tools:
        texts.append(json.dumps(parameters.output_object.json_schema))
    texts += [text for reading in readings for text in reading.instructions]
    return "\n\n".join(texts)
