"""Everything that a fold could show, each with what it is expected to be worth.

Worth is in one unit throughout: the chance that the agent's next calls need a value that is shown.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import mul

from midfold.context.log import Entry
from midfold.context.policies.base import Middle
from midfold.context.policies.instructions import LIKELY, firmness
from midfold.context.policies.signals import Features, Signals, salient_records
from midfold.context.records import Field, Record
from midfold.context.wording import one_line

# What recorded tool calls cannot measure is set by judgement, in the same unit.
INSTRUCTION = 20.0  # more than any tool output of the same length can be worth
REQUEST = 0.08  # a user's sentence; this and the next fall with age
ERROR_LINE = 0.15
LIKE_REQUEST = 0.003  # a sentence, for its likeness to the current request

WINDOW = 20_000  # tokens of recent history that are weighed value by value
MOST_WEIGHED = 2_000  # of one message count against that window
MOST_INSTRUCTIONS = 200
MOST_REQUESTS = 100
_NEGATION = re.compile(r"\b(?:not|never|no|cannot|avoid|unsafe|without)\b|n['’]t\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Offer:
    """One record of one message."""

    entry: Entry
    record: Record
    needs: dict[Field, float]
    separable: Collection[Field]  # the fields that make sense without the line around them
    quote_worth: float  # of its line in full, apart from the values in it
    reason: str

    @cached_property
    def label(self) -> str:
        """How its line in the note starts."""
        calls = self.entry.message.calls if self.record.is_call else ()
        names = ", ".join(dict.fromkeys(one_line(call.name, 64) for call in calls[:3]))
        return (
            f"{self.entry.ref} {f'calls {names}' if calls else self.entry.speaker_of(self.record)}:"
        )


def offers(middle: Middle, weights: Features) -> list[Offer]:
    """In the order of the conversation."""
    entries = [entry for step in middle.steps for entry in step.entries]
    recent, signals = _recent(entries), Signals(_recent(middle.history), middle.parameters)
    wanted = {*middle.noted, *signals.recalled_positions, *(entry.position for entry in recent)}
    wanted.update(_instructions(entries))
    wanted.update([entry.position for entry in entries if entry.is_request][-MOST_REQUESTS:])
    found = [
        offer
        for entry in entries
        if entry.position in wanted and not entry.is_recall
        for offer in _offers_of(entry, signals, weights, len(middle.history) - entry.position)
    ]
    return list(_without_echoes(found))


def _without_echoes(offers: Sequence[Offer]) -> Iterator[Offer]:
    """A value that a reply repeats is noted from its source, which says what it belongs to."""
    sourced: set[str] = set()
    for offer in offers:
        if offer.entry.role != "assistant":
            sourced.update(value for _, value in offer.needs)
        elif not offer.record.is_call:
            needs = {field: n for field, n in offer.needs.items() if field[1] not in sourced}
            yield replace(offer, needs=needs, separable=[f for f in offer.separable if f in needs])
            continue
        yield offer


def need(features: Features, weights: Features) -> float:
    return 1 / (1 + math.exp(-sum(map(mul, features, weights))))


def _recent(entries: Sequence[Entry]) -> Sequence[Entry]:
    tokens = WINDOW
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
        for record in salient_records(entry)
        if _firmness(entry, record) >= LIKELY
    }
    found = sorted(set(positions.values()))
    half = MOST_INSTRUCTIONS // 2
    return found[:half] + found[half:][-half:]


def _is_users(entry: Entry, record: Record) -> bool:
    return entry.is_request and record.result is None


def _firmness(entry: Entry, record: Record) -> float:
    if entry.role == "system":
        return 1
    return firmness(record.quote) if _is_users(entry, record) else 0


def _offers_of(entry: Entry, signals: Signals, weights: Features, age: int) -> Iterator[Offer]:
    for record, features in signals.of(entry):
        needs = {field: need(values, weights) for field, values in features.items()}
        worth, reason = _worth_as_quote(entry, record, signals, fading=1 / math.sqrt(age))
        if _is_users(entry, record):  # A user's words are quoted or left, never taken apart.
            separable = [] if record.quote else list(needs)
        else:
            separable = [
                f for f in needs if not record.quote or _stands_alone(f, features[f], record)
            ]
        yield Offer(entry, record, needs, separable, worth, reason)


def _stands_alone(field: Field, features: Features, record: Record) -> bool:
    if _NEGATION.search(record.quote):  # "Do not delete vol-7" must never read `delete=vol-7`.
        return False
    return bool(features.id_like and not features.quantity) or f"{field[0]}=" in record.quote


def _worth_as_quote(
    entry: Entry, record: Record, signals: Signals, fading: float
) -> tuple[float, str]:
    firm = _firmness(entry, record) if record.quote else 0
    worth = INSTRUCTION * firm**2 + LIKE_REQUEST * signals.likeness(record) * fading
    if firm == 1:
        return worth, "a standing instruction"
    if _is_users(entry, record):
        return worth + REQUEST * fading, "what the user asked"
    if record.is_error:
        return worth + ERROR_LINE * fading, "an error"
    return worth, "values likely to be needed again"
