"""Many requests, a few of them faulty. Each is seeded by its position, so none is kept."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from random import Random

from midfold.traces.span import Span
from midfold.traces.synthetic.assistant import ShopRequest
from midfold.traces.synthetic.faults import FAULTY_REQUESTS
from midfold.traces.synthetic.recorder import FIRST_START_NS, Trace

FAULTS = tuple(FAULTY_REQUESTS)
TRACES_PER_FAULT = 150
GAP_NS = 20 * 10**9


@dataclass(frozen=True)
class Planted:
    kind: str
    trace_id: str
    span_ids: tuple[str, ...]  # a cascade's origin is first


@dataclass(frozen=True)
class Corpus:
    seed: int
    size: int
    faults: Mapping[int, str]  # by the position of the trace

    def traces(self) -> Iterator[Trace]:
        return map(self._trace, range(self.size))

    def spans(self) -> Iterator[Span]:
        return (span for trace in self.traces() for span in trace.spans)

    @property
    def planted(self) -> list[Planted]:
        faulty = ((kind, self._trace(position)) for position, kind in sorted(self.faults.items()))
        return [Planted(kind, trace.trace_id, trace.fault_ids) for kind, trace in faulty]

    def _trace(self, position: int) -> Trace:
        request = FAULTY_REQUESTS[self.faults[position]] if position in self.faults else ShopRequest
        return trace_at(self.seed, position, request)


def trace_at(seed: int, position: int, request: type[ShopRequest]) -> Trace:
    rng = Random(f"{seed}/{position}")
    return request(rng, FIRST_START_NS + position * GAP_NS + rng.randrange(GAP_NS)).run()


def generate(seed: int, traces: int, faults: Collection[str] = FAULTS) -> Corpus:
    """Plants each of `faults` at least once, and once in every 150 traces."""
    if unknown := set(faults) - set(FAULTS):
        raise ValueError(f"Unknown faults {sorted(unknown)}; choose from {FAULTS}.")
    kinds = sorted(faults) * max(traces // TRACES_PER_FAULT, 1)
    if len(kinds) > traces:
        raise ValueError(f"{len(kinds)} faults need as many traces, not {traces}.")
    positions = Random(seed).sample(range(traces), len(kinds))
    return Corpus(seed, traces, dict(zip(positions, kinds, strict=True)))
