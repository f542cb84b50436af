"""What our own tables and the Collector's have in common: the reads."""

from collections.abc import Iterator
from typing import Any

from midfold.traces.store import log_statements
from midfold.traces.store.base import Annotation, Table
from midfold.traces.store.clickhouse import untrusted_sql
from midfold.traces.store.clickhouse.server import ClickHouseServer, ClickHouseStatements, literal
from midfold.traces.store.span_store import SpanStore


class ClickHouseStore(SpanStore):
    dialect = untrusted_sql.DIALECT

    def __init__(self, server: ClickHouseServer, spans: str, logs: str, annotations: str) -> None:
        """Each is a SELECT of that table's stored columns."""
        self._server = server
        self._sql = ClickHouseStatements()
        self._all_spans = spans
        self._all_logs = logs
        self._all_annotations = annotations

    def annotations(self, name: str | None = None) -> list[Annotation]:
        named = "" if name is None else f"WHERE name = {literal(name)}"
        order = "ORDER BY name, trace_id, span_id NULLS FIRST"
        ordered = f"SELECT * FROM ({self._annotations()}) {named} {order}"
        return list(map(Annotation._make, self._server.stream(ordered)))

    def query(self, sql: str, *, max_rows: int | None = None) -> Table:
        visible = log_statements.visible(self._for_query(sql))
        prefix = self._over_stored("")
        tables = {name: prefix + rows for name, rows in visible.items()}
        tables["annotations"] = self._annotations()
        return untrusted_sql.run(self._server, sql, tables, max_rows)

    def close(self) -> None:
        self._server.close()

    def _rows(self, statement: str) -> Iterator[tuple[Any, ...]]:
        return self._server.stream(self._over_stored(statement))

    def _over_stored(self, statement: str) -> str:
        spans, logs, messages = self._all_spans, self._all_logs, self._messages()
        return f"{log_statements.with_tables(self._sql, spans, logs, messages)} {statement}"

    def _messages(self) -> str | None:
        """A SELECT of the logs, if any holds a model call's message."""
        return None

    def _annotations(self) -> str:
        rows = f"SELECT * FROM ({self._all_annotations}) WHERE {self._sql.where()}"
        return self._sql.with_masks(rows, ("value", "instruction"))
