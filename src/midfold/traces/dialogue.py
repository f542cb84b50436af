"""Reads a model call's recorded input or output as messages, whichever framework wrote it.

`formats` reads what is about to be sent to one provider, and refuses what that provider would.
A recording may be in any framework's shape, so this reads what it can, into the same calls,
results and origins.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

from midfold.files.problems import Record
from midfold.formats.content import as_text
from midfold.formats.message import Call, Result
from midfold.formats.origin import ORIGIN_KEY, Origin, origin_of
from midfold.traces.readers.literals import from_python, structured
from midfold.traces.readers.values import as_record, decoded, first
from midfold.traces.span import Span

MAX_DEPTH = 12

_ROLES = {
    **{"human": "user", "developer": "system", "function": "tool", "tool-response": "tool"},
    **dict.fromkeys(("ai", "model", "tool-call"), "assistant"),
}
_TYPES_AS_ROLES = ("human", "user", "ai", "system", "tool")  # LangChain's
_SYSTEM = ("system", "instructions", "system_instruction")
# Where messages are looked for first, since a reply may repeat its request.
_WRAPPERS = ("messages", "contents", "choices", "candidates", "generations", "message", "output")
_CALL_WRAPPERS = ("function", "function_call", "functionCall", "toolUse")
_RESULT_WRAPPERS = ("function_response", "functionResponse", "toolResult")
_RESULT_TYPES = ("tool_result", "tool-result", "tool_call_response", "function_call_output")
# Gemini gives no id, and pairs a call and its result by name.
_CALL_ID = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id", "name")
_ARGUMENTS = ("arguments", "args", "input", "tool.args")
_MEDIA = ("image", "audio", "file", "document", "blob", "inline_data")
# A message as Python prints it: `ChatMessage(role=<Role.USER: 'user'>, …)` or `role='user' …`,
# or an object whose first field lists such messages.
_PRINTED = re.compile(r"((?:\w+\(\w+=\[)?\w+\()?role=['<]")
_PRINTED_PIECE = re.compile(
    r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|<[\w.]+: ('\w*')>|(<[^<>]*>)|(?<!,) (?=\w+=)"""
)
_SPEAKER = re.compile(r"(?im)^(system|developer|user|human|assistant|ai|tool|function): ")


@dataclass(frozen=True)
class Content:
    kind: Literal["text", "thinking", "data"]  # Data is JSON, or a mark in place of media.
    text: str


Part = Content | Call | Result


@dataclass(frozen=True)
class RecordedMessage:
    role: str  # system, user, assistant, tool, or a framework's own
    parts: tuple[Part, ...]  # in the order recorded
    is_programs: bool = False  # marked as written by a program, whatever its role

    @property
    def texts(self) -> list[str]:
        return [p.text for p in self.parts if isinstance(p, Content) and p.kind == "text"]

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if isinstance(part, Result)]

    @property
    def request(self) -> str:
        """The user's own words, without the results and reminders that share their role."""
        own = (text for text in self.texts if origin_of({}, self.role, text) == "user")
        return "" if self.is_programs else "\n".join(filter(str.strip, own))

    @property
    def origin(self) -> Origin:
        return "user" if self.request else "program"


def messages_in(recorded: Any) -> list[RecordedMessage]:
    """Of JSON text or a decoded value. Empty when it holds no messages."""
    return _messages(decoded(recorded))


def prompt_of(span: Span) -> list[RecordedMessage]:
    """A model call's input, with the system prompt if that was recorded apart from it."""
    messages = messages_in(span.input) or _transcript(span.input or "")
    if not messages or any(message.role == "system" for message in messages):
        return messages
    apart = decoded(as_record(span.attributes).get("gen_ai.system_instructions"))
    system = apart or as_record(span.output).get("instructions")
    return [RecordedMessage("system", tuple(_parts(system))), *messages] if system else messages


