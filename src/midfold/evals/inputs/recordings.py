"""Recorded conversations: JSON or JSON Lines, in any message format that the engine takes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from midfold.context.recall import RECALL_TOOL
from midfold.evals.calls import function_of
from midfold.evals.inputs.files import Position, open_text
from midfold.evals.probes import Conversation, Json
from midfold.evals.transcript import Transcript
from midfold.formats import detect_format, get_format
from midfold.formats.content import read_content
from midfold.traces.readers.json_stream import read_values
from midfold.traces.readers.problems import MALFORMED, explain

_MESSAGE_KEYS = ("messages", "input", "conversation", "history", "trajectory", "traj")
_SHAPES = 'expected a list of messages, or an object with "messages"'


def read_recordings(path: Path) -> list[Conversation]:
    position = Position(path)
    found: list[Conversation] = []
    loose: list[tuple[int | None, Json]] = []  # A file may hold one message a line.
    with open_text(position) as text:
        for value in read_values(text, position):
            if _is_message(value):
                loose.append((position.line, value))
                continue
            for record in _records(value, position):
                name = record.get("id", record.get("name", f"{path.name} #{len(found) + 1}"))
                found.append(_conversation(str(name), record, position))
    if loose:
        messages = [message for _, message in loose]
        format = _format_of(messages, [Position(path, line) for line, _ in loose])
        found.append(mended(Conversation(path.name, messages, format)))
    if not found:
        Position(path).fail(f"it holds no conversation; {_SHAPES}")
    return found


def mended(conversation: Conversation) -> Conversation:
    """Give each aborted call a result, so that no strategy is blamed for the recording's faults."""
    transcript = Transcript(conversation)
    messages: list[Json] = []
    for span in transcript.steps(conversation.messages):
        step = conversation.messages[span]
        messages += (
            [m for _, m in transcript.format.mend(step)] if transcript.unpaired(step) else step
        )
    return replace(conversation, messages=messages)


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return "role" in value or ("type" in value and _messages_of(value) is None)


def _messages_of(record: Json) -> list[Any] | None:
    return next((record[key] for key in _MESSAGE_KEYS if isinstance(record.get(key), list)), None)


def _records(value: Any, position: Position) -> Iterator[Json]:
    if isinstance(value, dict) and isinstance(value.get("conversations"), list):
        value = value["conversations"]
    is_several = isinstance(value, list) and not any(map(_is_message, value))
    for record in value if is_several else [value]:
        if isinstance(record, list):
            yield {"messages": record}
        elif isinstance(record, dict) and _messages_of(record) is not None:
            yield record
        else:
            position.fail(f"this is not a conversation; {_SHAPES}")


def _conversation(name: str, record: Json, position: Position) -> Conversation:
    messages = _messages_of(record) or []
    if isinstance(record.get("output"), list):  # A Responses request, logged with its reply.
        messages = messages + record["output"]
    format = _format_of(messages, [position] * len(messages))
    tools = record.get("tools") or []
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        position.fail('"tools" must be a list of tool schemas')
    tools = [tool for tool in tools if function_of(tool).get("name") != RECALL_TOOL.name]
    system = read_content(record.get("system") or record.get("instructions"))[0]
    return mended(Conversation(name, messages, format, system, tuple(tools)))


def _format_of(messages: list[Any], positions: list[Position]) -> str:
    name = detect_format(message for message in messages if isinstance(message, dict))
    for number, (message, position) in enumerate(zip(messages, positions, strict=True), 1):
        if not isinstance(message, dict):
            position.fail(f"message {number} is not an object")
        try:
            get_format(name).read(message)
        except MALFORMED as error:
            cause = str(error) if type(error) is ValueError else explain(error)
            position.fail(f"message {number} is not in the {name} format: {cause}")
    return name
