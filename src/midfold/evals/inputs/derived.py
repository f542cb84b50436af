"""Probes that a recording sets itself: the values that its next tool call needed."""

import math
import re
from collections.abc import Iterator

from midfold.evals.calls import arguments_of, is_recall, leaves
from midfold.evals.matching import mentions
from midfold.evals.probes import ExpectedCall, Fact, Json, Probe
from midfold.evals.transcript import Transcript
from midfold.formats.message import Call

# Shorter values turn up anywhere by chance, and longer ones are written rather than remembered.
MIN_LENGTH, MAX_LENGTH = 3, 200
_WORD = re.compile(r"\w[\w./-]{4,}\w", re.ASCII)
_PATH_OR_ID = re.compile(r"\d|\w[_./]\w|[a-z][A-Z]")
_SCHEMAS: dict[type, Json] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    list: {"type": "array", "items": {}},
    dict: {"type": "object"},
}


def derive_probes(transcript: Transcript) -> Iterator[Probe]:
    messages = transcript.messages
    bounds = [0, *transcript.requests, len(messages)]
    for previous, loaded, following in zip(bounds, bounds[1:], bounds[2:], strict=False):
        newest = transcript.searchable(messages[previous:loaded])
        for call in calls_in(transcript, messages[loaded:following]):
            if facts := tuple(dict.fromkeys(taken_values(transcript, call, loaded, MAX_LENGTH))):
                is_fresh = all(mentions(newest, fact.value) for fact in facts)
                yield Probe(
                    "just said" if is_fresh else "said earlier",
                    transcript.turns_in(loaded),
                    loaded,
                    facts=facts,
                    expected=tuple(fact.value for fact in facts),
                    call=ExpectedCall(call.name),
                )


def guess_tools(transcript: Transcript) -> tuple[Json, ...]:
    """Schemas that fit the recorded calls, for a recording that lacks its own."""
    properties: dict[str, Json] = {}
    for call in calls_in(transcript, transcript.messages):
        given = {name: value for name, value in arguments_of(call).items() if value is not None}
        properties.setdefault(call.name, {}).update(
            (name, _SCHEMAS.get(type(value), {"type": "number"})) for name, value in given.items()
        )
    return tuple(
        transcript.format.tool_schema(name, "", {"type": "object", "properties": known})
        for name, known in properties.items()
    )


def calls_in(transcript: Transcript, messages: list[Json]) -> Iterator[Call]:
    """Recall belongs to a strategy, and not to the agent that was recorded."""
    calls = (call for raw in messages for call in transcript.read(raw).client_calls)
    return (call for call in calls if not is_recall(call))


def taken_values(
    transcript: Transcript, call: Call, loaded: int, longest: float = math.inf
) -> Iterator[Fact]:
    """The values that the call takes from earlier messages, in arguments of up to that length."""
    for value in map(str.strip, leaves(arguments_of(call))):
        if not MIN_LENGTH <= len(value) <= longest:
            continue
        whole = list(_said_before(transcript, value, loaded)) if len(value) <= MAX_LENGTH else []
        if whole and not _is_own_phrase(transcript, whole[0]):
            yield from whole
        elif (
            not value.isdigit()
        ):  # A command or a query is new, but the paths and ids inside it are not.
            for part in filter(_PATH_OR_ID.search, dict.fromkeys(_WORD.findall(value))):
                yield from _said_before(transcript, part, loaded)


def _is_own_phrase(transcript: Transcript, fact: Fact) -> bool:
    """What the agent wrote once, such as a command or a timeout, it can write again."""
    writer = transcript.read(transcript.messages[fact.position]).role
    return writer == "assistant" and (" " in fact.value or fact.value.isdigit())


def _said_before(transcript: Transcript, value: str, loaded: int) -> Iterator[Fact]:
    """Nothing for a value that the system prompt holds, since no strategy loses that."""
    position = transcript.first_mention(value)
    if position is None or position >= loaded or mentions(transcript.system, value):
        return
    if transcript.read(transcript.messages[position]).role != "system":
        yield Fact(value, position)
