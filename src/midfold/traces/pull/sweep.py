"""Paging for servers whose search has a limit and no cursor."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from midfold.traces.pull.query import WEEK_NS, rfc3339
from midfold.traces.readers.problems import Skip

T = TypeVar("T")
Search = Callable[[int, int, int], Mapping[str, T]]  # (since, until, limit) -> traces by their ids

_CROWDED = 10  # times the limit, for a range that is too short to halve
_MAX_FRUITLESS = 150  # searches in a row: several times what halving down to one tick can take


def sweep(
    search: Search[T], bounds: tuple[int, int], tick: int, limit: int, skip: Skip
) -> Iterator[T]:
    """Each trace once. A range that fills the limit is halved, down to the server's `tick`."""
    since, until = bounds[0] // tick * tick, -(-bounds[1] // tick) * tick
    # Tempo searches a week at most.
    ranges = [(start, min(start + WEEK_NS, until)) for start in range(since, until, WEEK_NS)]
    seen: set[str] = set()
    fruitless = 0
    while ranges:
        start, end = ranges.pop()
        middle = (start + end) // 2 // tick * tick
        most = limit if middle > start else limit * _CROWDED
        found = search(start, end, most)
        new = [trace for trace_id, trace in found.items() if trace_id not in seen]
        seen.update(found)
        yield from new
        if len(found) < most:
            fruitless = 0
            continue
        fruitless = 0 if new else fruitless + 1
        if fruitless > _MAX_FRUITLESS:
            skip(f"traces past the first {len(seen):,}, since the server ignores time ranges")
            return
        if middle > start:
            ranges += [(start, middle), (middle, end)]
        else:
            skip(f"traces past the first {most:,} at {rfc3339(start)}")
