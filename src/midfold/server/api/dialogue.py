"""Recorded messages as the page shows them."""

from typing import Any

from midfold.formats.message import Call, Result
from midfold.traces import dialogue
from midfold.traces.span import Span
from midfold.traces.wording import readable

Said = dict[str, Any]


def messages_in(recorded: Any) -> list[Said]:
    return _said(dialogue.messages_in(recorded))


def prompt_of(span: Span) -> list[Said]:
    return _said(dialogue.prompt_of(span))


def _said(messages: list[dialogue.RecordedMessage]) -> list[Said]:
    return [{"role": each.role, "parts": list(map(_part, each.parts))} for each in messages]


def _part(part: dialogue.Part) -> dict[str, str]:
    """JSON is indented here, since a browser would round its large integers."""
    if isinstance(part, Call):
        return {"kind": "call", "text": readable(part.arguments), "name": part.name}
    kind, text = "result" if isinstance(part, Result) else part.kind, readable(part.text)
    return {"kind": "data" if kind == "text" and text != part.text else kind, "text": text}
