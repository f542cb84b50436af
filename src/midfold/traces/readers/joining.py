"""Joins spans with their events, where an export gives each event a record of its own."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

from midfold.files.problems import Record, Skip, each
from midfold.recordings.run import stable_id
from midfold.traces.readers import flat
from midfold.traces.readers.times import instant
from midfold.traces.readers.values import first
from midfold.traces.span import Span

MAX_WAITING = 20_000  # records

Key = tuple[Any, Any]


class Joiner:
    """`convert` gives a flat record. One with no `span_id` is an event of its parent's."""

    def __init__(self, convert: Callable[[Record], Record]) -> None:
        self._convert = convert
        self._waiting: OrderedDict[Key, list[Record]] = OrderedDict()
        self._count = 0

    def read(self, record: Record, skip: Skip) -> Iterator[Span]:
        row = self._convert(record)
        key = row["trace_id"], row["span_id"] or row["parent_id"]
        if not all(key):
            skip(f"a record has no {'span' if key[0] else 'trace'} id")
            return
        instant(row["timestamp"])  # A fault is told at its own line.
        self._waiting.setdefault(key, []).append(row)
        self._count += 1
        while self._count > MAX_WAITING:
            yield from self._release(skip)

    def finish(self, skip: Skip) -> Iterator[Span]:
        while self._waiting:
            yield from self._release(skip)

    def _release(self, skip: Skip) -> Iterator[Span]:
        rows = self._waiting.popitem(last=False)[1]
        self._count -= len(rows)
        spans, events = [r for r in rows if r["span_id"]], [r for r in rows if not r["span_id"]]
        listed = [{key: e[key] for key in ("name", "timestamp", "attributes")} for e in events]
        joined = [span | {"events": listed} for span in spans] or map(_alone, events)
        return each(joined, flat.read_span, skip)


def _alone(event: Record) -> Record:
    """An event whose span is not in the file is kept as a child of it that takes no time."""
    message = first(event["attributes"], ("exception.message", "exception.type"))
    own = {"span_id": stable_id(event)[:16], "duration_ns": 0}
    return event | own | {"is_error": event["name"] == "exception", "status_message": message}
