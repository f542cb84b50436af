"""Turns spans into batches of rows that any backend can hold, each with a fingerprint."""

import hashlib
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import orjson

from midfold.traces.span import Span
from midfold.traces.store.base import Annotation

# What SQL sees of a span, and what is stored: that and two columns for the store's own use.
VISIBLE_COLUMNS = (*Span._fields, "source")
STORED_COLUMNS = (*VISIBLE_COLUMNS, "input_hash", "fingerprint")

BATCH_SPANS = 50_000
BATCH_BYTES = 48 * 2**20

LARGEST_INTEGER = 2**63 - 1
_LARGEST_TOKEN_COUNT = 2**40  # so that sums of counts stay in range too
_INPUT = Span._fields.index("input")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Row(NamedTuple):
    span: Span
    source: str
    input_hash: int | None
    fingerprint: int  # with the trace id, it identifies the span's whole content
    size: int

    def stored(self) -> tuple[Any, ...]:
        """The values of STORED_COLUMNS."""
        return (*self.span, self.source, self.input_hash, self.fingerprint)


def batches(spans: Iterable[Span], source: str) -> Iterator[list[Row]]:
    """If `spans` raises, the rows so far are yielded first, so that they are not lost."""
    source = valid_text(source)
    batch: list[Row] = []
    size = 0
    try:
        for span in spans:
            batch.append(row := _row(span, source))
            size += row.size
            if size >= BATCH_BYTES or len(batch) >= BATCH_SPANS:
                yield batch
                batch, size = [], 0
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def valid_text(text: str) -> str:
    """Lone surrogates have no UTF-8 form, so they become the replacement character."""
    return _SURROGATE.sub("\ufffd", text)


def valid_annotation(annotation: Annotation) -> Annotation:
    valid = Annotation._make(_valid_values(annotation))
    return valid if math.isfinite(valid.number or 0) else valid._replace(number=None)


def _row(span: Span, source: str) -> Row:
    span = _with_numbers_in_range(span)
    try:
        given = (span.input or "").encode()
        input_hash = None if span.input is None else _digest(given)
        content = orjson.dumps((span[:_INPUT], input_hash, span[_INPUT + 1 :]))
    except (UnicodeEncodeError, orjson.JSONEncodeError):
        valid = Span._make(_valid_values(span))
        if valid == span:
            raise
        return _row(valid, source)
    return Row(span, source, input_hash, _digest(content), len(given) + len(content))


def _valid_values(values: Iterable[Any]) -> list[Any]:
    return [valid_text(value) if isinstance(value, str) else value for value in values]


def _with_numbers_in_range(span: Span) -> Span:
    """A start is clamped; any other number that is out of range becomes unknown."""
    if abs(span.start_ns) > LARGEST_INTEGER:
        span = span._replace(start_ns=LARGEST_INTEGER if span.start_ns > 0 else -LARGEST_INTEGER)
    if abs(span.start_ns) + abs(span.duration_ns or 0) > LARGEST_INTEGER:
        span = span._replace(duration_ns=None)
    if abs(span.input_tokens or 0) > _LARGEST_TOKEN_COUNT:
        span = span._replace(input_tokens=None)
    if abs(span.output_tokens or 0) > _LARGEST_TOKEN_COUNT:
        span = span._replace(output_tokens=None)
    return span


def _digest(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], signed=True)
