"""Paging for servers whose search has a limit and no cursor."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from midfold.files.problems import Skip
from midfold.traces.pull.options import WEEK_NS, rfc3339

T = TypeVar("T")
Search = Callable[[int, int, int], Mapping[str, T]]  # (since, until, limit) -> traces by their ids

_CROWDED = 10  # times the limit, for a range that is too short to halve
_MAX_FRUITLESS = 150  # searches in a row: several times what halving down to one tick can take


def sweep(
    searches: Iterable[Search[T]], bounds: tuple[int, int], tick: int, limit: int, skip: Skip
) -> Iterator[T]:
    """Each trace once. A range that fills the limit is halved, down to the server's `tick`."""
    since, until = bounds[0] // tick * tick, -(-bounds[1] // tick) * tick
    # Tempo searches a week at most.
    weeks = [(start, min(start + WEEK_NS, until)) for start in range(since, until, WEEK_NS)]
    pulled: set[str] = set()
    for search in searches:
        for found in _halving(search, weeks.copy(), tick, limit, skip):
            yield from (trace for trace_id, trace in found.items() if trace_id not in pulled)
            pulled.update(found)


def _halving(
    search: Search[T], ranges: list[tuple[int, int]], tick: int, limit: int, skip: Skip
) -> Iterator[Mapping[str, T]]:
    seen: set[str] = set()
    fruitless = 0
    while ranges:
        start, end = ranges.pop()
        middle = (start + end) // 2 // tick * tick
        most = limit if middle > start else limit * _CROWDED
        yield (found := search(start, end, most))
        fruitless = fruitless + 1 if len(found) >= most and seen.issuperset(found) else 0
        seen.update(found)
        if len(found) < most:
            continue
        if fruitless > _MAX_FRUITLESS:
            skip(f"traces past the first {len(seen):,}, since the server ignores time ranges")
            return
        if middle > start:
            ranges += [(start, middle), (middle, end)]
        else:
            skip(f"traces past the first {most:,} at {rfc3339(start)}")
