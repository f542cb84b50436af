"""A group of traces, summed up by the store: one sample for each key that it has."""

from collections.abc import Collection
from dataclasses import dataclass

from midfold.traces.analysis.changes.observations import (
    KEY,
    LEVEL,
    OBSERVATIONS,
    Key,
    Measure,
    key_of,
)
from midfold.traces.store.span_store import SpanStore

MAX_KEYS = 50_000  # the most frequent

_SELECT = f"""{OBSERVATIONS}
SELECT {KEY}, count(*), count(DISTINCT trace_id), avg(amount), median(amount), max(amount),
    avg({LEVEL}), var_pop({LEVEL}), argMax(example, (amount, example)),
    argMin(example, (amount, example))
FROM observations"""


@dataclass(frozen=True)
class Sample:
    count: int = 0
    traces: int = 0  # Spans of one trace go wrong together, so tests count traces.
    mean: float = 0
    median: float = 0
    largest: float = 0
    level: float = 0  # the mean of the logarithms, which one extreme value hardly moves
    variance: float = 0  # of the logarithms
    largest_id: str = ""
    smallest_id: str = ""

    def __add__(self, other: "Sample") -> "Sample":
        """Of two sets of traces. Only what the tests read is kept: medians do not add."""
        count = self.count + other.count
        ours, theirs = self.count / count, other.count / count
        between = ours * theirs * (self.level - other.level) ** 2
        return Sample(
            count,
            self.traces + other.traces,
            mean=ours * self.mean + theirs * other.mean,
            level=ours * self.level + theirs * other.level,
            variance=ours * self.variance + theirs * other.variance + between,
        )


Profile = dict[Key, Sample]
NOTHING = Sample()


def profile_of(store: SpanStore, only: Collection[Measure] = tuple(Measure)) -> Profile:
    measures = ", ".join(f"'{measure}'" for measure in only)
    table = store.query(
        f"{_SELECT} WHERE measure IN ({measures}) "
        f"GROUP BY {KEY} ORDER BY count(*) DESC, {KEY} LIMIT {MAX_KEYS}"
    )
    return {key_of(*row[:5]): Sample(*row[5:]) for row in table.rows}
