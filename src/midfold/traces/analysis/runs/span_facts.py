"""What one span says about a run: its prompt as entries, its tools, why it stopped, its score."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from midfold.formats.message import Call, Result
from midfold.traces.analysis.attributes import Attributes
from midfold.traces.analysis.runs.run import Source, ThreadMessage
from midfold.traces.dialogue import Content, RecordedMessage
from midfold.traces.readers.values import as_record, decoded, first
from midfold.traces.span import Span
from midfold.traces.wording import plain

_CALL_ID = ("gen_ai.tool.call.id", "tool_call.id", "langsmith.tool_call_id", "ai.toolCall.id")
_TOOL_NAME = ("gen_ai.tool.name", "tool.name", "tool_name", "ai.toolCall.name")
_TOOL_PREFIX = re.compile(r"(?i)(?:execute_|call_|run_|running )?tool(?:_call)?[ .:/]+")
_SCHEMAS = (
    *("gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools"),
    "langsmith.invocation_params.tools",
)
_NUMBERED_SCHEMAS = ("llm.tools.", "llm.request.functions.")
_STOP_KEY = re.compile(r"(?i)(?:finish|stop|done)_?reasons?$|^reason$")
_AT_LIMIT = re.compile(r"(?i)\b(?:length|max_?tokens|max_output_tokens)\b")
_OUTCOME_KEY = re.compile(r"(?i)(?:^|\.)(?:outcome|reward|score|success|passed|resolved)$")
_OUTCOME_WORDS = {
    **dict.fromkeys(("true", "success", "pass", "passed", "resolved"), 1.0),
    **dict.fromkeys(("false", "failure", "fail", "failed", "unresolved"), 0.0),
}


def entries_of(
    messages: Iterable[RecordedMessage], before: Iterable[ThreadMessage] = ()
) -> list[ThreadMessage]:
    """`before` is the reply whose calls the first results answer. Thinking is left out."""
    waiting = [entry for entry in before if entry.source == "call"]
    entries = []
    for message in messages:
        for part in message.parts:
            if isinstance(part, Call):
                waiting.append(ThreadMessage("call", part.arguments, part.name, part.id))
                entries.append(waiting[-1])
            elif isinstance(part, Result):
                entries.append(_answer(part, waiting))
        if text := _words(message):
            at = len(entries) - len(message.calls)
            entries[at:at] = text
    return entries


def _answer(result: Result, waiting: list[ThreadMessage]) -> ThreadMessage:
    """Some frameworks give no ids, and then results come in the order of their calls."""
    named = (call for call in waiting if result.call_id in (call.call_id, call.tool))
    call = next(named, waiting[0] if waiting else None)
    if call:
        waiting.remove(call)
    tool, call_id = (call.tool, call.call_id) if call else ("", result.call_id)
    return ThreadMessage("result", result.text, tool, call_id, result.is_error)


def _words(message: RecordedMessage) -> list[ThreadMessage]:
    texts = [p.text for p in message.parts if isinstance(p, Content) and p.kind != "thinking"]
    by_source: dict[Source, str]
    if message.role == "user":
        request = message.request
        by_source = {"program": "\n".join(t for t in texts if t not in request), "user": request}
    elif message.role == "tool":  # Langfuse's way to list schemas
        by_source = {"tools": "\n".join(texts)}
    else:
        by_source = (
            {"system": "\n".join(texts)} if message.role == "system" else {"reply": "".join(texts)}
        )
    return [ThreadMessage(source, text) for source, text in by_source.items() if text.strip()]


def tool_schemas(span: Span, attributes: Attributes) -> list[ThreadMessage]:
    schemas = first(attributes, _SCHEMAS) or [
        value for key, value in attributes.items() if key.startswith(_NUMBERED_SCHEMAS)
    ]
    if not schemas and '"tools"' in (span.input or ""):
        request = as_record(span.input)
        schemas = request.get("tools") or as_record(request.get("config")).get("tools")
    listed = schemas if isinstance(schemas, list) else [schemas]
    return [ThreadMessage("tools", "\n".join(map(plain, listed)))] if schemas else []


def tool_called(span: Span, attributes: Attributes) -> tuple[str, str]:
    """The tool's name, and the id of the call if it was recorded."""
    prefix = _TOOL_PREFIX.match(span.name)
    name = first(attributes, _TOOL_NAME) or span.name[prefix.end() if prefix else 0 :]
    return str(name or span.name), str(first(attributes, _CALL_ID, ""))


def is_cut_off(span: Span, attributes: Attributes) -> bool:
    own = {key: value for key, value in attributes.items() if "prompt" not in key}
    output = decoded(span.output) if _AT_LIMIT.search(span.output or "") else None
    return any(_AT_LIMIT.search(plain(reason)) for reason in _stop_reasons([own, output], 8))


def _stop_reasons(value: Any, depth: int) -> Iterator[Any]:
    """Never from a call's arguments, where `reason` can mean anything."""
    if depth and isinstance(value, list):
        for item in value:
            yield from _stop_reasons(item, depth - 1)
    elif depth and isinstance(value, dict):
        for key, item in value.items():
            if _STOP_KEY.search(key):
                yield item
            elif key not in ("args", "arguments", "input", "content", "parts"):
                yield from _stop_reasons(item, depth - 1)


def outcome_in(attributes: Attributes) -> float | None:
    for key, value in attributes.items():
        if _OUTCOME_KEY.search(key):
            number = _OUTCOME_WORDS.get(str(value).lower(), decoded(value))
            if isinstance(number, int | float) and number == number:
                return float(number)
    return None
