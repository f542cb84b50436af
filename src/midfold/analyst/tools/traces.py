"""The tools that read traces: a skeleton first, then detail by id."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from midfold.analyst.tools import schema
from midfold.analyst.tools.table import table_text
from midfold.analyst.tools.tool import Tool
from midfold.errors import MidfoldError
from midfold.traces import describe
from midfold.traces.analysis import Survey
from midfold.traces.analysis.changes.choice import Choice, choose, matching
from midfold.traces.analysis.lookup import holder_of, resolve
from midfold.traces.analysis.overview import MAX_SURVEYED_SPANS, Overview
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore

MAX_SQL_ROWS = 1_000
TOO_LITTLE_SHOWN = 4  # A list is of little use once it has this many times the rows shown.

_FIND = "Count and list spans. `text` searches all their content."
_FILTERS = " `kind`: llm, tool, agent… `attribute`: key or key=value."
_WHERE = " `where`, a SQL condition on spans, keeps the traces in which a span meets it."
_BASELINE = " `baseline`, another, picks the traces to compare with: by default, the rest."
_IN_BASELINE = " `in_baseline` reads the baseline's traces instead."
_ANALYSE = (
    "`what`: problems (error causes, tool errors, retries, loops), critical_path, costs, window "
    "(what fills an agent's context, and where its cache broke), comparison (of two traces, or of "
    "slow and fast ones), suspects (what changed, and in which service) or service_map."
)
_SCOPES = ("where", "baseline", "in_baseline")
_NOT_BRIEF = ("kind", "trace_id", "min_duration_ms", "attribute", *_SCOPES)

SpanOrder = Literal["slowest", "earliest", "newest", "most_tokens"]


def trace_tools(
    store: SpanStore,
    max_tokens: int,
    too_many: str = "",
    known: Overview | None = None,
    is_brief: bool = False,
) -> list[Tool]:
    """`too_many` is advice that ends a list of which little could be shown.

    `known` is what has been worked out about the store already, and holds its baseline if any.
    `is_brief` is for a small model or a small window, which a full description would crowd.
    """
    baseline = known.survey.baseline if known else None
    tools = _TraceTools(store, max_tokens, too_many, known, baseline)
    omitted = _NOT_BRIEF if is_brief else () if baseline else ("in_baseline",)
    sides = _IN_BASELINE if baseline else ""

    def tool(run: Callable[..., str], summary: str, details: str = "") -> Tool:
        return Tool(run.__name__, summary if is_brief else summary + details, run, omitted)

    return [
        tool(tools.overview, "Totals, errors and slowest spans.", _WHERE + _BASELINE),
        tool(tools.find_spans, _FIND, _FILTERS + _WHERE + sides),
        tool(tools.trace, "The tree of a trace, or under a span."),
        tool(
            tools.transcript,
            "An agent's run or session, one line a step. With no id, lists the runs.",
            _WHERE,
        ),
        tool(tools.span, "One span's attributes, events, input and output."),
        tool(tools.sql, f"{schema.BRIEF if is_brief else schema.FULL} {store.dialect}", sides),
        Tool("analyse", _ANALYSE + _WHERE + _BASELINE, tools.analyse),
    ]


@dataclass(frozen=True)
class _TraceTools:
    store: SpanStore
    max_tokens: int
    too_many: str
    known: Overview | None
    baseline: SpanStore | None

    def overview(self, where: str = "", baseline: str = "") -> str:
        known = None if where or baseline else self.known
        traces = known or Overview(*self._groups(where, baseline))
        return describe.overview(traces, max_tokens=self.max_tokens)

    def find_spans(
        self,
        name: str = "",
        service: str = "",
        text: str = "",
        errors: bool = False,
        kind: str = "",
        trace_id: str = "",
        min_duration_ms: int = 0,
        attribute: str = "",
        where: str = "",
        in_baseline: bool = False,
        order: SpanOrder = "slowest",
        offset: int = 0,
    ) -> str:
        store = self._side(in_baseline)
        store = store.within(matching(store, where)) if where else store
        key, _, value = attribute.partition("=")
        selection = Selection(
            trace_ids=[resolve(store, trace_id).trace_id] if trace_id else None,
            name=name or None,
            service=service or None,
            text=text or None,
            kind=kind.strip() or None,
            errors_only=errors,
            min_duration_ns=min_duration_ms * 10**6 or None,
            attribute=(key.strip(), value.strip().strip("\"'")) if key.strip() else None,
        )
        return describe.span_list(
            store, selection, order, offset, max_tokens=self.max_tokens, advice=self._advice
        )

    def trace(self, id: str, offset: int = 0) -> str:
        return describe.skeleton(*self._place(id), offset, max_tokens=self.max_tokens)

    def transcript(self, id: str = "", where: str = "", offset: int = 0) -> str:
        store = self._holder(id) if id else self._groups(where)[0]
        return describe.transcript(store, id, offset, max_tokens=self.max_tokens)

    def span(self, id: str, offset: int = 0) -> str:
        return describe.span(*self._place(id), offset, max_tokens=self.max_tokens)

    def sql(self, query: str, in_baseline: bool = False) -> str:
        table = self._side(in_baseline).query(query, max_rows=MAX_SQL_ROWS)
        text, shown = table_text(table, self.max_tokens)
        return text + self._advice(len(table.rows), shown)

    def analyse(
        self,
        what: Literal[
            "problems", "critical_path", "costs", "window", "comparison", "suspects", "service_map"
        ],
        id: str = "",
        other_id: str = "",
        where: str = "",
        baseline: str = "",
        offset: int = 0,
    ) -> str:
        size = self.max_tokens
        store, others = self._groups(where, baseline)
        if what == "window":
            return describe.window(self._holder(id) if id else store, id, offset, max_tokens=size)
        holder, first = self._place(id) if id else (store, None)
        if what == "critical_path":
            return describe.critical_path(holder, first, offset, max_tokens=size)
        if what == "comparison":
            return describe.comparison(
                store, first, other_id or None, offset, max_tokens=size, baseline=others
            )
        if first:
            store = holder.within([resolve(holder, first).trace_id])
        known = self.known
        is_known = known and store is self.store and known.totals.spans <= MAX_SURVEYED_SPANS
        survey = known.survey if known and is_known else Survey(store, baseline=others)
        analyses = {
            "problems": describe.findings,
            "costs": describe.costs,
            "suspects": describe.changes,
            "service_map": describe.services,
        }
        return analyses[what](survey, offset, max_tokens=size)

    def _groups(self, where: str, baseline: str = "") -> tuple[SpanStore, SpanStore | None]:
        choice = Choice(where=where, baseline_where=baseline)
        store, others = choose(self.store, choice).stores(self.store)
        return store, others if baseline else self.baseline or others

    def _side(self, in_baseline: bool) -> SpanStore:
        return self.baseline if in_baseline and self.baseline else self.store

    def _holder(self, id: str) -> SpanStore:
        return holder_of(id, self.store, self.baseline)

    def _advice(self, total: int, shown: int) -> str:
        return self.too_many if total > TOO_LITTLE_SHOWN * max(1, shown) else ""

    def _place(self, id_or_name: str) -> tuple[SpanStore, str]:
        """A small model may give a span's name for its id. That means the slowest such span."""
        try:
            resolve(store := self._holder(id_or_name), id_or_name)
        except MidfoldError:
            name = id_or_name.strip().strip('"').lower()
            for span in self.store.find(Selection(name=name), order="slowest", limit=50):
                if span.name.lower() == name:
                    return self.store, f"{span.trace_id}/{span.span_id}"
            raise
        return store, id_or_name
