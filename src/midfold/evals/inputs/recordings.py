"""Recorded conversations: coding agents' logs, and messages in any format that the engine takes."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from midfold import home
from midfold.context.repository import LogRepository
from midfold.context.retrieval.recall import RECALL_TOOL
from midfold.errors import MidfoldError
from midfold.evals.calls import function_of
from midfold.evals.inputs.files import Position, open_text
from midfold.evals.probes import Json
from midfold.evals.transcript import Transcript, fault_in
from midfold.files.json_stream import read_values
from midfold.files.problems import MALFORMED, explain
from midfold.formats import detect_format, get_format
from midfold.formats.content import read_content
from midfold.memory.settings import configured_scope
from midfold.recordings import RunReader
from midfold.recordings.chats import is_message, messages_of
from midfold.store import open_database

_SHAPES = 'expected a list of messages, an object with "messages", or a coding agent\'s log'


class RecordedConversation(BaseModel):
    name: Any = Field(None, validation_alias=AliasChoices("id", "name"))
    messages: list[Any] = Field(description="a list of messages")
    output: Any = None  # A Responses request may be logged with its reply.
    tools: list[Json] | None = Field(None, description="a list of tool schemas")
    system: Any = None
    instructions: Any = None


def read_recordings(path: Path) -> list[Transcript]:
    """A plain recording stays in its format, which is what the user's own strategy expects."""
    position, logs, is_log = Position(path), RunReader(), False
    found: list[Transcript] = []
    loose, lines = [], []  # A file may hold one message a line.
    with open_text(position) as text:
        for value in read_values(text, position):
            if isinstance(value, dict) and logs.knows_log(value):
                is_log = True
                try:
                    logs.read(value)
                except MALFORMED as error:
                    position.fail(explain(error))
            elif is_log:  # Logs gain new kinds of line, which hold no message.
                continue
            elif _is_message(value):
                loose.append(value)
                lines.append(position.line)
            else:
                for record in _records(value, position):
                    found.append(transcript_of(f"{path.name} #{len(found) + 1}", record, position))
    for run in logs.finish():
        name = " ".join(filter(None, (path.name, run.agent)))
        record = {"messages": list(run.messages), "tools": list(run.tools)}
        found.append(transcript_of(name, record, Position(path)))
    if loose:
        found.append(transcript_of(path.name, {"messages": loose}, position, lines))
    if not found and not is_log:
        Position(path).fail(f"it holds no conversation; {_SHAPES}")
    return found


def logged_messages(name: str) -> list[Json]:
    """A conversation in Midfold's own store, as far as its last request to the model."""
    with closing(open_database(home.store_location())) as database:
        if messages := LogRepository(database, configured_scope()).history(name):
            return messages
    raise MidfoldError(f"No conversation is named {name!r}. `midfold sessions` lists them.")


def transcript_of(
    name: str, record: Json, position: Position, lines: Sequence[int | None] = ()
) -> Transcript:
    """`lines` are those of the messages, if each has its own."""
    recording = position.load(RecordedConversation, record)
    messages = recording.messages + (recording.output if isinstance(recording.output, list) else [])
    format = get_format(detect_format(raw for raw in messages if isinstance(raw, dict)))
    for at, message in enumerate(messages):
        if fault := fault_in([message], format, first=at + 1):
            Position(position.source, lines[at] if lines else position.line).fail(fault)
    tools = (t for t in recording.tools or () if function_of(t).get("name") != RECALL_TOOL.name)
    system = read_content(recording.system or recording.instructions)[0]
    name = name if recording.name is None else str(recording.name)
    return _mended(Transcript(name, messages, format, system, tuple(tools)))


def _mended(transcript: Transcript) -> Transcript:
    """Give each aborted call a result, so that no strategy is blamed for the recording's faults."""
    messages: list[Json] = []
    for span in transcript.steps(transcript.messages):
        step = transcript.messages[span]
        is_whole = not transcript.unpaired(step)
        messages += step if is_whole else [raw for _, raw in transcript.format.mend(step)]
    return replace(transcript, messages=messages)


def _is_message(value: Any) -> bool:
    """A faulty one too, so that its fault is named."""
    return is_message(value) or (isinstance(value, dict) and "role" in value)


def _records(value: Any, position: Position) -> Iterator[Json]:
    if isinstance(value, dict) and isinstance(value.get("conversations"), list):
        value = value["conversations"]
    is_several = isinstance(value, list) and not any(map(_is_message, value))
    for record in value if is_several else [value]:
        if isinstance(record, list):
            yield {"messages": record}
        elif isinstance(record, dict) and (messages := messages_of(record)):
            yield record | {"messages": messages}
        elif isinstance(record, dict) and "messages" in record:
            yield record
        else:
            position.fail(f"this is not a conversation; {_SHAPES}")
