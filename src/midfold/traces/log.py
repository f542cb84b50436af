"""The log record: one row of the `logs` table, whatever format it came from."""

from typing import NamedTuple


class LogRecord(NamedTuple):
    """A tuple, as a span is."""

    time_ns: int | None  # None if unknown
    trace_id: str | None
    span_id: str | None
    service: str | None
    severity: str | None  # TRACE, DEBUG, INFO, WARN, ERROR or FATAL
    body: str
    pattern: str  # the body without its values, the same in every import
    attributes: str = "{}"  # a JSON object with flat, dotted keys
    resource: str = "{}"
