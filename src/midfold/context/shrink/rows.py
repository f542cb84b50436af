"""Orders the rows of a long list by how much a reader would miss them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, zip_longest
from statistics import quantiles
from typing import Any

from midfold.context.wording import ERROR, reads_as_error

RARE_SHARE = 0.05
OUTLIER_SPREADS = 3  # beyond the 10th and 90th percentiles, in units of the gap between them
DEEPEST = 16
_STATUS_KEY = re.compile(r"status|code", re.IGNORECASE)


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


def is_error(key: str, value: Any) -> bool:
    if isinstance(value, bool):
        return _names_error(key) if value else key.endswith(("ok", "success"))
    if isinstance(value, int) and _STATUS_KEY.search(key):
        return 400 <= value < 600 or (value == 2 and key.endswith("status.code"))
    if isinstance(value, str) and value:
        if _names_error(key):
            return value.lower() not in ("false", "none", "null", "0", "no", "-")
        return len(value) < 300 and reads_as_error(value)
    return False


@lru_cache(maxsize=1024)
def _names_error(key: str) -> bool:
    return bool(ERROR.search(key))


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield path, value
    elif depth < DEEPEST:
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
        elif len(counts) <= max(2, rare):
            # One row stands for each rare value.
            scores.update({v: i for i, v in column.items() if counts[v] <= rare}.values())
        elif len(column) >= 10 and all(type(v) in (int, float) for v in counts):
            scores.update(_outliers(column))
    return scores


def _outliers(column: dict[int, Any]) -> list[int]:
    """The largest or smallest value's row, if it lies far from the rest."""
    try:
        low, *_, high = quantiles(column.values(), n=10, method="inclusive")
    except OverflowError:
        return []
    reach = OUTLIER_SPREADS * (high - low)
    ends = (max(column, key=column.__getitem__), min(column, key=column.__getitem__))
    return [index for index in ends if not low - reach <= column[index] <= high + reach]
