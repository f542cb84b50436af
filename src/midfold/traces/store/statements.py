"""Builds the store's own SELECTs, over a table named `stored`, in SQL that every backend speaks."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, get_args

from midfold.traces.span import MAX_STEP, Outline, Span, valid_text
from midfold.traces.store.base import (
    EVERY_SPAN,
    GroupBy,
    Order,
    Selection,
    StoredTable,
    TraceFilter,
)
from midfold.traces.store.counting import counted, survey
from midfold.traces.store.rows import MAX_INTEGER, VISIBLE_COLUMNS

_TEXT_COLUMNS = ("name", "status_message", "input", "output", "attributes", "events", "resource")
MASKED_COLUMNS = (*_TEXT_COLUMNS, "service", "model", "session_id", "user_id")
# A start that only counts steps, as `has_clock` tells, adds nothing to the length of its trace.
END = (
    f"start_ns + coalesce(duration_ns, CASE WHEN start_ns <= {MAX_STEP} THEN -start_ns ELSE 0 END)"
)
_HAS_CLOCK = f"duration_ns IS NOT NULL OR start_ns NOT BETWEEN 0 AND {MAX_STEP}"
_TOKENS = "coalesce(input_tokens, 0) + coalesce(output_tokens, 0)"
_COUNTS = "count(DISTINCT trace_id), count(*)"
_ERRORS = "countIf(is_error)"
_LENGTH = f"CAST(max({END}) AS Int128) - min(start_ns)"

_SPAN_ORDERS: dict[Order, str] = {
    "earliest": "start_ns",
    "newest": "start_ns DESC",
    "slowest": "duration_ns DESC NULLS LAST",
    "most_tokens": f"{_TOKENS} DESC",
}
_TRACE_ORDERS: dict[Order, str] = {
    "earliest": "min(start_ns)",
    "newest": "min(start_ns) DESC",
    "slowest": f"{_LENGTH} DESC",
    "most_tokens": f"sum({_TOKENS}) DESC",
}


@dataclass(frozen=True)
class Statements(ABC):
    """A backend fills in the few expressions on which engines differ."""

    inlined: ClassVar[str] = ""  # what keeps a WITH clause from being computed whole

    scope: frozenset[str] | None = None
    since_ns: int | None = None  # no span that the statement needs starts before it
    is_masked: bool = False
    is_plain: bool = False  # counting would change nothing that the statement reads
    is_tangled: bool = True  # a span may repeat another's usage
    priced: tuple[str, ...] = ()  # the models whose calls get a list price

    @abstractmethod
    def text(self, value: str) -> str:
        """A string literal."""

    @abstractmethod
    def contains(self, column: str, part: str) -> str:
        """Whether `column` holds `part`, in any case."""

    @abstractmethod
    def replaced(self, expression: str, pattern: str, replacement: str) -> str:
        """`expression` with every match of a regular expression replaced."""

    @abstractmethod
    def masked(self, text: str) -> str:
        """`text` with its credentials masked."""

    @abstractmethod
    def attribute(self, attributes: str, key: str) -> str:
        """The value under `key` in a JSON object, as text, or NULL."""

    @abstractmethod
    def joined(self, column: str, order: str) -> str:
        """An aggregate: the texts that are not NULL, in this order, with commas between."""

    @abstractmethod
    def hashed(self, text: str) -> str:
        """A 64-bit integer, or NULL for NULL."""

    @abstractmethod
    def quantile(self, column: str, share: float) -> str:
        """An aggregate: the value that this share of the values lies below."""

    def one_of(self, column: str, values: Collection[str]) -> str:
        return f"{column} IN ({', '.join(map(self.text, values))})" if values else "false"

    def within(self, trace_ids: Collection[str]) -> Self:
        scope = frozenset(map(valid_text, trace_ids))
        return replace(self, scope=scope if self.scope is None else scope & self.scope)

    def with_masks(self, rows: str, columns: Sequence[str]) -> str:
        masked = ", ".join(f"{self._masked(column)} AS {column}" for column in columns)
        return f"SELECT * REPLACE ({masked}) FROM ({rows})" if self.is_masked else rows

    def where(self, selection: Selection = EVERY_SPAN) -> str:
        return " AND ".join(self._conditions(selection)) or "true"

    def counted(self, selection: Selection = EVERY_SPAN) -> str:
        """A table of the spans as they are read, which holds at least the selected ones."""
        chosen = self.where(Selection(selection.trace_ids))
        if self.is_plain:
            return f"(SELECT * FROM stored WHERE {chosen})"
        return f"({counted(self, chosen, self.priced, self.is_tangled)})"

    def models(self, selection: Selection) -> str:
        return survey(self.where(Selection(selection.trace_ids)))

    def relabelled(self, selection: Selection) -> str:
        """A row, if counting can change the kind or the model of a span."""
        return (
            f"SELECT 1 FROM stored WHERE {self.where(Selection(selection.trace_ids))} "
            "AND (input_tokens > 0 OR output_tokens > 0 OR cost > 0) "
            "AND (kind NOT IN ('llm', 'embedding') OR model IS NULL) LIMIT 1"
        )

    def visible(self) -> str:
        """The `spans` table of untrusted queries."""
        rows = f"SELECT {', '.join(VISIBLE_COLUMNS)} FROM {self.counted()}"
        return self.with_masks(rows, MASKED_COLUMNS)

    def spans(self, selection: Selection, table: str) -> str:
        """With their usage as it was recorded."""
        return f"SELECT {', '.join(Span._fields)} FROM {table} WHERE {self.where(selection)}"

    def find(self, selection: Selection, order: Order, limit: int | None, offset: int) -> str:
        return (
            f"SELECT {', '.join(Span._fields)} FROM {self.counted(selection)} "
            f"WHERE {self.where(selection)} {_ranked(order, limit, offset)}"
        )

    def find_keys(self, selection: Selection, order: Order, limit: int, offset: int) -> str:
        table = self.counted(selection) if order == "most_tokens" else self._table(selection)
        return (
            f"SELECT trace_id, fingerprint FROM {table} WHERE {self.where(selection)} "
            f"{_ranked(order, limit, offset)}"
        )

    def find_by_keys(self, keys: Sequence[tuple[Any, ...]], order: Order) -> str:
        table = self.counted(Selection({trace_id for trace_id, _ in keys}))
        return (
            f"SELECT {', '.join(Span._fields)} FROM {table} "
            f"WHERE {self.with_keys(keys)} {_ranked(order, len(keys))}"
        )

    def with_keys(self, keys: Sequence[tuple[Any, ...]]) -> str:
        """A condition for these pairs of trace id and fingerprint."""
        trace_ids, fingerprints = zip(*keys, strict=True)
        listed = ", ".join(map(str, fingerprints))
        return f"{self.one_of('trace_id', set(trace_ids))} AND fingerprint IN ({listed})"

    def outlines(self, selection: Selection) -> str:
        return (
            f"SELECT {', '.join(Outline._fields)} FROM {self.counted(selection)} "
            f"WHERE {self.where(selection)} ORDER BY trace_id, start_ns, span_id, fingerprint"
        )

    def totals(self, selection: Selection) -> str:
        return (
            f"SELECT {_COUNTS}, {_ERRORS}, min(start_ns), max({END}) "
            f"FROM {self._table(selection)} WHERE {self.where(selection)}"
        )

    def groups(self, by: GroupBy, selection: Selection, limit: int | None) -> str:
        if by not in get_args(GroupBy):
            raise ValueError(f"cannot group spans by {by!r}")
        table = self.counted(selection) if by in ("kind", "model") else self._table(selection)
        return (
            f"SELECT {by}, count(*), {_ERRORS}, "
            "coalesce(sum(duration_ns), 0), coalesce(max(duration_ns), 0) "
            f"FROM {table} WHERE {self.where(selection)} "
            f"GROUP BY {by} ORDER BY count(*) DESC, {by} NULLS LAST {page(limit)}"
        )

    def trace_page(self, selection: Selection, order: Order, limit: int | None) -> str:
        selected = self.where(selection)
        if selection != EVERY_SPAN:
            selected = (
                f"trace_id IN (SELECT trace_id FROM {self._table(selection)} WHERE {selected})"
            )
        table = self.counted(selection) if order == "most_tokens" else "stored"
        return (
            f"SELECT trace_id, min(start_ns) FROM {table} WHERE {selected} "
            f"GROUP BY trace_id ORDER BY {_TRACE_ORDERS[order]}, trace_id {page(limit)}"
        )

    def traces(self, trace_ids: Collection[str], order: Order) -> str:
        root_first = "(parent_id IS NOT NULL, start_ns, span_id, fingerprint)"
        return (
            f"SELECT trace_id, argMin(name, {root_first}), "
            f"argMin(coalesce(service, ''), {root_first}), "
            f"min(start_ns), max({END}), count(*), {_ERRORS}, sum({_TOKENS}), sum(cost) "
            f"FROM {self.counted(Selection(trace_ids))} "
            f"GROUP BY trace_id ORDER BY {_TRACE_ORDERS[order]}, trace_id"
        )

    def timeline(self, since_ns: int, until_ns: int, step_ns: int) -> str:
        having = self._having(TraceFilter(since_ns=since_ns, until_ns=until_ns))
        latencies = ", ".join(self.quantile("CAST(ns AS DOUBLE)", share) for share in (0.5, 0.95))
        return (
            f"SELECT CAST(floor((began - {integer(since_ns)}) / {step_ns}) AS BIGINT) AS step, "
            f"count(*), countIf(failed > 0), {latencies} "
            f"FROM (SELECT min(start_ns) AS began, {_LENGTH} AS ns, {_ERRORS} AS failed "
            f"FROM stored WHERE {self.where()} GROUP BY trace_id HAVING {having}) "
            "GROUP BY step ORDER BY step"
        )

    def sharing_ids(self, trace_ids: Collection[str]) -> str:
        """The records that may be states of one span. A call's two halves differ in kind."""
        key, chosen = "trace_id, span_id, coalesce(service, '')", self.one_of("trace_id", trace_ids)
        shared = (
            f"SELECT {key} FROM stored WHERE {chosen} GROUP BY {key} HAVING count(*) > 1 "
            "AND (min(kind) = max(kind) OR count(duration_ns) < count(*))"
        )
        return f"SELECT trace_id, fingerprint FROM stored WHERE {chosen} AND ({key}) IN ({shared})"

    def records(self, keys: Sequence[tuple[Any, ...]]) -> str:
        columns = ", ".join((*Span._fields, "source", "fingerprint"))
        return f"SELECT {columns} FROM recorded WHERE {self.with_keys(keys)}"

    def sources(self) -> str:
        return (
            f"SELECT source, {_COUNTS}, max(start_ns) FROM stored WHERE {self.where()} "
            "GROUP BY source ORDER BY source"
        )

    def keys(self, table: StoredTable, condition: str) -> str:
        return f"SELECT trace_id, fingerprint, span_id FROM {table} WHERE {condition}"

    def trace_ids(self, condition: str) -> str:
        return f"SELECT DISTINCT trace_id FROM stored WHERE {condition}"

    def prunable(self, before_ns: int | None, sources: Collection[str] | None) -> str:
        conditions = [self.where()]
        if before_ns is not None:
            conditions.append(
                "trace_id IN (SELECT trace_id FROM stored GROUP BY trace_id "
                f"HAVING max(start_ns) < {integer(before_ns)} AND countIf({_HAS_CLOCK}) > 0)"
            )
        if sources is not None:
            conditions.append(self.one_of("source", sources))
        return " AND ".join(conditions)

    def _table(self, selection: Selection) -> str:
        """Counting can change a span's kind and model, and is spared where neither is asked for."""
        return self.counted(selection) if selection.kind or selection.model else "stored"

    def _masked(self, expression: str) -> str:
        return self.masked(expression) if self.is_masked else expression

    def _having(self, wanted: TraceFilter) -> str:
        bounds = (
            (f"{_LENGTH} >=", wanted.min_duration_ns),
            ("min(start_ns) >=", wanted.since_ns),
            ("min(start_ns) <", wanted.until_ns),
        )
        tests = [f"{test} {integer(bound)}" for test, bound in bounds if bound is not None]
        if wanted.errors_only:
            tests.append(f"{_ERRORS} > 0")
        if wanted.service:
            tests.append(f"countIf({self._masked('service')} = {self.text(wanted.service)}) > 0")
        return " AND ".join(tests)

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
            ("start_ns >=", self.since_ns),
            ("start_ns >=", selection.since_ns),
            ("start_ns <", selection.until_ns),
        ):
            if bound is not None:
                yield f"{comparison} {integer(bound)}"
        if selection.errors_only:
            yield "is_error"
        if selection.session_id is not None:
            named = f"{self._masked('session_id')} = {self.text(selection.session_id)}"
            yield f"trace_id IN (SELECT trace_id FROM stored WHERE {named})"
        if selection.attribute:
            key, value = selection.attribute
            found = self.attribute(self._masked("attributes"), key)
            yield f"{found} = {self.text(value)}" if value else f"{found} IS NOT NULL"
        if having := self._having(selection.in_traces):
            yield f"trace_id IN (SELECT trace_id FROM stored GROUP BY trace_id HAVING {having})"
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
                tests = (self._shows(name, each) for name in columns for each in _spellings(part))
                yield f"({' OR '.join(tests)})"

    def _shows(self, column: str, part: str) -> str:
        """A search must not tell what a mask hides. The plain test first spares most rows."""
        texts = dict.fromkeys((column, self._masked(column)))
        return " AND ".join(self.contains(text, part) for text in texts)


def _spellings(text: str) -> list[str]:
    """As it is, in JSON, and in JSON that a JSON string holds, as a tool's arguments are."""
    once = [json.dumps(text, ensure_ascii=is_ascii)[1:-1] for is_ascii in (False, True)]
    twice = [json.dumps(each, ensure_ascii=False)[1:-1] for each in once]
    return list(dict.fromkeys([text, *once, *twice]))


def integer(value: int) -> int:
    return max(-MAX_INTEGER, min(int(value), MAX_INTEGER))


def _ranked(order: Order, limit: int | None, offset: int = 0) -> str:
    return f"ORDER BY {_SPAN_ORDERS[order]}, trace_id, span_id, fingerprint {page(limit, offset)}"


def page(limit: int | None, offset: int = 0) -> str:
    most = 2**60
    limited = "" if limit is None else f"LIMIT {max(0, min(int(limit), most))}"
    return f"{limited} OFFSET {min(int(offset), most)}" if offset > 0 else limited
