"""The messages of a model call that an instrumentation sent as log events."""

import re

from midfold.files.problems import Record
from midfold.traces.log import LogRecord
from midfold.traces.readers.log_build import EVENT_NAME
from midfold.traces.readers.values import as_record, decoded, to_json

_MESSAGE_EVENT = re.compile(r"gen_ai\.(\w+)\.message")


def messages_of(log: LogRecord) -> tuple[str | None, str | None]:
    """What it adds to its span's input and output: items of a JSON list, without the brackets."""
    if not log.span_id or '"gen_ai.' not in log.attributes:
        return None, None
    attributes, body = as_record(log.attributes), as_record(log.body)
    name = str(attributes.get(EVENT_NAME))
    if event := _MESSAGE_EVENT.fullmatch(name):
        return _items([_chat_message(event[1], body)]), None
    if name == "gen_ai.choice":
        reply = _chat_message("assistant", as_record(body.get("message")))
        return None, _items([reply | {"finish_reason": body.get("finish_reason")}])
    # Later conventions send one event for the whole call.
    fields = body | attributes
    sent = _listed(fields, "gen_ai.input.messages")
    if instructions := _listed(fields, "gen_ai.system_instructions"):
        sent.insert(0, {"role": "system", "parts": instructions})
    return _items(sent), _items(_listed(fields, "gen_ai.output.messages"))


def _chat_message(role: str, body: Record) -> Record:
    names = {"id": "tool_call_id"} if role == "tool" else {}
    return {"role": role} | {names.get(key, key): value for key, value in body.items() if value}


def _listed(fields: Record, key: str) -> list[object]:
    value = decoded(fields.get(key))
    return value if isinstance(value, list) else []


def _items(messages: list[object]) -> str | None:
    return to_json(messages, option=0)[1:-1] or None
