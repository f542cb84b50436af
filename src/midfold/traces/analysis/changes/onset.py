"""Finds the moment at which behaviour changed: the cut through time that differs the most."""

from collections import defaultdict
from itertools import accumulate

from midfold.traces.analysis.changes.choice import HAS_CLOCK, between
from midfold.traces.analysis.changes.differences import differences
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


def onset(store: SpanStore) -> int | None:
    """When the first trace after the change started. None if nothing changed beyond noise."""
    totals = store.totals()
    if totals.traces < 2 * MIN_TRACES or not has_clock(totals.last_ns or 0):
        return None
    starts, sizes, profiles = _slices(store)
    earlier = list(accumulate(profiles, _merged))
    later = list(accumulate(reversed(profiles), _merged))[::-1]
    evidence = {
        cut: _evidence(earlier[cut - 1], later[cut])
        for cut in range(1, len(starts))
        if min(sum(sizes[:cut]), sum(sizes[cut:])) >= MIN_TRACES
    }
    if not any(evidence.values()):
        return None
    cut = max(evidence, key=evidence.__getitem__)
    near = sizes[cut - 1] + sizes[cut]
    if 4 * MIN_TRACES <= near <= sum(sizes) / 2:  # Look closer, within the slices on both sides.
        until_ns = starts[cut + 1] if cut + 1 < len(starts) else None
        return onset(store.within(between(store, starts[cut - 1], until_ns))) or starts[cut]
    return starts[cut]


def _slices(store: SpanStore) -> tuple[list[int], list[int], list[Profile]]:
    slices: dict[tuple[int, int], Profile] = defaultdict(dict)
    for opened, size, *key, count, traces, mean, level, variance in store.query(_SQL).rows:
        sample = Sample(count, traces, mean, level=level, variance=variance)
        slices[opened, size][key_of(*key)] = sample
    order = sorted(slices)
    return [start for start, _ in order], [size for _, size in order], [slices[s] for s in order]


def _merged(first: Profile, second: Profile) -> Profile:
    return first | {key: first[key] + new if key in first else new for key, new in second.items()}


def _evidence(before: Profile, after: Profile) -> float:
    """One change must stand out by itself. All the others help to place it."""
    changes = list(differences(before, after))
    is_clear = any(
        change.deviations >= EXTRA_DEVIATIONS and change.after.traces > 1 for change in changes
    )
    return sum(change.deviations + 1 for change in changes) if is_clear else 0
