"""Everything that a fold could show, each with what it is expected to be worth.

Worth is in one unit throughout: the chance that the agent's next calls need a value that is shown.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import mul

from midfold.context.core.log import LogEntry
from midfold.context.core.records import Field, Record, label_values
from midfold.context.policies.base import Middle
from midfold.context.policies.signals import Features, Signals
from midfold.text.lines import one_line
from midfold.text.terms import is_identifier

# What recorded tool calls cannot measure is set by judgement, in the same unit.
ERROR_LINE = 0.15  # this and the next fall with age
LIKE_REQUEST = 0.003  # a sentence, for its likeness to the current request

WINDOW = 20_000  # tokens of recent history that are weighed value by value
MAX_WEIGHED = 2_000  # of one message count against that window


@dataclass(frozen=True, eq=False)
class Offer:
    """One record of one message."""

    entry: LogEntry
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

    @cached_property
    def label_values(self) -> list[str]:
        """The arguments that its label shows."""
        call = None if self.record.result is None else self.entry.answers[self.record.result]
        return label_values(call) if call else []


def offers(middle: Middle, weights: Features, settled: Collection[int | None]) -> list[Offer]:
    """In the order of the conversation. The `settled` messages are quoted in another way."""
    entries = [entry for step in middle.steps for entry in step.entries]
    entries = [entry for entry in entries if entry.position not in settled]
    recent, signals = _recent(entries), Signals(_recent(middle.history), middle.parameters)
    wanted = {*middle.noted, *signals.recalled_positions, *(entry.position for entry in recent)}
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
            needs = {
                field: n
                for field, n in offer.needs.items()
                if field[1] not in sourced and is_identifier(field[1])
            }
            yield replace(offer, needs=needs, separable=[f for f in offer.separable if f in needs])
            continue
        yield offer


def need(features: Features, weights: Features) -> float:
    return 1 / (1 + math.exp(-sum(map(mul, features, weights))))


def _recent(entries: Sequence[LogEntry]) -> Sequence[LogEntry]:
    tokens = WINDOW
    for count, entry in enumerate(reversed(entries), start=1):
        tokens -= min(entry.tokens, MAX_WEIGHED)
        if tokens < 0:
            return entries[-count:]
    return entries


def _offers_of(entry: LogEntry, signals: Signals, weights: Features, age: int) -> Iterator[Offer]:
    for record, features in signals.of(entry):
        if entry.is_request and record.result is None:  # The user's words are never taken apart.
            continue
        needs = {field: need(values, weights) for field, values in features.items()}
        if record.is_call:  # A lone limit or flag of an old call tells nothing.
            needs = {field: n for field, n in needs.items() if not features[field].quantity}
        # Out of its sentence, a value may say the opposite: "Do not delete vol-7".
        separable = [field for field in needs if not record.quote or record.is_listing]
        worth = LIKE_REQUEST * signals.likeness(record) + ERROR_LINE * record.is_error
        reason = "an error" if record.is_error else "values likely to be needed again"
        yield Offer(entry, record, needs, separable, worth / math.sqrt(age), reason)
