"""Observation masking: old results give way to a placeholder, and their calls stay."""

from typing import Any

from midfold.evals.probes import Json
from midfold.evals.strategies.base import Strategy
from midfold.evals.strategies.truncation import newest, system_length
from midfold.formats.message import Edit

PLACEHOLDER = "[cleared]"


class Masking(Strategy):
    """Works in batches, so that the prompt cache holds between them.

    Past the budget, the newest steps stay whole in one share of the room, older ones stay without
    their results in another, and the oldest go. The first and newest requests always stay.
    """

    # benchmarks/masking_shares.py: larger shares keep about as much, at a higher price.
    whole_share = 0.45
    cleared_share = 0.15

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self._view: list[Json] = []  # For the first `_loaded` messages.
        self._loaded = 0
        messages = self.transcript.messages
        system = system_length(self.transcript, messages)
        first = [self.transcript.read(raw) for raw in messages[system : system + 1]]
        is_short = self.transcript.tokens(messages[: system + 1]) < self.room / 2
        self._fixed = system + (is_short and any(m.role == "user" for m in first))

    def fit(self, messages: list[Json]) -> list[Json]:
        view = self._view + messages[self._loaded :]
        if self.transcript.tokens(view) > self.room:
            view = self._batch(view)
        if messages[-1] is self.transcript.messages[: len(messages)][-1]:  # A probe leaves no mark.
            self._view, self._loaded = view, len(messages)
        return view

    def _batch(self, view: list[Json]) -> list[Json]:
        transcript, fixed = self.transcript, self._fixed
        head = transcript.tokens(view[:fixed])
        free = self.room - head
        steps = [view[span] for span in transcript.steps(view) if span.start >= fixed]
        whole = steps.pop() if steps else []
        used = transcript.tokens(whole)
        while steps and used + transcript.tokens(steps[-1]) <= self.whole_share * free:
            used += transcript.tokens(steps[-1])
            whole = steps.pop() + whole
        cleared = [self._cleared(raw) for step in steps for raw in step]
        target = max(used, self.whole_share * free) + self.cleared_share * free
        room = head + min(int(target), free)
        return newest(transcript, view[:fixed] + cleared + whole, fixed, room)

    def _cleared(self, raw: Json) -> Json:
        results = self.transcript.read(raw).results
        texts = tuple(PLACEHOLDER if len(r.text) > len(PLACEHOLDER) else None for r in results)
        if not any(texts):
            return raw
        return self.transcript.keep(self.transcript.format.rewrite(raw, Edit(results=texts)))
