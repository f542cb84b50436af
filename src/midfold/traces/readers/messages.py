"""Gathers a model call's messages where a convention spreads them over attributes or events."""

from collections.abc import Sequence
from typing import Any

from midfold.files.problems import Record
from midfold.traces.readers.values import decoded, first

_SENT_LISTS = ("llm.input_messages", "gen_ai.prompt", "llm.prompts")
_RECEIVED_LISTS = (
    "llm.output_messages",
    "gen_ai.completion",
    "llm.completions",
    "retrieval.documents",
)
_SENT_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_RECEIVED_EVENTS = {"gen_ai.choice": "assistant"}


def sent(attributes: Record, events: Sequence[Record]) -> Any:
    return (
        _numbered(attributes, _SENT_LISTS)
        or _in_an_event(events, ("gen_ai.input.messages", "gen_ai.prompt"))
        or _one_an_event(attributes, events, _SENT_EVENTS)
    )


def received(attributes: Record, events: Sequence[Record]) -> Any:
    return (
        _numbered(attributes, _RECEIVED_LISTS)
        or _in_an_event(events, ("gen_ai.output.messages", "gen_ai.completion"))
        or _one_an_event(attributes, events, _RECEIVED_EVENTS)
    )


def _numbered(attributes: Record, names: tuple[str, ...]) -> Any:
    """The list that keys such as `gen_ai.prompt.0.role` spell out."""
    keys = [key for key in attributes if key.startswith(names)]
    for name in names if keys else ():
        items: dict[int, Record] = {}
        for key in keys:
            number, _, field = key.removeprefix(f"{name}.").partition(".")
            if number.isdecimal():
                field = field.removeprefix("message.").removeprefix("document.")
                items.setdefault(int(number), {})[field] = attributes[key]
        if found := [items[number] for number in sorted(items)] or attributes.get(name):
            return found
    return None


def _in_an_event(events: Sequence[Record], keys: tuple[str, ...]) -> Any:
    return next(filter(None, (first(event["attributes"], keys) for event in events)), None)


def _one_an_event(attributes: Record, events: Sequence[Record], roles: dict[str, str]) -> Any:
    named = [(event["name"], event["attributes"]) for event in events]
    if isinstance(listed := decoded(attributes.get("events")), list):  # As Pydantic AI 0.x does.
        named += [(str(e.get("event.name")), e) for e in listed if isinstance(e, dict)]
    found = [{"role": roles[name], **_said(fields)} for name, fields in named if name in roles]
    return found or None


def _said(fields: Record) -> Record:
    bookkeeping = ("gen_ai.system", "gen_ai.message.index", "event.name")
    return {key: value for key, value in fields.items() if key not in bookkeeping}
