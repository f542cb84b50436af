"""What every span store offers, written once for every SQL engine."""

import copy
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import dropwhile, islice, starmap
from typing import Any, Self

from midfold.masking import mask
from midfold.sequences import batched
from midfold.traces.log import LogRecord
from midfold.traces.span import Outline, Span, valid_text
from midfold.traces.store import log_statements
from midfold.traces.store.base import (
    EVERY_SPAN,
    LOGS,
    SPANS,
    Added,
    Annotation,
    Group,
    GroupBy,
    Interval,
    Key,
    Order,
    Pruned,
    Repeat,
    Selection,
    Source,
    StoredTable,
    Table,
    Totals,
    TraceSummary,
)
from midfold.traces.store.batches import AnyRow, batches
from midfold.traces.store.counting import may_read_usage
from midfold.traces.store.revisions import superseded
from midfold.traces.store.rows import BATCH_SPANS
from midfold.traces.store.statements import MASKED_COLUMNS, Statements

MAX_RANKED_KEYS = 1000
MAX_GROUPED_TRACES = 25_000  # Grouping by span holds every span's key in memory.
_MASKED = {*MASKED_COLUMNS, *log_statements.MASKED_LOG_COLUMNS}


class SpanStore(ABC):
    """Safe to share between threads, and beside other processes.

    A backend supplies `_sql`, a way to run its statements, and the writes.
    """

    dialect: str  # the SQL that `query` speaks, in a sentence for a model
    _sql: Statements

    @abstractmethod
    def query(self, sql: str, *, max_rows: int | None = None) -> Table:
        """Run one untrusted SELECT: no files, no network, limited time and memory."""

    @abstractmethod
    def annotate(self, annotations: Iterable[Annotation]) -> None:
        """Store labels durably. Each replaces any of its name on the same span or trace."""

    @abstractmethod
    def annotations(self, name: str | None = None) -> list[Annotation]: ...

    @abstractmethod
    def repeats(self) -> list[Repeat]: ...

    @abstractmethod
    def add_repeats(self, repeats: Sequence[Repeat]) -> None:
        """For a copy of another store. `add` records its own."""

    @abstractmethod
    def knows_all_repeats(self) -> bool:
        """False if it holds spans from version 1 of its format, which recorded no repeats."""

    @abstractmethod
    def _rows(self, statement: str) -> Iterator[tuple[Any, ...]]:
        """Stream the result of one of our own statements, under `with_tables`."""

    @abstractmethod
    def _insert(self, table: StoredTable, batch: list[AnyRow]) -> list[AnyRow]:
        """Store the rows that are new, durably, and return them. Record the repeats."""

    @abstractmethod
    def _delete(self, table: StoredTable, condition: str) -> None:
        """Delete the rows that meet `condition`, their repeats, and orphaned labels."""

    @abstractmethod
    def _reassign(self, table: StoredTable, condition: str, source: str) -> None:
        """Make `source` the source of the rows that meet `condition`."""

    @abstractmethod
    def _drop_repeats(self, repeats: Sequence[Repeat]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def within(self, trace_ids: Collection[str]) -> Self:
        """The same store, with every read, SQL too, limited to these traces."""
        return self._reading_with(self._sql.within(trace_ids))

    def masked(self) -> Self:
        """The same store, with the credentials masked in every read of its text, SQL too."""
        return self._reading_with(replace(self._sql, is_masked=True))

    def _reading_with(self, statements: Statements) -> Self:
        view = copy.copy(self)
        view._sql = statements
        return view

    def _probe(self, statement: str) -> list[tuple[Any, ...]]:
        """A short result that decides how to write another statement. A backend may cache it."""
        return list(self._rows(statement))

    def _priced(self, selection: Selection = EVERY_SPAN) -> Statements:
        """For a statement that reads the selected spans' usage."""
        models = dict(self._probe(self._sql.models(selection)))
        priced, is_tangled = tuple(sorted(filter(None, models))), any(models.values())
        return replace(self._sql, is_plain=not models, is_tangled=is_tangled, priced=priced)

    def _selecting(self, selection: Selection, by: str = "") -> Statements:
        """For a statement that picks spans, and groups or orders them `by` something."""
        if by == "most_tokens" or not (
            selection.kind or selection.model or by in ("kind", "model")
        ):
            return self._sql
        return replace(self._sql, is_plain=not self._probe(self._sql.relabelled(selection)))

    def _for_query(self, sql: str) -> Statements:
        """Counting takes time, so a query that reads nothing that it changes goes without."""
        return self._priced() if may_read_usage(sql) else replace(self._sql, is_plain=True)

    def _masked_rows(self, statement: str, columns: Sequence[str]) -> Iterator[Sequence[Any]]:
        """Masked here, since ClickHouse compiles the rules again for each column of each query."""
        places = [at for at, name in enumerate(columns) if name in _MASKED]
        masked = lru_cache(maxsize=256)(mask)

        def masked_row(row: Sequence[Any]) -> list[Any]:
            values = list(row)
            for at in places:
                values[at] = values[at] and masked(values[at])
            return values

        rows = self._rows(statement)
        return map(masked_row, rows) if self._sql.is_masked else rows

    def add(self, items: Iterable[Span | LogRecord], *, source: str) -> Added:
        """Store spans and logs durably, in bounded memory, dropping exact repeats.

        If `items` raises, what it has yielded is stored first.
        """
        trace_ids: set[str] = set()
        stored: Counter[StoredTable] = Counter()
        repeated: Counter[StoredTable] = Counter()
        errors = 0
        for table, batch in batches(items, source):
            new = self._insert(table, batch)
            stored[table] += len(new)
            repeated[table] += len(batch) - len(new)
            if table == SPANS:
                errors += sum(row.span.is_error for row in new)
                trace_ids.update(row.span.trace_id for row in new)
        spans = stored[SPANS], errors, repeated[SPANS]
        return Added(len(trace_ids), *spans, trace_ids, stored[LOGS], repeated[LOGS])

    def drop_superseded(self, trace_ids: Collection[str]) -> list[Span]:
        """Delete and return the earlier states of these traces' spans, as of one that still ran."""
        parts = batched(trace_ids, MAX_GROUPED_TRACES)
        keys = [key for part in parts for key in self._rows(self._sql.sharing_ids(part))]
        records: defaultdict[tuple[str, str, str | None], dict[Span, Repeat]] = defaultdict(dict)
        for *values, source, fingerprint in self._rows(self._sql.records(keys)) if keys else ():
            span = Span._make(values)
            stored = Repeat(span.trace_id, fingerprint, source)
            records[span.trace_id, span.span_id, span.service][span] = stored
        pairs = [
            (old, each[old], each[new])
            for each in records.values()
            for old, new in superseded(each)
        ]
        for part in batched(pairs, MAX_RANKED_KEYS):
            self.add_repeats([new._replace(source=old.source) for _, old, new in part])
            self._delete(SPANS, self._sql.with_keys([old[:2] for _, old, _ in part]))
        return [span for span, _, _ in pairs]

    def prune(
        self,
        *,
        before_ns: int | None = None,
        sources: Collection[str] | None = None,
        dry_run: bool = False,
    ) -> Pruned:
        """Delete the spans and logs that meet both conditions given, and orphaned labels.

        `before_ns` selects whole traces: those in which no span starts at or after it. A recording
        with no clock has no age, and is never among them.
        What a source outside `sources` also brought stays, and passes to that source.
        """
        if before_ns is None and sources is None:
            raise ValueError("pruning needs a time or some sources")
        # Logs go first: they are as old as their trace.
        old_logs = partial(log_statements.prunable, self._sql, before_ns)
        logs = self._prune(LOGS, old_logs, sources, dry_run)
        pruned = self._prune(SPANS, partial(self._sql.prunable, before_ns), sources, dry_run)
        return replace(pruned, logs=logs.spans)

    def _prune(
        self,
        table: StoredTable,
        prunable: Callable[[Collection[str] | None], str],
        sources: Collection[str] | None,
        dry_run: bool,
    ) -> Pruned:
        withdrawn, heirs = self._split_repeats(self._sql.keys(table, prunable(None)), sources)
        inherited: defaultdict[str, list[Key]] = defaultdict(list)
        trace_ids, span_ids, rows = set(), set(), 0
        for trace_id, fingerprint, span_id in self._rows(self._sql.keys(table, prunable(sources))):
            if (key := (trace_id, fingerprint)) in heirs:
                inherited[heirs[key]].append(key)
            else:
                trace_ids.add(trace_id)
                span_ids.add(span_id)
                rows += 1
        kept = sum(map(len, inherited.values()))
        if dry_run:
            return Pruned(len(trace_ids), rows, kept, span_ids)
        # In this order, a prune that is cut short loses nothing and can be run again.
        for heir, keys in inherited.items():
            for part in batched(keys, BATCH_SPANS):
                self._reassign(table, self._sql.with_keys(part), heir)
            withdrawn += [Repeat(*key, heir) for key in keys]
        if rows:
            self._delete(table, prunable(sources))
        self._drop_repeats(withdrawn)
        left = self._rows(self._sql.trace_ids(self._sql.one_of("trace_id", trace_ids)))
        gone = trace_ids - {trace_id for (trace_id,) in left}
        return Pruned(len(trace_ids), rows, kept, span_ids | gone)

    def _split_repeats(
        self, keys: str, sources: Collection[str] | None
    ) -> tuple[list[Repeat], dict[Key, str]]:
        """Among these keys, the repeats that go with these sources, and each row's other source."""
        if sources is None or not (repeats := self.repeats()):
            return [], {}
        pruned, repeated = set(map(valid_text, sources)), {repeat[:2] for repeat in repeats}
        chosen = repeated.intersection(row[:2] for row in self._rows(keys))
        repeats = [repeat for repeat in repeats if repeat[:2] in chosen]
        heirs = {repeat[:2]: repeat.source for repeat in repeats if repeat.source not in pruned}
        return [repeat for repeat in repeats if repeat.source in pruned], heirs

    def find(
        self,
        selection: Selection = EVERY_SPAN,
        *,
        order: Order = "earliest",
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Span]:
        if limit is None or limit > MAX_RANKED_KEYS:
            statement = self._priced(selection).find(selection, order, limit, offset)
        else:  # Rank on the narrow columns, and read the wide ones for the winners alone.
            ranking = self._selecting(selection, order).find_keys(selection, order, limit, offset)
            if not (keys := list(self._rows(ranking))):
                return []
            priced = self._priced(Selection({trace_id for trace_id, _ in keys}))
            statement = priced.find_by_keys(keys, order)
        return list(map(Span._make, self._masked_rows(statement, Span._fields)))

    def stream(self, selection: Selection = EVERY_SPAN, *, fill: bool = True) -> Iterator[Span]:
        """Whole spans in bounded memory, in no particular order.

        They alone come as recorded: a wrapper still repeats its calls' usage. Without `fill`,
        they also lack the messages that came as logs.
        """
        statement = self._sql.spans(selection, "stored" if fill else "recorded")
        return map(Span._make, self._masked_rows(statement, Span._fields))

    def logs(
        self,
        *,
        trace_id: str | None = None,
        span_id: str | None = None,
        source: str | None = None,
        service: str | None = None,
        pattern: str | None = None,
        limit: int | None = None,
    ) -> Iterator[LogRecord]:
        """Streamed, in order of time."""
        wanted = {"trace_id": trace_id, "span_id": span_id, "source": source}
        wanted |= {"service": service, "pattern": pattern}
        statement = log_statements.find(self._sql, wanted, limit)
        return map(LogRecord._make, self._masked_rows(statement, LogRecord._fields))

    def outlines(self, selection: Selection = EVERY_SPAN) -> Iterator[Outline]:
        """Streamed, ordered by trace id, then start, then span id."""
        statement = self._priced(selection).outlines(selection)
        return map(Outline._make, self._masked_rows(statement, Outline._fields))

    def totals(self, selection: Selection = EVERY_SPAN) -> Totals:
        [row] = self._rows(self._selecting(selection).totals(selection))
        return Totals(*row) if row[0] else Totals(0, 0, 0, None, None)

    def groups(
        self, by: GroupBy, selection: Selection = EVERY_SPAN, *, limit: int | None = None
    ) -> list[Group]:
        """Largest first."""
        statement = self._selecting(selection, by).groups(by, selection, limit)
        return list(starmap(Group, self._masked_rows(statement, [by])))

    def traces(
        self,
        selection: Selection = EVERY_SPAN,
        *,
        order: Order = "newest",
        limit: int | None = None,
        after: str | None = None,
    ) -> list[TraceSummary]:
        """The traces that hold a selected span, each summed over all its spans.

        A page begins `after` the last trace of the one before, so arrivals do not shift it.
        """
        sql = self._selecting(selection, order)
        ranked = self._rows(sql.trace_page(selection, order, None if after else limit))
        if after:
            ranked = islice(dropwhile(lambda row: row[0] != after, ranked), 1, None)
        starts = dict(list(ranked)[:limit])
        # Ids are spread over every file, but a time lets the engine skip the older ones.
        recent = self._reading_with(replace(self._sql, since_ns=min(starts.values(), default=None)))
        statement = recent._priced(Selection(starts)).traces(starts, order)
        rows = self._masked_rows(statement, ["trace_id", "name", "service"])
        return [
            TraceSummary(trace_id, name, service or None, first_ns, last_ns - first_ns, *counts)
            for trace_id, name, service, first_ns, last_ns, *counts in rows
        ]

    def timeline(self, since_ns: int, until_ns: int, step_ns: int) -> list[Interval]:
        """Steps in which no trace starts are left out."""
        return list(starmap(Interval, self._rows(self._sql.timeline(since_ns, until_ns, step_ns))))

    def sources(self) -> list[Source]:
        spans = {row[0]: Source(*row) for row in self._rows(self._sql.sources())}
        logs = dict(self._rows(log_statements.sources(self._sql)))
        return [
            replace(spans.get(name, Source(name, 0, 0, 0)), logs=logs.get(name, 0))
            for name in sorted({*spans, *logs})
        ]
