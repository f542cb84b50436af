"""What every span store offers."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self

from midfold.errors import MidfoldError
from midfold.traces.span import Outline, Span

Order = Literal["earliest", "newest", "slowest", "most_tokens"]
GroupBy = Literal["service", "name", "kind", "model"]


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


@dataclass(frozen=True)
class Selection:
    """The spans that meet every condition given."""

    trace_ids: Collection[str] | None = None
    span_ids: Collection[str] | None = None
    id_prefix: str | None = None  # of a span id or a trace id
    name: str | None = None  # a part of it, in any case; so too `service`, `model` and `text`
    service: str | None = None
    model: str | None = None
    text: str | None = None  # in the name, status, input, output, attributes or events
    kind: str | None = None
    errors_only: bool = False
    min_duration_ns: int | None = None
    since_ns: int | None = None
    until_ns: int | None = None  # spans that start before it
    source: str | None = None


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
    input_tokens: int
    output_tokens: int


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


@dataclass(frozen=True)
class Source:
    """An import, and the spans that it was the first to bring."""

    name: str
    traces: int
    spans: int
    last_ns: int


@dataclass(frozen=True)
class Pruned:
    traces: int  # that lost a span
    spans: int


class Annotation(NamedTuple):
    """A model's label on a span or a trace: one row of the `annotations` table."""

    name: str
    trace_id: str
    span_id: str | None  # None for a label on the whole trace
    value: str
    number: float | None = None  # the value again, where it is a number
    model: str = ""
    instruction: str = ""  # what the model was asked, so that a resumed run knows its own work


class SpanStore(Protocol):
    """Safe to share between threads, and beside other processes."""

    @property
    def dialect(self) -> str:
        """The SQL that `query` speaks, in a sentence for a model."""

    def add(self, spans: Iterable[Span], *, source: str) -> Added:
        """Store spans durably, in bounded memory, dropping exact repeats.

        If `spans` raises, what it has yielded is stored first.
        """

    def annotate(self, annotations: Iterable[Annotation]) -> None:
        """Store labels durably. Each replaces any of its name on the same span or trace."""

    def annotations(self, name: str | None = None) -> list[Annotation]: ...

    def sources(self) -> list[Source]: ...

    def prune(
        self,
        *,
        before_ns: int | None = None,
        sources: Collection[str] | None = None,
        dry_run: bool = False,
    ) -> Pruned:
        """Delete the spans that meet both conditions given, and the labels left without a trace.

        `before_ns` selects whole traces: those in which no span starts at or after it.
        """

    def within(self, trace_ids: Collection[str]) -> "SpanStore":
        """The same store, with every read, SQL too, limited to these traces."""

    def masked(self, rules: Sequence[tuple[str, str]]) -> "SpanStore":
        """The same store, with every read of a span's text, in SQL too, passed through `rules`.

        A rule is an RE2 pattern and its replacement, in which a backslash and a digit is a group.
        """

    def query(self, sql: str, *, max_rows: int | None = None) -> Table:
        """Run one untrusted SELECT: no files, no network, limited time and memory."""

    def find(
        self,
        selection: Selection = EVERY_SPAN,
        *,
        order: Order = "earliest",
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Span]: ...

    def stream(self, selection: Selection = EVERY_SPAN) -> Iterator[Span]:
        """Whole spans in bounded memory, in no particular order."""

    def outlines(self, selection: Selection = EVERY_SPAN) -> Iterator[Outline]:
        """Streamed, ordered by trace id, then start, then span id."""

    def totals(self, selection: Selection = EVERY_SPAN) -> Totals: ...

    def groups(
        self,
        by: GroupBy,
        selection: Selection = EVERY_SPAN,
        *,
        limit: int | None = None,
    ) -> list[Group]:
        """Largest first."""

    def traces(
        self,
        selection: Selection = EVERY_SPAN,
        *,
        order: Order = "newest",
        limit: int | None = None,
        offset: int = 0,
    ) -> list[TraceSummary]:
        """The traces that hold a selected span, each summed over all its spans."""

    def close(self) -> None: ...

    def __enter__(self) -> Self: ...

    def __exit__(self, *exception: object) -> None: ...
