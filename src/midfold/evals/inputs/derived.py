"""Probes that a recording sets itself: the values that its next tool call needed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from midfold.evals.matching import leaves, mentions
from midfold.evals.probes import Conversation, ExpectedCall, Fact, Json, Probe
from midfold.evals.transcript import Transcript
from midfold.formats.message import Call

# Shorter values turn up anywhere by chance, and longer ones are written rather than remembered.
SHORTEST, LONGEST = 3, 200
_PATH_OR_ID = re.compile(r"(?=[\w./-]*(?:\d|\w[_./]\w))\w[\w./-]{4,}\w")
_JSON_TYPES = {str: "string", bool: "boolean", list: "array", dict: "object"}


def derive_probes(transcript: Transcript) -> Iterator[Probe]:
    messages = transcript.conversation.messages
    bounds = [0, *transcript.requests, len(messages)]
    for previous, loaded, following in zip(bounds, bounds[1:], bounds[2:], strict=False):
        newest = transcript.text(messages[previous:loaded])
        for call in (c for raw in messages[loaded:following] for c in transcript.read(raw).calls):
            if facts := tuple(dict.fromkeys(_needed(transcript, call, loaded))):
                is_fresh = all(mentions(newest, fact.value) for fact in facts)
                yield Probe(
                    "just said" if is_fresh else "said earlier",
                    transcript.turns_in(loaded),
                    loaded,
                    facts=facts,
                    expected=tuple(fact.value for fact in facts),
                    call=ExpectedCall(call.name, {}),
                )


def guess_tools(conversation: Conversation) -> tuple[Json, ...]:
    """Schemas that fit the recorded calls, for a recording that lacks its own."""
    transcript = Transcript(conversation)
    properties: dict[str, Json] = {}
    for call in (call for raw in conversation.messages for call in transcript.read(raw).calls):
        known = properties.setdefault(call.name, {})
        arguments = _arguments(call)
        if isinstance(arguments, dict):
            known |= {
                name: {"type": _JSON_TYPES.get(type(value), "number")}
                | ({"items": {}} if isinstance(value, list) else {})
                for name, value in arguments.items()
                if value is not None
            }
    return tuple(
        transcript.format.tool_schema(name, "", {"type": "object", "properties": known})
        for name, known in properties.items()
    )


def _needed(transcript: Transcript, call: Call, loaded: int) -> Iterator[Fact]:
    for value in map(str.strip, leaves(_arguments(call))):
        if not SHORTEST <= len(value) <= LONGEST:
            continue
        if whole := list(_said_before(transcript, value, loaded)):
            yield from whole
        else:  # A command or a query is new, but the paths and ids inside it are not.
            for part in _PATH_OR_ID.findall(value):
                yield from _said_before(transcript, part, loaded)


def _said_before(transcript: Transcript, value: str, loaded: int) -> Iterator[Fact]:
    """Nothing for a value that the system prompt holds, since no strategy loses that."""
    position, conversation = transcript.first_mention(value), transcript.conversation
    if position is None or position >= loaded or mentions(conversation.system, value):
        return
    if transcript.read(conversation.messages[position]).role != "system":
        yield Fact(value, position)


def _arguments(call: Call) -> Any:
    try:
        return json.loads(call.arguments)
    except (ValueError, RecursionError):
        return call.arguments
