"""A log record as a row that any backend can hold."""

import time
from itertools import count
from typing import Any, NamedTuple

import orjson

from midfold.traces.log import LogRecord
from midfold.traces.readers.log_messages import messages_of
from midfold.traces.store.base import Key
from midfold.traces.store.rows import MAX_INTEGER, digest, valid_values

VISIBLE_LOG_COLUMNS = (*LogRecord._fields, "source")
# `input` and `output` are what the record adds to its span's.
STORED_LOG_COLUMNS = (*VISIBLE_LOG_COLUMNS, "input", "output", "position", "fingerprint")

STORED_FOR_NULL = {"time_ns": "0", "trace_id": "''"}  # in SQL

_positions = count(time.time_ns())


class LogRow(NamedTuple):
    log: LogRecord
    source: str
    messages: tuple[str | None, str | None]
    position: int  # orders the records of one instant as they came
    fingerprint: int
    size: int

    @property
    def key(self) -> Key:
        return self.log.trace_id or "", self.fingerprint

    def stored(self) -> tuple[Any, ...]:
        """The values of STORED_LOG_COLUMNS."""
        log, source, messages, position, fingerprint, _ = self
        return (log[0] or 0, log[1] or "", *log[2:], source, *messages, position, fingerprint)


def log_row_of(log: LogRecord, source: str) -> LogRow:
    if abs(log.time_ns or 0) > MAX_INTEGER:
        log = log._replace(time_ns=None)
    try:
        # The pattern is left out: how it is made may change, and the record is still the same.
        content = orjson.dumps((log[:6], log.attributes, log.resource))
        log.pattern.encode()
    except (UnicodeEncodeError, orjson.JSONEncodeError):
        if (valid := LogRecord._make(valid_values(log))) == log:
            raise
        return log_row_of(valid, source)
    return LogRow(log, source, messages_of(log), next(_positions), digest(content), len(content))
