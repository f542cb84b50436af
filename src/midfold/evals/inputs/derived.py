"""Probes that a recording sets itself: the values that its next tool call needed."""

import re
from collections.abc import Iterator

from midfold.evals.calls import arguments_of, is_recall, leaves
from midfold.evals.matching import mentions
from midfold.evals.probes import Conversation, ExpectedCall, Fact, Json, Probe
from midfold.evals.transcript import Transcript
from midfold.formats.message import Call

# Shorter values turn up anywhere by chance, and longer ones are written rather than remembered.
SHORTEST, LONGEST = 3, 200
_PATH_OR_ID = re.compile(r"(?=[\w./-]*(?:\d|\w[_./]\w))\w[\w./-]{4,}\w")
_SCHEMAS: dict[type, Json] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    list: {"type": "array", "items": {}},
    dict: {"type": "object"},
}


def derive_probes(transcript: Transcript) -> Iterator[Probe]:
    messages = transcript.conversation.messages
    bounds = [0, *transcript.requests, len(messages)]
    for previous, loaded, following in zip(bounds, bounds[1:], bounds[2:], strict=False):
        newest = transcript.text(messages[previous:loaded])
        for call in _calls(transcript, messages[loaded:following]):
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
    for call in _calls(transcript, conversation.messages):
        given = {name: value for name, value in arguments_of(call).items() if value is not None}
        properties.setdefault(call.name, {}).update(
            (name, _SCHEMAS.get(type(value), {"type": "number"})) for name, value in given.items()
        )
    return tuple(
        transcript.format.tool_schema(name, "", {"type": "object", "properties": known})
        for name, known in properties.items()
    )


def _calls(transcript: Transcript, messages: list[Json]) -> Iterator[Call]:
    """Recall belongs to a strategy, and not to the agent that was recorded."""
    return (call for raw in messages for call in transcript.read(raw).calls if not is_recall(call))


def _needed(transcript: Transcript, call: Call, loaded: int) -> Iterator[Fact]:
    for value in map(str.strip, leaves(arguments_of(call))):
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
