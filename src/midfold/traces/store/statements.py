"""Builds the store's own SELECTs, over a table named `stored`, in SQL that every backend speaks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

from midfold.traces.span import Outline, Span
from midfold.traces.store.base import EVERY_SPAN, GroupBy, Order, Selection
from midfold.traces.store.rows import LARGEST_INTEGER, VISIBLE_COLUMNS, valid_text

_TEXT_COLUMNS = ("name", "status_message", "input", "output", "attributes", "events")
_MASKED_COLUMNS = (*_TEXT_COLUMNS, "resource")
_END = "start_ns + coalesce(duration_ns, 0)"
_TOKENS = "coalesce(input_tokens, 0) + coalesce(output_tokens, 0)"
_COUNTS = "count(DISTINCT trace_id), count(*)"
_ERRORS = "countIf(is_error)"

_SPAN_ORDERS: dict[Order, str] = {
    "earliest": "start_ns",
    "newest": "start_ns DESC",
    "slowest": "duration_ns DESC NULLS LAST",
    "most_tokens": f"{_TOKENS} DESC",
}
_TRACE_ORDERS: dict[Order, str] = {
    "earliest": "min(start_ns)",
    "newest": "min(start_ns) DESC",
    "slowest": f"CAST(max({_END}) AS Int128) - min(start_ns) DESC",
    "most_tokens": f"sum({_TOKENS}) DESC",
}


@dataclass(frozen=True)
class Statements(ABC):
    """A backend fills in the few expressions on which engines differ."""

    scope: frozenset[str] | None = None
    masks: tuple[tuple[str, str], ...] = ()

    @abstractmethod
    def text(self, value: str) -> str:
        """A string literal."""

    @abstractmethod
    def contains(self, column: str, part: str) -> str:
        """Whether `column` holds `part`, in any case."""

    @abstractmethod
    def replaced(self, expression: str, pattern: str, replacement: str) -> str:
        """`expression` with every match of a regular expression replaced."""

    def one_of(self, column: str, values: Collection[str]) -> str:
        return f"{column} IN ({', '.join(map(self.text, values))})" if values else "false"

    def within(self, trace_ids: Collection[str]) -> Self:
        scope = frozenset(map(valid_text, trace_ids))
        return replace(self, scope=scope if self.scope is None else scope & self.scope)

    def masked(self, rules: Sequence[tuple[str, str]]) -> Self:
        return replace(self, masks=(*self.masks, *rules))

    def stored(self, rows: str) -> str:
        """The definition of `stored`, given a SELECT of the backend's rows."""
        columns = ", ".join(f"{self._masked(column)} AS {column}" for column in _MASKED_COLUMNS)
        return f"SELECT * REPLACE ({columns}) FROM ({rows})" if self.masks else rows

    def where(self, selection: Selection = EVERY_SPAN) -> str:
        return " AND ".join(self._conditions(selection)) or "true"

    def visible(self) -> str:
        """The `spans` table of untrusted queries."""
        return f"SELECT {', '.join(VISIBLE_COLUMNS)} FROM stored WHERE {self.where()}"

    def spans(self, selection: Selection) -> str:
        return f"SELECT {', '.join(Span._fields)} FROM stored WHERE {self.where(selection)}"

    def find(self, selection: Selection, order: Order, limit: int | None, offset: int) -> str:
        return f"{self.spans(selection)} {_ranked(order, limit, offset)}"

    def find_keys(self, selection: Selection, order: Order, limit: int, offset: int) -> str:
        return (
            f"SELECT trace_id, fingerprint FROM stored WHERE {self.where(selection)} "
            f"{_ranked(order, limit, offset)}"
        )

    def find_by_keys(self, keys: Sequence[tuple[Any, ...]], order: Order) -> str:
        return f"{self.spans(EVERY_SPAN)} AND {self.with_keys(keys)} {_ranked(order, len(keys))}"

    def with_keys(self, keys: Sequence[tuple[Any, ...]]) -> str:
        """A condition for these pairs of trace id and fingerprint."""
        trace_ids, fingerprints = zip(*keys, strict=True)
        listed = ", ".join(map(str, fingerprints))
        return f"{self.one_of('trace_id', set(trace_ids))} AND fingerprint IN ({listed})"

    def outlines(self, selection: Selection) -> str:
        return (
            f"SELECT {', '.join(Outline._fields)} FROM stored WHERE {self.where(selection)} "
            "ORDER BY trace_id, start_ns, span_id, fingerprint"
        )

    def totals(self, selection: Selection) -> str:
        return (
            f"SELECT {_COUNTS}, {_ERRORS}, min(start_ns), max({_END}) "
            f"FROM stored WHERE {self.where(selection)}"
        )

    def groups(self, by: GroupBy, selection: Selection, limit: int | None) -> str:
        if by not in get_args(GroupBy):
            raise ValueError(f"cannot group spans by {by!r}")
        return (
            f"SELECT {by}, count(*), {_ERRORS}, "
            "coalesce(sum(duration_ns), 0), coalesce(max(duration_ns), 0), "
            "coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0) "
            f"FROM stored WHERE {self.where(selection)} "
            f"GROUP BY {by} ORDER BY count(*) DESC, {by} NULLS LAST {_page(limit)}"
        )

    def traces(self, selection: Selection, order: Order, limit: int | None, offset: int) -> str:
        """The page is chosen first, so that roots are sought in its traces alone."""
        selected = self.where(selection)
        if selection != EVERY_SPAN:
            selected = f"trace_id IN (SELECT trace_id FROM stored WHERE {selected})"
        ranked = f"GROUP BY trace_id ORDER BY {_TRACE_ORDERS[order]}, trace_id"
        page = f"SELECT trace_id FROM stored WHERE {selected} {ranked} {_page(limit, offset)}"
        root_first = "(parent_id IS NOT NULL, start_ns, span_id, fingerprint)"
        return (
            f"SELECT trace_id, argMin(name, {root_first}), "
            f"argMin(coalesce(service, ''), {root_first}), "
            f"min(start_ns), max({_END}), count(*), {_ERRORS}, sum({_TOKENS}) "
            f"FROM stored WHERE trace_id IN ({page}) {ranked}"
        )

    def sources(self) -> str:
        return (
            f"SELECT source, {_COUNTS}, max(start_ns) FROM stored WHERE {self.where()} "
            "GROUP BY source ORDER BY source"
        )

    def count(self, condition: str) -> str:
        return f"SELECT {_COUNTS} FROM stored WHERE {condition}"

    def prunable(self, before_ns: int | None, sources: Collection[str] | None) -> str:
        if before_ns is None and sources is None:
            raise ValueError("pruning needs a time or some sources")
        conditions = [self.where()]
        if before_ns is not None:
            conditions.append(
                "trace_id IN (SELECT trace_id FROM stored GROUP BY trace_id "
                f"HAVING max(start_ns) < {_integer(before_ns)})"
            )
        if sources is not None:
            conditions.append(self.one_of("source", sources))
        return " AND ".join(conditions)

    def _masked(self, expression: str) -> str:
        for pattern, replacement in self.masks:
            expression = self.replaced(expression, pattern, replacement)
        return expression

    def _conditions(self, selection: Selection) -> Iterator[str]:
        for column, values in (
            ("trace_id", self.scope),
            ("trace_id", selection.trace_ids),
            ("span_id", selection.span_ids),
            ("kind", [selection.kind.lower()] if selection.kind else None),
            ("source", None if selection.source is None else [selection.source]),
        ):
            if values is not None:
                yield self.one_of(column, values)
        for comparison, bound in (
            ("duration_ns >=", selection.min_duration_ns),
            ("start_ns >=", selection.since_ns),
            ("start_ns <", selection.until_ns),
        ):
            if bound is not None:
                yield f"{comparison} {_integer(bound)}"
        if selection.errors_only:
            yield "is_error"
        if selection.id_prefix:
            prefix = self.text(selection.id_prefix)
            yield f"(position({prefix} IN span_id) = 1 OR position({prefix} IN trace_id) = 1)"
        for columns, part in (
            (["name"], selection.name),
            (["service"], selection.service),
            (["model"], selection.model),
            (_TEXT_COLUMNS, selection.text),
        ):
            if part:
                yield f"({' OR '.join(self.contains(column, part) for column in columns)})"


def _integer(value: int) -> int:
    return max(-LARGEST_INTEGER, min(int(value), LARGEST_INTEGER))


def _ranked(order: Order, limit: int | None, offset: int = 0) -> str:
    return f"ORDER BY {_SPAN_ORDERS[order]}, trace_id, span_id, fingerprint {_page(limit, offset)}"


def _page(limit: int | None, offset: int = 0) -> str:
    most = 2**60
    limited = "" if limit is None else f"LIMIT {max(0, min(int(limit), most))}"
    return f"{limited} OFFSET {min(int(offset), most)}" if offset > 0 else limited
