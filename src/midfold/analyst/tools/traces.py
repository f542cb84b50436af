"""The tools that read traces: a skeleton first, then detail by id."""

from dataclasses import dataclass
from typing import Literal

from midfold.analyst.tools import schema
from midfold.analyst.tools.table import table_text
from midfold.analyst.tools.tool import Tool
from midfold.errors import MidfoldError
from midfold.traces import describe
from midfold.traces.analysis.changes.choice import Choice, choose
from midfold.traces.analysis.lookup import resolve
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore

MAX_SQL_ROWS = 1_000
TOO_LITTLE_SHOWN = 4  # A list is of little use once it has this many times the rows shown.

_FIND = "Count and list spans. `text` searches all their content."
_FILTERS = "`kind`: llm, tool, agent… `attribute`: key or key=value."

SpanOrder = Literal["slowest", "earliest", "newest", "most_tokens"]


def trace_tools(
    store: SpanStore,
    max_tokens: int,
    too_many: str = "",
    baseline: SpanStore | None = None,
    is_brief: bool = False,
) -> list[Tool]:
    """`too_many` is advice that ends a list of which little could be shown.

    `is_brief` is for a small model or a small window, which a full description would crowd.
    """
    tools = _TraceTools(store, max_tokens, too_many, baseline)
    return [
        Tool("overview", "Totals, errors and slowest spans.", tools.overview),
        Tool("find_spans", _FIND, tools.find_spans_briefly)
        if is_brief
        else Tool("find_spans", f"{_FIND} {_FILTERS}", tools.find_spans),
        Tool("trace", "The tree of a trace, or under a span.", tools.trace),
        Tool(
            "transcript",
            "An agent's run or session, one line a step. With no id, lists the runs.",
            tools.transcript,
        ),
        Tool("span", "One span's attributes, events, input and output.", tools.span),
        Tool("sql", f"{schema.BRIEF if is_brief else schema.FULL} {store.dialect}", tools.sql),
        Tool(
            "analyse",
            "`what`: problems (error causes, tool errors, retries, loops), critical_path, "
            "costs, window (what fills an agent's context, and where its cache broke), "
            "comparison (of two traces, or of slow and fast ones), suspects (what changed, and "
            "in which service) or service_map. `where` and `baseline`: SQL conditions on spans "
            "that choose the traces, and those to compare with.",
            tools.analyse,
        ),
    ]


@dataclass(frozen=True)
class _TraceTools:
    store: SpanStore
    max_tokens: int
    too_many: str
    baseline: SpanStore | None

    def overview(self) -> str:
        return describe.overview(self.store, max_tokens=self.max_tokens)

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
        order: SpanOrder = "slowest",
        offset: int = 0,
    ) -> str:
        key, _, value = attribute.partition("=")
        selection = Selection(
            trace_ids=[resolve(self.store, trace_id).trace_id] if trace_id else None,
            name=name or None,
            service=service or None,
            text=text or None,
            kind=kind.strip() or None,
            errors_only=errors,
            min_duration_ns=min_duration_ms * 10**6 or None,
            attribute=(key.strip(), value.strip().strip("\"'")) if key.strip() else None,
        )
        return describe.span_list(
            self.store, selection, order, offset, max_tokens=self.max_tokens, advice=self._advice
        )

    def find_spans_briefly(
        self,
        name: str = "",
        service: str = "",
        text: str = "",
        errors: bool = False,
        order: SpanOrder = "slowest",
        offset: int = 0,
    ) -> str:
        return self.find_spans(name, service, text, errors, order=order, offset=offset)

    def trace(self, id: str, offset: int = 0) -> str:
        return describe.skeleton(self.store, self._id(id), offset, max_tokens=self.max_tokens)

    def transcript(self, id: str = "", offset: int = 0) -> str:
        return describe.transcript(self.store, id, offset, max_tokens=self.max_tokens)

    def span(self, id: str, offset: int = 0) -> str:
        return describe.span(self.store, self._id(id), offset, max_tokens=self.max_tokens)

    def sql(self, query: str) -> str:
        table = self.store.query(query, max_rows=MAX_SQL_ROWS)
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
        if what == "window":
            return describe.window(self.store, id, offset, max_tokens=self.max_tokens)
        first, other = self._id(id) if id else None, other_id or None
        choice = Choice(where=where, baseline_where=baseline)
        store, others = choose(self.store, choice).stores(self.store)
        others = others if baseline else self.baseline or others
        if what == "critical_path":
            return describe.critical_path(store, first, offset, max_tokens=self.max_tokens)
        if what == "comparison":
            return describe.comparison(store, first, other, offset, max_tokens=self.max_tokens)
        store = store.within([resolve(store, first).trace_id]) if first else store
        if what in ("suspects", "service_map"):
            compare = describe.changes if what == "suspects" else describe.services
            return compare(store, others, offset, max_tokens=self.max_tokens)
        analysis = describe.costs if what == "costs" else describe.findings
        return analysis(store, offset=offset, max_tokens=self.max_tokens)

    def _advice(self, total: int, shown: int) -> str:
        return self.too_many if total > TOO_LITTLE_SHOWN * max(1, shown) else ""

    def _id(self, id_or_name: str) -> str:
        """A small model may give a span's name for its id. That means the slowest such span."""
        try:
            resolve(self.store, id_or_name)
        except MidfoldError:
            name = id_or_name.strip().strip('"').lower()
            for span in self.store.find(Selection(name=name), order="slowest", limit=50):
                if span.name.lower() == name:
                    return f"{span.trace_id}/{span.span_id}"
            raise
        return id_or_name
