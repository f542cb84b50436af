"""Replays a conversation through a strategy, and stops at each probe to try it."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from midfold.errors import BudgetTooSmall
from midfold.evals.outcomes import Outcome
from midfold.evals.probes import Json, Probe
from midfold.evals.replay.meter import Meter
from midfold.evals.strategies.base import Strategy
from midfold.evals.transcript import shared_start
from midfold.evals.trial import Trial


def run_probes(
    strategy: Strategy, probes: tuple[Probe, ...], meter: Meter | None = None
) -> Iterator[Outcome]:
    """Before each probe, make the last requests that the agent had made. With a meter, all."""
    transcript, done = strategy.transcript, 0
    send = meter.send if meter else lambda loaded: strategy.replay(transcript.messages[:loaded])
    previous: list[Json] | None = None
    # The cache share is taken over the same requests for every strategy.
    repeated, sent = (deque[int](maxlen=Strategy.replayed - 1) for _ in range(2))
    for probe in sorted(probes, key=lambda probe: probe.loaded):
        stop = bisect_left(transcript.requests, probe.loaded)
        if not meter and stop - done > strategy.replayed:
            done, previous = stop - strategy.replayed, None
        for loaded in transcript.requests[done:stop]:
            with suppress(BudgetTooSmall):  # It counts against a strategy at a probe only.
                view = send(loaded)
                if previous is not None:
                    repeated.append(transcript.tokens(shared_start(view, previous)))
                    sent.append(transcript.tokens(view))
                previous = view
        done = stop
        yield Trial(probe, strategy).run(sum(repeated) / sum(sent) if any(sent) else None)
    for loaded in list(meter.needs)[done:] if meter else ():
        send(loaded)
