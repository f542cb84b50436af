"""Orders the rows of a long list by how much a reader would miss them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from statistics import quantiles
from typing import Any

from midfold.context.core.failures import is_error
from midfold.context.core.parsing import MAX_DEPTH

RARE_SHARE = 0.05
OUTLIER_SPREADS = 3  # beyond the 10th and 90th percentiles, in units of the gap between them


def by_interest(rows: Sequence[Any]) -> list[int]:
    """The first error, the first and last rows, rows that differ, then the rest in order."""
    fields = [dict(_leaves(row, "", 0)) for row in rows]
    unusual = _unusual(fields)
    failing = [i for i, row in enumerate(fields) if any(is_error(*item) for item in row.items())]
    failing.sort(key=lambda index: -unusual[index])
    odd = [index for index, _ in unusual.most_common()]
    standouts = [i for i in chain.from_iterable(zip_longest(failing, odd)) if i is not None]
    ends = (0, len(rows) - 1)
    return list(dict.fromkeys((*failing[:1], *ends, *standouts, *range(len(rows)))))


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield path, value
    elif depth < MAX_DEPTH:
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(child, f"{path}.{key}", depth + 1)


def _unusual(rows: list[dict[str, Any]]) -> Counter[int]:
    """For each row that differs from the others, by how much."""
    columns: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    for index, row in enumerate(rows):
        for path, value in row.items():
            columns[path][index] = value
    scores: Counter[int] = Counter()
    rare = RARE_SHARE * len(rows)
    for column in columns.values():
        counts = Counter(column.values())
        if len(column) <= rare:
            scores[next(iter(column))] += 1
        elif len(counts) <= max(2, rare) and _is_mostly_common(counts, rare):
            # One row stands for each rare value.
            scores.update({v: i for i, v in column.items() if counts[v] <= rare}.values())
        elif len(column) >= 10 and all(type(v) in (int, float) for v in counts):
            scores.update(_outliers(column))
    return scores


def _is_mostly_common(counts: Counter[Any], rare: float) -> bool:
    """Where many values share the rows evenly, as counts do, none of them is rare."""
    return 2 * sum(count for count in counts.values() if count > rare) > counts.total()


def _outliers(column: dict[int, Any]) -> list[int]:
    """The largest or smallest value's row, if it lies far from the rest."""
    try:
        low, *_, high = quantiles(column.values(), n=10, method="inclusive")
    except OverflowError:
        return []
    reach = OUTLIER_SPREADS * (high - low)
    ends = (max(column, key=column.__getitem__), min(column, key=column.__getitem__))
    return [index for index in ends if not low - reach <= column[index] <= high + reach]
