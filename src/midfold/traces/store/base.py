"""The values that a span store takes and gives."""

from collections.abc import Collection, Set
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from midfold.errors import MidfoldError

Order = Literal["earliest", "newest", "slowest", "most_tokens"]
GroupBy = Literal["service", "name", "kind", "model"]
Key = tuple[str, int]  # of a stored row: its trace id and its fingerprint
StoredTable = Literal["stored", "stored_logs"]  # as our own statements name them
SPANS: StoredTable = "stored"
LOGS: StoredTable = "stored_logs"


class QueryError(MidfoldError):
    """SQL that was refused, is wrong, or passed a limit. The message says how to mend it."""


@dataclass(frozen=True)
class Added:
    """What one `add` stored. The first three count new spans only."""

    traces: int = 0
    spans: int = 0
    errors: int = 0
    duplicates: int = 0
    trace_ids: Set[str] = field(default=frozenset(), compare=False, repr=False)  # of `traces`
    logs: int = 0
    duplicate_logs: int = 0


@dataclass(frozen=True)
class TraceFilter:
    """The traces that meet every condition given, each through any of its spans."""

    service: str | None = None  # its whole name
    errors_only: bool = False
    min_duration_ns: int | None = None  # from the first start to the last end
    since_ns: int | None = None
    until_ns: int | None = None  # traces that start before it


@dataclass(frozen=True)
class Selection:
    """The spans that meet every condition given."""

    trace_ids: Collection[str] | None = None
    span_ids: Collection[str] | None = None
    id_prefix: str | None = None  # of a span id or a trace id
    name: str | None = None  # a part of it, in any case; so too `service`, `model` and `text`
    service: str | None = None
    model: str | None = None
    text: str | None = None  # in the name, status, input, output, attributes, events or resource
    kind: str | None = None
    errors_only: bool = False
    min_duration_ns: int | None = None
    since_ns: int | None = None
    until_ns: int | None = None  # spans that start before it
    source: str | None = None
    session_id: str | None = None
    attribute: tuple[str, str] | None = None  # a key, and its value or "" for any
    in_traces: TraceFilter = TraceFilter()


EVERY_SPAN = Selection()


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool = False  # the query had more rows than were asked for


@dataclass(frozen=True)
class Group:
    """The spans that share one value of a column."""

    value: str | None
    spans: int
    errors: int
    duration_ns: int
    longest_ns: int


@dataclass(frozen=True)
class Totals:
    traces: int
    spans: int
    errors: int
    first_ns: int | None
    last_ns: int | None


@dataclass(frozen=True)
class TraceSummary:
    trace_id: str
    name: str  # of the root, or else of the earliest span
    service: str | None
    start_ns: int
    duration_ns: int
    spans: int
    errors: int
    tokens: int
    cost: float | None = None


@dataclass(frozen=True)
class Interval:
    """The traces that start within one step of a timeline."""

    number: int  # from 0
    traces: int
    failed: int
    median_ns: float
    p95_ns: float


@dataclass(frozen=True)
class Source:
    """An import, and the spans and logs that it was the first to bring."""

    name: str
    traces: int
    spans: int
    last_ns: int
    logs: int = 0


class Repeat(NamedTuple):
    """A span or log record that an import brought when another import had stored it already."""

    trace_id: str
    fingerprint: int
    source: str


@dataclass(frozen=True)
class Pruned:
    traces: int  # that lost a span
    spans: int
    kept: int = 0  # spans that were chosen, and stay because another import brought them too
    # Of the deleted spans, and of the traces that went whole.
    ids: Set[str] = field(default=frozenset(), compare=False, repr=False)
    logs: int = 0


class Annotation(NamedTuple):
    """A model's label on a span or a trace: one row of the `annotations` table."""

    name: str
    trace_id: str
    span_id: str | None  # None for a label on the whole trace
    value: str
    number: float | None = None  # the value again, where it is a number
    model: str = ""
    instruction: str = ""  # what the model was asked, so that a resumed run knows its own work
