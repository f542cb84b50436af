"""Turns spans and logs into batches of rows, each of one table and of bounded size."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from midfold.traces.log import LogRecord
from midfold.traces.span import Span, valid_text
from midfold.traces.store import rows
from midfold.traces.store.base import LOGS, SPANS, StoredTable
from midfold.traces.store.log_rows import LogRow, log_row_of
from midfold.traces.store.rows import Row, row_of

AnyRow = TypeVar("AnyRow", Row, LogRow)


def batches(
    items: Iterable[Span | LogRecord], source: str
) -> Iterator[tuple[StoredTable, list[Any]]]:
    """If `items` raises, the rows so far are yielded first, so that they are not lost."""
    source = valid_text(source)
    spans: list[Row] = []
    logs: list[LogRow] = []
    size = 0

    def filled() -> Iterator[tuple[StoredTable, list[Any]]]:
        if spans:
            yield SPANS, spans
        if logs:
            yield LOGS, logs

    try:
        for item in items:
            if isinstance(item, LogRecord):
                logs.append(log_row_of(item, source))
                size += logs[-1].size
            else:
                spans.append(row_of(item, source))
                size += spans[-1].size
            if size >= rows.BATCH_BYTES or len(spans) + len(logs) >= rows.BATCH_SPANS:
                yield from filled()
                spans, logs, size = [], [], 0
    except Exception:
        yield from filled()
        raise
    yield from filled()
