"""A span as a row that any backend can hold, with a fingerprint."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_intdigest

from midfold.traces.readers.build import reinterpreted
from midfold.traces.span import Span, valid_text
from midfold.traces.store.base import Annotation, Key

# What SQL sees of a span, and what is stored: that and two columns for the store's own use.
VISIBLE_COLUMNS = (*Span._fields, "source")
STORED_COLUMNS = (*VISIBLE_COLUMNS, "input_hash", "fingerprint")

BATCH_SPANS = 50_000
BATCH_BYTES = 48 * 2**20

MAX_INTEGER = 2**63 - 1
MAX_TOKEN_COUNT = 2**40  # so that sums of counts stay in range too
_TOKENS = Span._fields.index("input_tokens")
_DERIVED = Span._fields.index("cached_tokens")
FIRST_RELEASE_COLUMNS = (*Span._fields[:_DERIVED], "source", "fingerprint")


class Row(NamedTuple):
    span: Span
    source: str
    input_hash: int | None
    fingerprint: int  # with the trace id, it identifies all that the span recorded
    size: int

    @property
    def key(self) -> Key:
        return self.span.trace_id, self.fingerprint

    def stored(self) -> tuple[Any, ...]:
        """The values of STORED_COLUMNS."""
        return (*self.span, self.source, self.input_hash, self.fingerprint)


def valid_annotation(annotation: Annotation) -> Annotation:
    valid = Annotation._make(valid_values(annotation))
    return valid if math.isfinite(valid.number or 0) else valid._replace(number=None)


def upgraded(stored: Sequence[Any]) -> Row:
    """From the values of FIRST_RELEASE_COLUMNS."""
    return row_of(reinterpreted(Span(*stored[:_DERIVED])), source=stored[_DERIVED])


def row_of(span: Span, source: str) -> Row:
    span = _with_numbers_in_range(span)
    try:
        given = (span.input or "").encode()
        input_hash = None if span.input is None else digest(given)
        # Usage is left out: how it is read may change, and the span is still the same.
        texts = span.attributes, span.events, span.resource, span.output or ""
        content = orjson.dumps((span[:_TOKENS], input_hash)) + "\0".join(texts).encode()
        orjson.dumps(span[_DERIVED:])  # Their text must be valid too.
    except (UnicodeEncodeError, orjson.JSONEncodeError):
        valid = Span._make(valid_values(span))
        if valid == span:
            raise
        return row_of(valid, source)
    return Row(span, source, input_hash, digest(content), len(given) + len(content))


def valid_values(values: Iterable[Any]) -> list[Any]:
    return [valid_text(value) if isinstance(value, str) else value for value in values]


def _with_numbers_in_range(span: Span) -> Span:
    """A start is clamped; any other number that is out of range becomes unknown."""
    if abs(span.start_ns) > MAX_INTEGER:
        span = span._replace(start_ns=MAX_INTEGER if span.start_ns > 0 else -MAX_INTEGER)
    if abs(span.start_ns) + abs(span.duration_ns or 0) > MAX_INTEGER:
        span = span._replace(duration_ns=None)
    if abs(span.input_tokens or 0) > MAX_TOKEN_COUNT:
        span = span._replace(input_tokens=None)
    if abs(span.output_tokens or 0) > MAX_TOKEN_COUNT:
        span = span._replace(output_tokens=None)
    return span


def digest(content: bytes) -> int:
    return xxh3_64_intdigest(content) - 2**63
