"""What our own tables and the Collector's have in common: the reads."""

from collections.abc import Iterator
from typing import Any

from midfold.traces.store.base import Annotation, Table
from midfold.traces.store.clickhouse import guard
from midfold.traces.store.clickhouse.server import ClickHouseStatements, Server, literal
from midfold.traces.store.sql_store import SqlStore


class ClickHouseStore(SqlStore):
    dialect = guard.DIALECT

    def __init__(self, server: Server, spans: str, annotations: str) -> None:
        """`spans` is a SELECT of the stored columns, and `annotations` one of that table's."""
        self._server = server
        self._sql = ClickHouseStatements()
        self._all_spans = spans
        self._all_annotations = annotations

    def annotations(self, name: str | None = None) -> list[Annotation]:
        named = "" if name is None else f"AND name = {literal(name)}"
        ordered = f"{self._annotations()} {named} ORDER BY name, trace_id, span_id NULLS FIRST"
        return list(map(Annotation._make, self._server.stream(ordered)))

    def query(self, sql: str, *, max_rows: int | None = None) -> Table:
        spans = self._over_stored(self._sql.visible())
        return guard.run_untrusted(self._server, sql, spans, self._annotations(), max_rows)

    def close(self) -> None:
        self._server.close()

    def _rows(self, statement: str) -> Iterator[tuple[Any, ...]]:
        return self._server.stream(self._over_stored(statement))

    def _over_stored(self, statement: str) -> str:
        return f"WITH stored AS ({self._sql.stored(self._all_spans)}) {statement}"

    def _annotations(self) -> str:
        return f"SELECT * FROM ({self._all_annotations}) WHERE {self._sql.where()}"
