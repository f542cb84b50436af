"""The usual cures, done as well as they can be: each view is one that providers accept."""

from collections.abc import Iterator
from itertools import chain

from midfold.context.shrink import MAX_CHARACTERS_PER_TOKEN
from midfold.evals.probes import Json
from midfold.evals.strategies.base import Strategy
from midfold.evals.transcript import Transcript
from midfold.formats.message import Edit
from midfold.text.lines import clip, most_that_fit

CUT_POINTS = 16  # Across the room. With few, a cut is found once and not at each request.

Steps = dict[int, list[Json]]  # By the position at which each starts.


class Full(Strategy):
    def fit(self, messages: list[Json]) -> list[Json]:
        return messages


class Head(Strategy):
    """The first characters that fit, and then the request to answer."""

    def fit(self, messages: list[Json]) -> list[Json]:
        transcript = self.transcript
        kept = _essentials(transcript, messages, system_length(transcript, messages), self.room)
        room = self.room - transcript.tokens(_in_order(kept))
        for span in transcript.steps(messages):
            if span.start in kept:
                continue
            step = messages[span]
            if (size := transcript.tokens(step)) > room:
                room -= room % max(self.room // CUT_POINTS, 1)
                if transcript.tokens(step := cut_step(transcript, step, room)) <= room:
                    kept[span.start] = step
                break
            kept[span.start], room = step, room - size
        return _in_order(kept)


class Tail(Strategy):
    """The system prompt, and the newest steps that fit."""

    def fit(self, messages: list[Json]) -> list[Json]:
        return newest(
            self.transcript, messages, system_length(self.transcript, messages), self.room
        )


def newest(transcript: Transcript, messages: list[Json], fixed: int, room: int) -> list[Json]:
    """The first `fixed` messages and the newest steps that fit, from a user message on."""
    kept = _essentials(transcript, messages, fixed, room)
    room -= transcript.tokens(_in_order(kept))
    request = min((start for start in kept if start >= fixed), default=fixed)
    if any(transcript.read(raw).role == "user" for raw in messages[:fixed]):
        request = 0
    waiting: Steps = {}
    for start, step in _backwards(transcript, messages, fixed):
        if start in kept:
            continue
        if (room := room - transcript.tokens(step)) < 0:
            break
        waiting[start] = step
        if start > request or start == fixed or transcript.read(step[0]).role == "user":
            kept |= waiting
            waiting = {}
    return _in_order(kept)


def system_length(transcript: Transcript, messages: list[Json]) -> int:
    others = (at for at, raw in enumerate(messages) if transcript.read(raw).role != "system")
    return next(others, len(messages))


def cut_step(transcript: Transcript, step: list[Json], room: int) -> list[Json]:
    """The step with each text cut to the first characters that let it fit."""

    def first(limit: int) -> list[Json]:
        return [_clipped(transcript, raw, limit) for raw in step]

    longest = max(len(piece) for raw in step for piece in transcript.read(raw).pieces)
    most = max(min(longest, MAX_CHARACTERS_PER_TOKEN * room), 1)
    return first(most_that_fit(lambda limit: transcript.tokens(first(limit)), most, room) or 1)


def _clipped(transcript: Transcript, raw: Json, limit: int) -> Json:
    def shortened(text: str) -> str | None:
        return clip(text, limit) if len(text) > limit else None

    message = transcript.read(raw)
    results = tuple(shortened(result.text) for result in message.results)
    return transcript.format.rewrite(raw, Edit(shortened(message.text), results=results))


def _essentials(transcript: Transcript, messages: list[Json], fixed: int, room: int) -> Steps:
    """The fixed messages, the newest user message and the newest step, cut if they must be."""
    kept: Steps = {}
    for start, step in _backwards(transcript, messages, fixed):
        is_request = transcript.read(step[0]).role == "user"
        if is_request or not kept:
            kept[start] = step
        if is_request:
            break
    room -= transcript.tokens(messages[:fixed])
    if transcript.tokens(_in_order(kept)) > room:
        kept = {
            start: cut_step(transcript, step, room // len(kept)) for start, step in kept.items()
        }
    return {at: [messages[at]] for at in range(fixed)} | kept


def _backwards(
    transcript: Transcript, messages: list[Json], stop: int
) -> Iterator[tuple[int, list[Json]]]:
    end = len(messages)
    for start in reversed(range(stop, end)):
        if transcript.starts_step(messages, start):
            yield start, messages[start:end]
            end = start


def _in_order(steps: Steps) -> list[Json]:
    return list(chain.from_iterable(steps[start] for start in sorted(steps)))
