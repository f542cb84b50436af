"""Picks the log records out from among a file's other records."""

from collections.abc import Iterator

from midfold.files.problems import MALFORMED, Record, Skip, explain
from midfold.traces.log import LogRecord
from midfold.traces.readers import flat_logs, otlp_logs

_MAX_SHAPES = 256


class LogRecords:
    """Those that it takes wait, unread, for `drain`."""

    def __init__(self, skip: Skip) -> None:
        self._skip = skip
        self._taken: list[Record] = []
        self._shapes: set[tuple[str, ...]] = set()

    def knows(self, record: Record) -> bool:
        return otlp_logs.matches(record) or flat_logs.matches(record)

    def has_taken_like(self, record: Record) -> bool:
        """This spares a million lines the question of every other format."""
        return bool(self._shapes) and tuple(record) in self._shapes and self.knows(record)

    def take(self, record: Record) -> None:
        self._taken.append(record)

    def remember_shape(self, record: Record) -> None:
        if len(self._shapes) < _MAX_SHAPES:
            self._shapes.add(tuple(record))

    def drain(self) -> Iterator[LogRecord]:
        taken, self._taken = self._taken, []
        for record in taken:
            read = otlp_logs.read if otlp_logs.matches(record) else flat_logs.read
            try:
                yield from read(record, self._skip)
            except MALFORMED as error:
                self._skip(explain(error))