def reply_of(recorded: str | None) -> RecordedMessage:
    """A model call's output as one message. A streamed reply may be recorded chunk by chunk."""
    value = decoded(recorded)
    if isinstance(value, str):
        return RecordedMessage("assistant", (Content("text", value),))
    messages = _messages(value) or _messages(value, default_role="assistant")
    parts: list[Part] = [Content("data", as_text(value))] if value and not messages else []
    for message in messages:
        parts = [*parts, *message.parts] if message.role == "assistant" else []
    return RecordedMessage("assistant", tuple(parts))


def result_of(recorded: str | None) -> Result:
    """A tool span's output, without the message or the MCP result that a framework put it in."""
    value = decoded(recorded)
    if isinstance(value, dict):
        for fields in (value, as_record(value.get("output"))):
            is_message = "tool" in (fields.get("type"), fields.get("role"))
            if "content" in fields and (is_message or "isError" in fields):
                return _result(fields)
    return Result("", value if isinstance(value, str) else recorded or "")


def arguments_of(recorded: str | None) -> str:
    """A tool span's input, without what a framework put it in."""
    fields = as_record(recorded)
    if fields.keys() == {"input"} and isinstance(inner := structured(fields["input"]), dict):
        return as_text(inner)
    if {"args", "kwargs"} <= fields.keys() and not (fields["args"] and fields["kwargs"]):
        return as_text(fields["args"] or fields["kwargs"])
    return recorded or ""


def request_in(recorded: str | None) -> str:
    """The last thing that the user said, in a span's input."""
    return next((each.request for each in reversed(messages_in(recorded)) if each.request), "")


def reply_in(recorded: str | None) -> str:
    return "".join(reply_of(recorded).texts)


def _messages(value: Any, default_role: str = "", depth: int = 0) -> list[RecordedMessage]:
    if isinstance(value, str) and depth and (printed := _PRINTED.match(value)):
        value = from_python(_PRINTED_PIECE.sub(_as_code, value if printed[1] else f"_({value})"))
    if depth > MAX_DEPTH or not isinstance(value, list | dict):
        return []
    if isinstance(value, list):
        return [each for item in value for each in _messages(item, default_role, depth + 1)]
    if message := _message(value, default_role):
        return [message]
    for key in dict.fromkeys([*_WRAPPERS, *value]):
        if inside := _messages(value.get(key), default_role, depth + 1):
            return [*_system(value), *inside]
    return []


def _transcript(text: str) -> list[RecordedMessage]:
    """Messages that were joined into lines of `role: text`, as OpenLIT and LangChain do.

    A tool's result may hold such a line too, so a role counts only where it could come next.
    """
    starts: list[tuple[str, re.Match[str]]] = []
    for found in _SPEAKER.finditer(text) if _SPEAKER.match(text) else ():
        role, last = _role(found[1]), starts[-1][0] if starts else "system"
        if (role != "system" or last == "system") and (role, last) != ("user", "tool"):
            starts.append((role, found))
    ends = [found.start() for _, found in starts[1:]]
    said = (
        {"role": role, "content": text[found.end() : end].rstrip("\n")}
        for (role, found), end in zip_longest(starts, ends)
    )
    only_calls = {"role": "assistant", "content": "None"}
    return _messages([{"role": "assistant"} if each == only_calls else each for each in said])


def _role(name: str) -> str:
    return _ROLES.get(name.lower(), name.lower())


def _as_code(piece: re.Match[str]) -> str:
    """A string stays, an enum is its value, any other object is None, and fields get commas."""
    return piece[1] or piece[2] or ("None" if piece[3] else ", ")


def _message(record: Record, default_role: str) -> RecordedMessage | None:
    """An account has a role too, but no content. Only an assistant may just call tools."""
    fields = {key.removeprefix("message."): value for key, value in record.items()}
    content = _spelled_out(fields, "contents") or first(fields, ("content", "parts", "text"))
    role = fields.get("role") or (fields.get("type") in _TYPES_AS_ROLES and fields["type"])
    role = role or (isinstance(content, str) and default_role)
    if not isinstance(role, str) or not role:
        if _is_result(fields) or _is_call(fields):
            return RecordedMessage("tool" if _is_result(fields) else "assistant", (_part(fields),))
        return None
    role = _role(role)
    if role != "assistant" and content is None and "content" not in fields:
        return None
    parts = list(_parts(content))
    if role == "tool" and not any(isinstance(part, Call | Result) for part in parts):
        # Langfuse lists the tools' schemas as messages of this role.
        is_schema = isinstance(content, dict) and "function" in content
        parts = parts if is_schema else [_result(fields)]
    is_programs = fields.get(ORIGIN_KEY) in ("program", "engine")
    return RecordedMessage(role, (*parts, *_calls(fields)), is_programs)


