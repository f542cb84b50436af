"""What each reply of a recording took from the messages before it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from midfold.evals.calls import arguments_of, leaves
from midfold.evals.inputs.derived import calls_in, taken_values
from midfold.evals.matching import flat
from midfold.evals.transcript import Transcript
from midfold.formats.message import Call, Message

MIN_LINE_LENGTH = 12  # A lone line that is shorter, like a shorter request, turns up by chance.
_HUNK = re.compile(r"^(?:@@|\*\*\* Update File)", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n")  # noqa: RUF001

Pieces = tuple[str, ...]  # Lines or sentences, each as `flat` leaves it.


@dataclass(frozen=True)
class Needs:
    """Of one request to the model."""

    said: tuple[Pieces, ...]  # The sentences of each of the user's messages so far.
    passages: tuple[Pieces, ...]  # The lines that each call of the reply quotes.
    values: tuple[str, ...]


def needs_of(transcript: Transcript) -> dict[int, Needs]:
    """By the number of messages that the request held."""
    read = [transcript.read(raw) for raw in transcript.messages]
    texts = ["\0".join(_decoded(message)).replace("\r\n", "\n") + "\0" for message in read]
    joined, starts = "".join(texts), [0, *accumulate(map(len, texts))]
    needs: dict[int, Needs] = {}
    said: dict[Pieces, None] = {}
    passed: set[tuple[str, str]] = set()
    bounds = [0, *transcript.requests, len(read)]
    for previous, loaded, following in zip(bounds, bounds[1:], bounds[2:], strict=False):
        said |= dict.fromkeys(filter(None, map(_sentences, read[previous:loaded])))
        calls = list(calls_in(transcript, transcript.messages[loaded:following]))
        passages = [_quoted(call, joined[: starts[loaded]], passed) for call in calls]
        facts = (fact for call in calls for fact in taken_values(transcript, call, loaded))
        values = tuple(dict.fromkeys(fact.value for fact in facts))
        needs[loaded] = Needs(tuple(said), tuple(filter(None, passages)), values)
        passed.update(argument for call in calls for argument in _arguments(call))
    return needs


def _sentences(message: Message) -> Pieces:
    if not message.is_request or len(message.text.encode(errors="replace")) < MIN_LINE_LENGTH:
        return ()
    return tuple(filter(None, map(flat, _SENTENCE_END.split(message.text))))


def _quoted(call: Call, earlier: str, passed: set[tuple[str, str]]) -> Pieces:
    """An edit names its place by quoting it: whole lines, all of which the history holds.

    An argument that was passed before in the same way, as a command is, quotes nothing.
    """
    quoted: list[str] = []
    for key, text in _arguments(call):
        lines = [line.strip() for line in _old_lines(text) if line.strip()]
        if (key, text) in passed or not lines:
            continue
        if len(lines) == 1:
            [line] = lines
            is_quote = len(line) >= MIN_LINE_LENGTH and " " in line and f"{line}\n" in earlier
        else:
            is_quote = all(earlier.rfind(line) >= 0 for line in lines)
        quoted += lines * is_quote
    return tuple(dict.fromkeys(map(flat, quoted)))


def _old_lines(text: str) -> list[str]:
    """Of a patch, the lines that it keeps or removes. Of any other text, all."""
    if not (hunk := _HUNK.search(text)):
        return text.splitlines()
    lines = text[hunk.start() :].splitlines()
    return [line[1:] for line in lines if line[:1] in " -" and not line.startswith("--- ")]


def _arguments(call: Call) -> Iterator[tuple[str, str]]:
    for key, value in arguments_of(call).items():
        yield from ((f"{call.name}.{key}", text) for text in leaves(value))


def _decoded(message: Message) -> Iterator[str]:
    """Its texts with their own line ends, where JSON had escaped them."""
    for piece in message.pieces:
        try:
            yield from leaves(json.loads(piece))
        except (ValueError, RecursionError):
            yield piece
