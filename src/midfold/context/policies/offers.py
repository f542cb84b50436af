"""Everything that a fold could show, each with what it is expected to be worth.

Worth is in one unit throughout: the chance that the agent's next calls need a value that is shown.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import mul

from midfold.context.log import Entry
from midfold.context.policies.base import Middle
from midfold.context.policies.instructions import LIKELY, firmness
from midfold.context.policies.signals import Features, Signals
from midfold.context.records import Field, Record

# What recorded tool calls cannot measure is set by judgement, in the same unit.
INSTRUCTION = 20.0  # more than any tool output of the same length can be worth
REQUEST = 0.2  # a user's sentence; this and the next fall with age
ERROR_LINE = 0.3
LIKE_REQUEST = 0.015  # a sentence, for its likeness to the current request

LEAST_WINDOW = 20_000  # tokens of recent history that are weighed value by value
MOST_WEIGHED = 2_000  # of one message count against that window
MOST_INSTRUCTIONS = 200


@dataclass(frozen=True, eq=False)
class Offer:
    """One record of one message."""

    entry: Entry
    record: Record
    needs: dict[Field, float] = field(default_factory=dict)
    quote_worth: float = 0  # of its line in full, apart from the values in it
    reason: str = "values likely to be needed again"


def offers(middle: Middle, weights: Features) -> list[Offer]:
    """In the order of the conversation."""
    entries = [entry for step in middle.steps for entry in step.entries]
    recent = _recent(entries, max(LEAST_WINDOW, 8 * middle.room))
    seen = _recent(middle.history, max(LEAST_WINDOW, 8 * middle.room))
    signals = Signals(seen, middle.parameters)
    wanted = {*middle.noted, *signals.recalled_positions, *(entry.position for entry in recent)}
    wanted.update(_instructions(entries))
    return [
        offer
        for entry in entries
        if entry.position in wanted and not entry.is_recall
        for offer in _offers_of(entry, signals, weights, len(middle.history) - entry.position)
    ]


def need(features: Features, weights: Features) -> float:
    return 1 / (1 + math.exp(-sum(map(mul, features, weights))))


def _recent(entries: Sequence[Entry], tokens: int) -> Sequence[Entry]:
    for count, entry in enumerate(reversed(entries), start=1):
        tokens -= min(entry.tokens, MOST_WEIGHED)
        if tokens < 0:
            return entries[-count:]
    return entries


def _instructions(entries: Sequence[Entry]) -> list[int]:
    """The newest message for each distinct instruction, however long ago it was given."""
    positions = {
        record.quote: entry.position
        for entry in entries
        if entry.role == "system" or entry.is_request
        for record in entry.records[:40]
        if _firmness(entry, record) >= LIKELY
    }
    found = sorted(set(positions.values()))
    half = MOST_INSTRUCTIONS // 2
    return found[:half] + found[half:][-half:]


def _firmness(entry: Entry, record: Record) -> float:
    if entry.role == "system":
        return 1
    return firmness(record.quote) if entry.is_request else 0


def _offers_of(entry: Entry, signals: Signals, weights: Features, age: int) -> Iterator[Offer]:
    fading = 1 / math.sqrt(age)
    for record, features in signals.of(entry):
        needs = {field: need(values, weights) for field, values in features.items()}
        if not record.quote:
            yield Offer(entry, record, needs, reason=_ERROR if record.is_error else Offer.reason)
            continue
        worth = LIKE_REQUEST * signals.likeness(record) * fading
        if firm := _firmness(entry, record):
            worth += INSTRUCTION * firm**1.5 + REQUEST * fading
            yield Offer(
                entry, record, needs, worth, "a standing instruction" if firm == 1 else _ASKED
            )
        elif entry.is_request:
            yield Offer(entry, record, needs, worth + REQUEST * fading, _ASKED)
        elif record.is_error:
            yield Offer(entry, record, needs, worth + ERROR_LINE * fading, _ERROR)
        else:
            yield Offer(entry, record, needs, worth)


_ASKED = "what the user asked"
_ERROR = "an error"
