"""The part of a span store that is the same on every SQL engine."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any, Self

from midfold.traces.span import Outline, Span
from midfold.traces.store.base import (
    EVERY_SPAN,
    Added,
    Group,
    GroupBy,
    Order,
    Pruned,
    Selection,
    Source,
    Totals,
    TraceSummary,
)
from midfold.traces.store.rows import Row, batches
from midfold.traces.store.statements import Statements

_LONGEST_PAGE = 1000


class SqlStore(ABC):
    """A backend supplies `_sql`, a way to run its statements, and the writes."""

    _sql: Statements

    @abstractmethod
    def _rows(self, statement: str) -> Iterator[tuple[Any, ...]]:
        """Stream the result of one of our own statements, which reads the table `stored`."""

    @abstractmethod
    def _insert(self, batch: list[Row]) -> list[Row]:
        """Store the rows that are new, durably, and return them."""

    @abstractmethod
    def _delete(self, condition: str) -> None:
        """Delete the stored spans that meet `condition`, and the labels left without a trace."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def within(self, trace_ids: Collection[str]) -> Self:
        return self._reading_with(self._sql.within(trace_ids))

    def masked(self, rules: Sequence[tuple[str, str]]) -> Self:
        return self._reading_with(self._sql.masked(rules))

    def _reading_with(self, statements: Statements) -> Self:
        view = copy.copy(self)
        view._sql = statements
        return view

    def add(self, spans: Iterable[Span], *, source: str) -> Added:
        trace_ids: set[str] = set()
        offered = stored = errors = 0
        for batch in batches(spans, source):
            new = self._insert(batch)
            offered += len(batch)
            stored += len(new)
            errors += sum(row.span.is_error for row in new)
            trace_ids.update(row.span.trace_id for row in new)
        return Added(len(trace_ids), stored, errors, offered - stored, trace_ids)

    def prune(
        self,
        *,
        before_ns: int | None = None,
        sources: Collection[str] | None = None,
        dry_run: bool = False,
    ) -> Pruned:
        condition = self._sql.prunable(before_ns, sources)
        [counts] = self._rows(self._sql.count(condition))
        pruned = Pruned(*counts)
        if pruned.spans and not dry_run:
            self._delete(condition)
        return pruned

    def find(
        self,
        selection: Selection = EVERY_SPAN,
        *,
        order: Order = "earliest",
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Span]:
        if limit is None or limit > _LONGEST_PAGE:
            statement = self._sql.find(selection, order, limit, offset)
        else:  # Rank on the narrow columns, and read the wide ones for the winners alone.
            keys = list(self._rows(self._sql.find_keys(selection, order, limit, offset)))
            if not keys:
                return []
            statement = self._sql.find_by_keys(keys, order)
        return list(map(Span._make, self._rows(statement)))

    def stream(self, selection: Selection = EVERY_SPAN) -> Iterator[Span]:
        return map(Span._make, self._rows(self._sql.spans(selection)))

    def outlines(self, selection: Selection = EVERY_SPAN) -> Iterator[Outline]:
        return map(Outline._make, self._rows(self._sql.outlines(selection)))

    def totals(self, selection: Selection = EVERY_SPAN) -> Totals:
        [row] = self._rows(self._sql.totals(selection))
        return Totals(*row) if row[0] else Totals(0, 0, 0, None, None)

    def groups(
        self, by: GroupBy, selection: Selection = EVERY_SPAN, *, limit: int | None = None
    ) -> list[Group]:
        return list(starmap(Group, self._rows(self._sql.groups(by, selection, limit))))

    def traces(
        self,
        selection: Selection = EVERY_SPAN,
        *,
        order: Order = "newest",
        limit: int | None = None,
        offset: int = 0,
    ) -> list[TraceSummary]:
        rows = self._rows(self._sql.traces(selection, order, limit, offset))
        return [
            TraceSummary(trace_id, name, service or None, first_ns, last_ns - first_ns, *counts)
            for trace_id, name, service, first_ns, last_ns, *counts in rows
        ]

    def sources(self) -> list[Source]:
        return list(starmap(Source, self._rows(self._sql.sources())))
