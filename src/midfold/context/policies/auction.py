"""Spends a fold's room on whatever is worth the most per token.

A step can be shown whole, shrunk, as values or quotes in the note, or not at all. All compete in
one greedy auction, in which a value that is already in view is worth nothing more.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count, groupby
from typing import NamedTuple

from midfold.context.core.log import Step
from midfold.context.core.notes import NoteLine
from midfold.context.core.records import Field, show_field, show_fields
from midfold.context.policies.base import Fold, Middle
from midfold.context.policies.offers import Offer
from midfold.text.lines import one_line

# The worth of the last step before the newest, for each token of room: a larger window can afford
# a longer tail. It falls with each step back.
CONTINUITY = 0.0005
COMPANION = 0.025  # a field's share in the worth of the best value of its record
MIN_WORTH_PER_TOKEN = 0.0001  # below this, free room is worth more: it delays the next fold
MIN_SHRUNK = 150  # tokens
SHRUNK_SHARE = 0.1  # of the room
QUOTE_CHARACTERS = 240
LINE_TOKENS = 2
LABEL_SHARE = 0.1
MAX_MISSES = 60  # bids that no longer fit, after which the room counts as full


class Valuation(NamedTuple):
    """What a bid would gain and cost as things stand, and how to take it."""

    gain: float
    cost: int
    take: Callable[[], None]
    label: int = 0  # the tokens that open its message's line, which later bids will share

    @property
    def worth_per_token(self) -> float:
        return self.gain / max(1, self.cost + LABEL_SHARE * self.label)


Bid = Callable[[], Valuation]


class Auction:
    """`said` is the user's words, which are in the note unless their step stays."""

    def __init__(self, middle: Middle, offers: list[Offer], said: Sequence[NoteLine]) -> None:
        self.lines = list(said)
        self._middle, self._offers, self._room = middle, offers, middle.room
        self._by_position: defaultdict[int, list[Offer]] = defaultdict(list)
        self._in_view: dict[str, bool] = {}
        self._fields: dict[Offer, set[Field]] = {}
        self._quoted: set[Offer] = set()
        self._labels: set[str] = set()
        self._spent: Counter[int | None] = Counter(  # on the note, for each message
            {line.position: middle.count(line.text) for line in said}
        )
        self._whole: set[int] = set()
        self._steps: dict[int, int] = {}  # tokens given to each step that stays
        self._bids: list[tuple[float, int, Bid]] = []
        self._order = count()

    @property
    def step_tokens(self) -> int:
        return sum(self._steps.values())

    def run(self) -> Fold:
        for offer in reversed(self._offers):  # Of equal bids, the newest wins.
            self._by_position[offer.entry.position].append(offer)
            if offer.record.quote:
                worth = offer.quote_worth + sum(offer.needs.values())
                self._queue(partial(self._quote, offer), worth / _fewest_tokens(offer.record.quote))
            for field in offer.separable:
                promise = offer.needs[field] / (2 + _fewest_tokens(field[1]))
                self._queue(partial(self._field, offer, field), promise)
        self._place_step(1)
        misses = 0
        while self._bids and misses < MAX_MISSES:
            promised, _, bid = heapq.heappop(self._bids)
            terms = bid()
            if terms.worth_per_token < -promised:  # Earlier choices took some of its worth.
                self._queue(bid, terms.worth_per_token)
            elif terms.cost + terms.label <= self._room:
                self._room -= terms.cost + terms.label
                terms.take()
            else:
                misses += 1
        return self._fold()

    def _place(self, bid: Bid) -> None:
        self._queue(bid, bid().worth_per_token)

    def _queue(self, bid: Bid, promise: float) -> None:
        """The promise may be too high: a bid is priced exactly once it reaches the top."""
        if promise >= MIN_WORTH_PER_TOKEN:
            heapq.heappush(self._bids, (-promise, next(self._order), bid))

    def _place_step(self, age: int) -> None:
        if age <= len(self._middle.steps):
            step = self._middle.steps[-age]
            self._place(partial(self._step, step, age, step.tokens))
            shrunk = max(MIN_SHRUNK, int(SHRUNK_SHARE * self._middle.room))
            if step.tokens > 2 * shrunk:
                self._place(partial(self._step, step, age, shrunk))

    def _field(self, offer: Offer, field: Field) -> Valuation:
        chosen = self._fields.get(offer, set())
        if field in chosen or self._is_settled(offer):
            return _NOTHING
        name = None if chosen or offer.record.quote else offer.record.name
        fields = [field, *([name] if name and name != field else [])]
        gain = sum(self._need(offer, f) for f in fields)
        if chosen and not offer.record.quote:
            gain += COMPANION * max(offer.needs.get(f, 0) for f in chosen) / len(chosen)
        keys = {key for key, _ in chosen}
        texts = (f",{f[1]}" if f[0] in keys else f" {show_field(f)}" for f in fields)
        cost = sum(map(self._middle.count, texts)) + (0 if offer in self._fields else LINE_TOKENS)

        def take() -> None:
            self._charge(offer, cost)
            self._fields[offer] = chosen.union(fields)
            self._in_view.update({value: True for _, value in fields})
            # The record's other fields are now cheaper, and they explain this one.
            for other in offer.separable:
                if not chosen or (other[0] == field[0] and field[0] not in keys):
                    self._place(partial(self._field, offer, other))

        return Valuation(gain, cost, take, self._label_tokens(offer))

    def _quote(self, offer: Offer) -> Valuation:
        quote = _quote_of(offer)
        if self._is_settled(offer) or self._is_in_view(quote):
            return _NOTHING
        fields = [field for field in offer.needs if field[1] in quote]
        refund = sum(self._middle.count(f" {show_field(f)}") for f in self._fields.get(offer, ()))
        cost = (
            self._middle.count(f" {quote}") + (0 if offer in self._fields else LINE_TOKENS) - refund
        )

        def take() -> None:
            self._charge(offer, cost)
            self._quoted.add(offer)
            self._in_view.update({value: True for _, value in fields} | {quote: True})

        gain = offer.quote_worth + sum(self._need(offer, f) for f in fields)
        return Valuation(gain, cost, take, self._label_tokens(offer))

    def _step(self, step: Step, age: int, tokens: int) -> Valuation:
        given = self._steps.get(step.position, 0)
        if given >= tokens:
            return _NOTHING
        gain = CONTINUITY * self._middle.room / age * (0.5 if given or tokens < step.tokens else 1)
        cost = tokens - given
        whole = [entry.position for entry in step.entries if tokens == step.tokens]
        held = [offer for position in whole for offer in self._by_position[position]]
        gain += sum({f[1]: self._need(offer, f) for offer in held for f in offer.needs}.values())
        cost -= sum(self._spent[position] for position in whole)

        def take() -> None:
            self._steps[step.position] = tokens
            self._whole.update(whole)
            for offer in held:
                self._in_view.update({value: True for _, value in offer.needs})
            if not given:  # The tail grows backwards, with no gaps.
                self._place_step(age + 1)

        return Valuation(gain, cost, take)

    def _is_settled(self, offer: Offer) -> bool:
        return offer in self._quoted or offer.entry.position in self._whole

    def _is_in_view(self, text: str) -> bool:
        if text not in self._in_view:
            self._in_view[text] = len(text) > 2 and text in self._middle.shown
        return self._in_view[text]

    def _need(self, offer: Offer, field: Field) -> float:
        return 0 if self._is_in_view(field[1]) else offer.needs.get(field, 0)

    def _label_tokens(self, offer: Offer) -> int:
        return 0 if offer.label in self._labels else self._middle.count(offer.label)

    def _charge(self, offer: Offer, cost: int) -> None:
        self._spent[offer.entry.position] += cost + self._label_tokens(offer)
        self._labels.add(offer.label)
        self._in_view.update(dict.fromkeys(offer.label_values, True))

    def _fold(self) -> Fold:
        lines = [line for line in self.lines if line.position not in self._whole]
        reasons = {line.position or 0: "the user's words" for line in lines}
        noted = (o for o in self._offers if o in self._quoted or o in self._fields)
        needed = (offer for offer in noted if offer.entry.position not in self._whole)
        for label, group in groupby(needed, lambda offer: offer.label):
            chosen = list(group)
            position, texts = chosen[0].entry.position, "\n ".join(map(self._line, chosen))
            lines.append(NoteLine(f"{label} {texts}", position))
            reasons[position] = max(chosen, key=lambda o: o.quote_worth).reason
        keep, shrink = [], {}
        for step in self._middle.steps[len(self._middle.steps) - len(self._steps) :]:
            reasons |= {entry.position: "recent, and worth its tokens" for entry in step.entries}
            if self._steps[step.position] == step.tokens:
                keep.append(step.position)
            else:
                shrink[step.position] = self._steps[step.position]
        self.lines = sorted(lines, key=lambda line: line.position or 0)
        return Fold(self.lines, keep, shrink, reasons)

    def _line(self, offer: Offer) -> str:
        if offer in self._quoted:
            return _quote_of(offer)
        fields = dict.fromkeys(f for f in offer.record.fields if f in self._fields[offer])
        return show_fields(fields)


_NOTHING = Valuation(0, 0, lambda: None)


def _fewest_tokens(text: str) -> float:
    return 1 + min(len(text), QUOTE_CHARACTERS) / 5


def _quote_of(offer: Offer) -> str:
    return one_line(offer.record.quote, QUOTE_CHARACTERS)
