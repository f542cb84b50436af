"""Midfold's own tables.

A write leaves out the spans that are there already. Two writers may still race to add one span,
so the table merges equal rows and every read asks for its final state.
"""

import threading
from collections.abc import Iterable

from midfold.store.database import StoreError
from midfold.traces.store.base import Annotation
from midfold.traces.store.clickhouse.reading import ClickHouseStore
from midfold.traces.store.clickhouse.server import Server, identifier, literal
from midfold.traces.store.rows import STORED_COLUMNS, Row, valid_annotation

FORMAT = 1
SPANS, ANNOTATIONS = "midfold_spans", "midfold_annotations"

SPAN_TYPES = dict.fromkeys(STORED_COLUMNS, "String") | {
    **dict.fromkeys(("name", "kind", "source"), "LowCardinality(String)"),
    **dict.fromkeys(("service", "model"), "LowCardinality(Nullable(String))"),
    **dict.fromkeys(("parent_id", "status_message", "input", "output"), "Nullable(String)"),
    **dict.fromkeys(("start_ns", "fingerprint"), "Int64"),
    **dict.fromkeys(("duration_ns", "input_tokens", "output_tokens"), "Nullable(Int64)"),
    "input_hash": "Nullable(Int64)",
    "is_error": "Bool",
}
ANNOTATION_TYPES = dict.fromkeys(Annotation._fields, "String") | {
    "span_id": "Nullable(String)",
    "number": "Nullable(Float64)",
}


class OwnStore(ClickHouseStore):
    def __init__(self, server: Server) -> None:
        _ensure_table(server, SPANS, SPAN_TYPES, key="trace_id, fingerprint")
        _ensure_table(server, ANNOTATIONS, ANNOTATION_TYPES, key="name, trace_id, span_id")
        super().__init__(
            server,
            f"SELECT * FROM {server.table(SPANS)} FINAL",
            f"SELECT * FROM {server.table(ANNOTATIONS)} FINAL",
        )
        self._inserting = threading.Lock()

    def annotate(self, annotations: Iterable[Annotation]) -> None:
        if rows := list(map(valid_annotation, annotations)):
            self._server.insert(ANNOTATIONS, ANNOTATION_TYPES, rows)

    def _insert(self, batch: list[Row]) -> list[Row]:
        rows = {(row.span.trace_id, row.fingerprint): row for row in batch}
        with self._inserting:
            for key in self._server.rows(
                f"SELECT trace_id, fingerprint FROM {self._server.table(SPANS)} "
                f"WHERE {self._sql.with_keys(list(rows))}"
            ):
                rows.pop(key, None)
            if rows:
                self._server.insert(SPANS, SPAN_TYPES, [row.stored() for row in rows.values()])
        return list(rows.values())

    def _delete(self, condition: str) -> None:
        spans, annotations = self._server.table(SPANS), self._server.table(ANNOTATIONS)
        doomed = self._over_stored(f"SELECT trace_id, fingerprint FROM stored WHERE {condition}")
        wait = "SETTINGS mutations_sync = 2, allow_nondeterministic_mutations = 1"
        self._server.command(
            f"ALTER TABLE {spans} DELETE WHERE (trace_id, fingerprint) IN ({doomed}) {wait}"
        )
        self._server.command(
            f"ALTER TABLE {annotations} "
            f"DELETE WHERE trace_id NOT IN (SELECT trace_id FROM {spans}) {wait}"
        )


def _ensure_table(server: Server, name: str, types: dict[str, str], key: str) -> None:
    """A table's comment carries its format. One that exists needs no right to create."""
    comment = f"Midfold format {FORMAT}"
    found = server.rows(
        "SELECT comment FROM system.tables "
        f"WHERE database = {literal(server.database)} AND name = {literal(name)}"
    )
    if found and found != [(comment,)]:
        raise StoreError(
            f"The table {name} at {server.address.name} is marked {found[0][0]!r}, and this "
            f"Midfold reads {comment!r}. Upgrade Midfold, or name another database."
        )
    if found:
        return
    if server.rows(f"EXISTS DATABASE {identifier(server.database)}") == [(0,)]:
        server.command(f"CREATE DATABASE IF NOT EXISTS {identifier(server.database)}")
    columns = ", ".join(f"{column} {kind} CODEC(ZSTD(1))" for column, kind in types.items())
    server.command(
        f"CREATE TABLE IF NOT EXISTS {server.table(name)} ({columns}) "
        f"ENGINE = ReplacingMergeTree ORDER BY ({key}) "
        "SETTINGS allow_nullable_key = 1, fsync_after_insert = 1, fsync_part_directory = 1 "
        f"COMMENT {literal(comment)}"
    )