def _system(request: Record) -> list[RecordedMessage]:
    """A Responses reply repeats the request's instructions, which are no part of what it said."""
    text = first(as_record(request.get("config")) or request, _SYSTEM)
    is_sent = text and "output" not in request
    return [RecordedMessage("system", tuple(_parts(text)))] if is_sent else []


def _spelled_out(fields: Record, name: str) -> list[Record]:
    """A list, as it is or from keys such as `tool_calls.0.tool_call.function.name`."""
    listed = fields.get(name)
    items: dict[object, Record] = dict(enumerate(listed)) if isinstance(listed, list) else {}
    for key, value in fields.items():
        if key.startswith(f"{name}."):
            items.setdefault(key.split(".")[1], {})[key] = value
    records = (item for item in items.values() if isinstance(item, dict))
    return [{key.rpartition(".")[2]: value for key, value in each.items()} for each in records]


def _parts(content: Any) -> Iterator[Part]:
    """Attributes hold only text, so a list of blocks may have been recorded as JSON."""
    if isinstance(content, str) and content.startswith("[{"):
        blocks = decoded(content)
        content = blocks if isinstance(blocks, list) and all(map(_is_block, blocks)) else content
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict):
            yield _part(block)
        elif block not in (None, ""):
            yield Content("text" if isinstance(block, str) else "data", as_text(block))


def _part(block: Record) -> Part:
    kind = str(block.get("type") or next(iter(block), ""))
    if _is_result(block):
        return _result(as_record(first(block, _RESULT_WRAPPERS)) or block)
    if _is_call(block) or ("tool" in kind and "name" in block):
        return _call(block)
    if isinstance(text := first(block, ("text", "content", "thinking")), str):
        is_thinking = kind in ("thinking", "reasoning") or block.get("thought") is True
        return Content("thinking" if is_thinking else "text", text)
    return Content("data", f"[{kind}]" if any(each in kind for each in _MEDIA) else as_text(block))


def _is_block(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return _is_result(value) or _is_call(value) or value.keys() - {"type"} == {"text"}


def _is_result(block: Record) -> bool:
    return block.get("type") in _RESULT_TYPES or isinstance(first(block, _RESULT_WRAPPERS), dict)


def _is_call(block: Record) -> bool:
    if isinstance(inner := first(block, _CALL_WRAPPERS), dict):
        return "name" in inner and "parameters" not in inner  # A tool's schema has parameters.
    is_marked = any(key in block for key in ("call_id", "toolName", "tool.name"))
    return is_marked and first(block, _ARGUMENTS) is not None


def _calls(message: Record) -> list[Call]:
    extra = as_record(message.get("additional_kwargs"))
    return list(
        map(_call, _spelled_out(message, "tool_calls") or _spelled_out(extra, "tool_calls"))
    )


def _call(block: Record) -> Call:
    fields = block | as_record(first(block, _CALL_WRAPPERS))
    name = as_text(first(fields, ("name", "toolName", "tool.name")))
    return Call(as_text(first(fields, _CALL_ID)), name, as_text(first(fields, _ARGUMENTS, {})))


def _result(block: Record) -> Result:
    value = first(block, ("response", "result", "output", "content", "parts", "text"))
    if (
        isinstance(value, list)
        and value
        and all(_is_block(each) and "text" in each for each in value)
    ):
        value = "\n".join(as_text(each["text"]) for each in value)
    is_error = first(block, ("is_error", "isError")) is True or block.get("status") == "error"
    return Result(as_text(first(block, _CALL_ID)), as_text(value), is_error)
