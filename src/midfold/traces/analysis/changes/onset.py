"""Finds the moments at which behaviour changed: the cuts through time that differ the most."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import accumulate

from midfold.traces.analysis.changes.choice import HAS_CLOCK, between
from midfold.traces.analysis.changes.differences import Change, differences
from midfold.traces.analysis.changes.observations import KEY, LEVEL, OBSERVATIONS, key_of
from midfold.traces.analysis.changes.profile import Profile, Sample
from midfold.traces.span import has_clock
from midfold.traces.store.span_store import SpanStore

MIN_TRACES = 5  # on each side
SLICES = 24
MAX_ROWS = 100_000  # those of the most frequent keys
# The best of many cuts differs by chance more than a given one does. Set with
# `python benchmarks/incidents.py`.
EXTRA_DEVIATIONS = 0.5

# A slice ends after its share of the traces, and after its share of the time, as at a pause.
_SQL = f"""{OBSERVATIONS}, starts AS (
    SELECT trace_id, min(start_ns) AS began FROM recorded_spans GROUP BY trace_id HAVING {HAS_CLOCK}
), ranked AS (
    SELECT trace_id, began,
        floor((rank() OVER (ORDER BY began) - 1) * {SLICES} / count(*) OVER ())
        + floor(CAST(began - min(began) OVER () AS DOUBLE) * {SLICES}
            / (max(began) OVER () - min(began) OVER () + 1)) AS part
    FROM starts
), slices AS (
    SELECT trace_id, min(began) OVER (PARTITION BY part) AS opened,
        count(*) OVER (PARTITION BY part) AS size
    FROM ranked
)
SELECT opened, size, {KEY}, count(*), count(DISTINCT o.trace_id), avg(amount), avg({LEVEL}),
    var_pop({LEVEL})
FROM observations o JOIN slices s ON o.trace_id = s.trace_id
WHERE measure != 'edge' AND measure != 'edge_error'
GROUP BY opened, size, {KEY}
ORDER BY sum(count(*)) OVER (PARTITION BY {KEY}) DESC, {KEY}, opened LIMIT {MAX_ROWS}"""


@dataclass(frozen=True)
class _Slice:
    start_ns: int
    traces: int
    profile: Profile


class Moments:
    """A moment is the start of the first trace after a change. Noise makes none."""

    def __init__(self, store: SpanStore) -> None:
        self._store, self._slices = store, _slices(store)

    def onset(self) -> int | None:
        return self._moment(self._slices, differences)

    def recovery_after(self, onset_ns: int) -> int | None:
        at = sum(each.start_ns <= onset_ns for each in self._slices) - 1
        since = [replace(self._slices[at], start_ns=onset_ns), *self._slices[at + 1 :]]
        return self._moment(since, lambda sick, well: differences(well, sick))

    def recovery(self) -> int | None:
        """From a trouble that was there at the start. Only harm tells which side is healthy."""
        return self._moment(
            self._slices, lambda sick, well: (c for c in differences(well, sick) if c.is_harm)
        )

    def _moment(
        self, slices: list[_Slice], compare: Callable[[Profile, Profile], Iterable[Change]]
    ) -> int | None:
        starts, sizes = [each.start_ns for each in slices], [each.traces for each in slices]
        earlier = list(accumulate((each.profile for each in slices), _merged))
        later = list(accumulate((each.profile for each in reversed(slices)), _merged))[::-1]
        evidence = {
            cut: _evidence(list(compare(earlier[cut - 1], later[cut])))
            for cut in range(1, len(slices))
            if min(sum(sizes[:cut]), sum(sizes[cut:])) >= MIN_TRACES
        }
        if not any(evidence.values()):
            return None
        cut = max(evidence, key=evidence.__getitem__)
        # Look closer, within as few slices as give both sides enough traces.
        first = max(at for at in range(cut) if sum(sizes[at:cut]) >= MIN_TRACES)
        last = min(at for at in range(cut, len(slices)) if sum(sizes[cut : at + 1]) >= MIN_TRACES)
        near = sum(sizes[first : last + 1])
        if not 4 * MIN_TRACES <= near <= sum(each.traces for each in self._slices) / 2:
            return starts[cut]
        until_ns = starts[last + 1] if last + 1 < len(slices) else None
        closer = Moments(self._store.within(between(self._store, starts[first], until_ns)))
        return closer._moment(closer._slices, compare) or starts[cut]


def _slices(store: SpanStore) -> list[_Slice]:
    totals = store.totals()
    if totals.traces < 2 * MIN_TRACES or not has_clock(totals.last_ns or 0):
        return []
    profiles: dict[tuple[int, int], Profile] = defaultdict(dict)
    for opened, size, *key, count, traces, mean, level, variance in store.query(_SQL).rows:
        sample = Sample(count, traces, mean, level=level, variance=variance)
        profiles[opened, size][key_of(*key)] = sample
    return [_Slice(*place, profiles[place]) for place in sorted(profiles)]


def _merged(first: Profile, second: Profile) -> Profile:
    return first | {key: first[key] + new if key in first else new for key, new in second.items()}


def _evidence(changes: list[Change]) -> float:
    """One change must stand out by itself. All the others help to place it."""
    is_clear = any(
        change.deviations >= EXTRA_DEVIATIONS and change.after.traces > 1 for change in changes
    )
    return sum(change.deviations + 1 for change in changes) if is_clear else 0
