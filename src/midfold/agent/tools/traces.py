"""The tools that read traces: a skeleton first, then detail by id."""

from dataclasses import dataclass
from typing import Any

from midfold.agent.tools.table import table_text
from midfold.agent.tools.tool import Tool, parameters
from midfold.errors import MidfoldError
from midfold.traces import describe
from midfold.traces.analysis.lookup import resolve
from midfold.traces.store.base import Order, Selection, SpanStore

MAX_SQL_ROWS = 1_000
_COLUMNS = (
    "trace_id, span_id, parent_id, name, service, kind, start_ns, duration_ns, is_error, "
    "status_message, model, input_tokens, output_tokens, input, output, attributes, events"
)
_TEXT: dict[str, Any] = {"type": "string"}
_OFFSET = {"type": "integer"}
_ANALYSIS = {"type": "string", "enum": ["problems", "critical_path", "costs", "comparison"]}
_ORDER = {"type": "string", "enum": ["slowest", "earliest", "newest", "most_tokens"]}


def trace_tools(store: SpanStore, max_tokens: int) -> list[Tool]:
    reader = _Reader(store, max_tokens)
    return [
        Tool("overview", "Totals, errors and slowest spans.", parameters(), reader.overview),
        Tool(
            "find_spans",
            "Count and list spans. `text` searches all their content. "
            "`order`: slowest, earliest, newest or most_tokens.",
            parameters(
                name=_TEXT,
                service=_TEXT,
                text=_TEXT,
                errors={"type": "boolean"},
                order=_ORDER,
                offset=_OFFSET,
            ),
            reader.find_spans,
        ),
        Tool(
            "trace",
            "The tree of a trace, or under a span.",
            parameters("id", id=_TEXT, offset=_OFFSET),
            reader.trace,
        ),
        Tool(
            "span",
            "One span's attributes, events, input and output.",
            parameters("id", id=_TEXT, offset=_OFFSET),
            reader.span,
        ),
        Tool(
            "sql",
            f"One SELECT over spans({_COLUMNS}). {store.dialect}",
            parameters("query", query=_TEXT),
            reader.sql,
        ),
        Tool(
            "analyse",
            "`what`: problems (error causes, retries, loops), critical_path, costs, "
            "or comparison (of two traces, or of slow and fast ones).",
            parameters("what", what=_ANALYSIS, id=_TEXT, other_id=_TEXT, offset=_OFFSET),
            reader.analyse,
        ),
    ]


@dataclass(frozen=True)
class _Reader:
    store: SpanStore
    max_tokens: int

    def overview(self) -> str:
        return describe.overview(self.store, max_tokens=self.max_tokens)

    def find_spans(
        self, errors: bool = False, order: Order = "slowest", offset: int = 0, **parts: Any
    ) -> str:
        selection = Selection(errors_only=errors, **parts)
        return describe.span_list(
            self.store, selection, order=order, offset=offset, max_tokens=self.max_tokens
        )

    def trace(self, id: str, offset: int = 0) -> str:
        return describe.skeleton(self.store, self._id(id), offset, max_tokens=self.max_tokens)

    def span(self, id: str, offset: int = 0) -> str:
        return describe.span(self.store, self._id(id), offset, max_tokens=self.max_tokens)

    def sql(self, query: str) -> str:
        return table_text(self.store.query(query, max_rows=MAX_SQL_ROWS), self.max_tokens)

    def analyse(
        self, what: str, id: str | None = None, other_id: str | None = None, offset: int = 0
    ) -> str:
        id = id and self._id(id)
        if what == "critical_path":
            return describe.critical_path(self.store, id, offset, max_tokens=self.max_tokens)
        if what == "comparison":
            return describe.comparison(self.store, id, other_id, offset, max_tokens=self.max_tokens)
        store = self.store.within([resolve(self.store, id).trace_id]) if id else self.store
        analysis = describe.costs if what == "costs" else describe.findings
        return analysis(store, offset=offset, max_tokens=self.max_tokens)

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
