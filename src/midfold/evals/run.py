"""Replays a conversation through a strategy, and stops at each probe to try it."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from midfold.errors import BudgetTooSmall
from midfold.evals.outcomes import Outcome
from midfold.evals.probes import Json, Probe
from midfold.evals.strategies.base import Strategy
from midfold.evals.trial import Trial

if TYPE_CHECKING:
    from midfold.evals.model import CachedModel


def run_probes(
    name: str, strategy: Strategy, probes: tuple[Probe, ...], model: "CachedModel | None"
) -> Iterator[Outcome]:
    replay = _Replay(strategy)
    for probe in sorted(probes, key=lambda probe: probe.loaded):
        replay.advance(probe.loaded)
        trial = Trial(probe, strategy)
        verdict = trial.run(model)
        yield Outcome(
            name,
            strategy.transcript.conversation.name,
            probe,
            verdict,
            trial.history_tokens,
            trial.tokens,
            replay.cache_share,
            trial.answer,
            recalls=len(trial.pages),
            evidence=() if verdict.passed else tuple(dict.fromkeys(trial.whereabouts())),
            view=() if verdict.passed else tuple(trial.shown()),
        )


class _Replay:
    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self._done = 0
        self._previous: list[Json] | None = None
        # The cache share is taken over the same requests for every strategy.
        self._repeated: deque[int] = deque(maxlen=Strategy.replayed - 1)
        self._sent: deque[int] = deque(maxlen=Strategy.replayed - 1)

    @property
    def cache_share(self) -> float | None:
        return sum(self._repeated) / sum(self._sent) if any(self._sent) else None

    def advance(self, loaded: int) -> None:
        """Make the requests that the agent made before it had `loaded` messages."""
        transcript = self._strategy.transcript
        stop = bisect_left(transcript.requests, loaded)
        start = max(stop - self._strategy.replayed, self._done)
        if start > self._done:
            self._previous = None
        for loaded_then in transcript.requests[start:stop]:
            with suppress(BudgetTooSmall):  # It counts against a strategy at a probe only.
                self._measure(self._strategy.replay(transcript.conversation.messages[:loaded_then]))
        self._done = stop

    def _measure(self, view: list[Json]) -> None:
        tokens = self._strategy.transcript.tokens
        if self._previous is not None:
            pairs = zip(view, self._previous, strict=False)
            same = takewhile(lambda pair: pair[0] == pair[1], pairs)
            self._repeated.append(tokens(message for message, _ in same))
            self._sent.append(tokens(view))
        self._previous = view
