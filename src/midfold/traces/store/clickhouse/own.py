"""Midfold's own tables.

A write leaves out the spans that are there already. Two writers may still race to add one span,
so the table merges equal rows and every read asks for its final state.
"""

import threading
from collections.abc import Iterable, Sequence
from itertools import islice

from midfold.sequences import batched
from midfold.store.database import StoreError
from midfold.traces.store.base import Annotation, Repeat, StoredTable
from midfold.traces.store.batches import AnyRow
from midfold.traces.store.clickhouse.reading import ClickHouseStore
from midfold.traces.store.clickhouse.server import (
    ClickHouseServer,
    ServerError,
    identifier,
    literal,
)
from midfold.traces.store.log_rows import STORED_LOG_COLUMNS, LogRow
from midfold.traces.store.rows import (
    FIRST_RELEASE_COLUMNS,
    STORED_COLUMNS,
    Row,
    upgraded,
    valid_annotation,
)

# A table's comment is its format. Format 1 had fewer columns, and recorded no repeats.
FIRST, UPGRADED, CURRENT = FORMATS = tuple(f"Midfold format {n}" for n in ("1", "2, from 1", "2"))
UPGRADE_SPANS = 5_000  # at a time
SPANS, ANNOTATIONS, REPEATS = "midfold_spans", "midfold_annotations", "midfold_repeats"
LOGS = "midfold_logs"
_NAMES: dict[StoredTable, str] = {"stored": SPANS, "stored_logs": LOGS}
_KEY = "trace_id, fingerprint"
MAX_KEYS = 3_000  # A server parses a mutation again, within its default 256 KiB for a query.
_WAIT = "SETTINGS mutations_sync = 2, allow_nondeterministic_mutations = 1"

SPAN_TYPES = dict.fromkeys(STORED_COLUMNS, "String") | {
    **dict.fromkeys(("name", "kind", "source"), "LowCardinality(String)"),
    **dict.fromkeys(("service", "model"), "LowCardinality(Nullable(String))"),
    **dict.fromkeys(("parent_id", "status_message", "input", "output"), "Nullable(String)"),
    **dict.fromkeys(("start_ns", "fingerprint"), "Int64"),
    **dict.fromkeys(("duration_ns", "input_tokens", "output_tokens"), "Nullable(Int64)"),
    **dict.fromkeys(("cached_tokens", "cache_write_tokens"), "Nullable(Int64)"),
    **dict.fromkeys(("cache_write_1h_tokens", "input_hash"), "Nullable(Int64)"),
    **dict.fromkeys(("session_id", "user_id", "response_id"), "Nullable(String)"),
    "cost": "Nullable(Float64)",
    "is_error": "Bool",
}
LOG_TYPES = dict.fromkeys(STORED_LOG_COLUMNS, "String") | {
    **dict.fromkeys(("time_ns", "position", "fingerprint"), "Int64"),
    **dict.fromkeys(("span_id", "input", "output"), "Nullable(String)"),
    **dict.fromkeys(("service", "severity"), "LowCardinality(Nullable(String))"),
    "source": "LowCardinality(String)",
}
_VERSION = {"version": "UInt8"}  # 0 in a row of format 1 that awaits its upgrade
_WRITTEN = {SPANS: SPAN_TYPES | _VERSION, LOGS: LOG_TYPES | _VERSION}
ANNOTATION_TYPES = dict.fromkeys(Annotation._fields, "String") | {
    "span_id": "Nullable(String)",
    "number": "Nullable(Float64)",
}
REPEAT_TYPES = {column: SPAN_TYPES[column] for column in Repeat._fields}


class OwnStore(ClickHouseStore):
    def __init__(self, server: ClickHouseServer) -> None:
        _ensure_table(server, SPANS, _WRITTEN[SPANS], key=_KEY)
        if _format_of(server, SPANS) == FIRST:
            _upgrade(server)
        _ensure_table(server, LOGS, _WRITTEN[LOGS], key=_KEY)
        _ensure_table(server, ANNOTATIONS, ANNOTATION_TYPES, key="name, trace_id, span_id")
        super().__init__(
            server,
            f"SELECT * FROM {server.table(SPANS)} FINAL",
            f"SELECT * FROM {server.table(LOGS)} FINAL",
            f"SELECT * FROM {server.table(ANNOTATIONS)} FINAL",
        )
        self._inserting = threading.Lock()

    def annotate(self, annotations: Iterable[Annotation]) -> None:
        if rows := list(map(valid_annotation, annotations)):
            self._server.insert(ANNOTATIONS, ANNOTATION_TYPES, rows)

    def repeats(self) -> list[Repeat]:
        if not _format_of(self._server, REPEATS):
            return []
        listing = f"SELECT * FROM {self._server.table(REPEATS)} FINAL"
        return list(map(Repeat._make, self._server.stream(listing)))

    def add_repeats(self, repeats: Sequence[Repeat]) -> None:
        if repeats:  # The table comes with the first, so that a read-only user can do without.
            _ensure_table(self._server, REPEATS, REPEAT_TYPES, key=", ".join(REPEAT_TYPES))
            self._server.insert(REPEATS, REPEAT_TYPES, repeats)

    def knows_all_repeats(self) -> bool:
        return _format_of(self._server, SPANS) == CURRENT

    def _messages(self) -> str | None:
        held = f"FROM {self._server.table(LOGS)} WHERE input IS NOT NULL OR output IS NOT NULL"
        return self._all_logs if self._server.rows(f"SELECT 1 {held} LIMIT 1") else None

    def _insert(self, table: StoredTable, batch: list[AnyRow]) -> list[AnyRow]:
        rows = {row.key: row for row in batch}
        repeats = []
        with self._inserting:
            for trace_id, fingerprint, source in self._server.rows(
                f"SELECT trace_id, fingerprint, source FROM {self._table(table)} FINAL "
                f"WHERE {self._sql.with_keys(list(rows))}"
            ):
                row = rows.pop((trace_id, fingerprint), None)
                if row and row.source != source:
                    repeats.append(Repeat(trace_id, fingerprint, row.source))
            self.add_repeats(repeats)
            if rows:
                _write(self._server, _NAMES[table], rows.values())
        return list(rows.values())

    def _reassign(self, table: StoredTable, condition: str, source: str) -> None:
        """Of two rows with one key, the table keeps the later."""
        rows, renamed = self._table(table), f"* REPLACE ({literal(source)} AS source)"
        self._server.command(
            f"INSERT INTO {rows} SELECT {renamed} FROM {rows} FINAL WHERE {condition}"
        )

    def _delete(self, table: StoredTable, condition: str) -> None:
        spans, logs, key = self._server.table(SPANS), self._server.table(LOGS), _KEY
        chosen = self._over_stored(f"SELECT {key} FROM {table} WHERE {condition}")
        self._delete_from(_NAMES[table], f"({key}) IN ({chosen})")
        self._delete_from(ANNOTATIONS, f"trace_id NOT IN (SELECT trace_id FROM {spans})")
        if _format_of(self._server, REPEATS):
            stored = f"SELECT {key} FROM {spans} UNION ALL SELECT {key} FROM {logs}"
            self._delete_from(REPEATS, f"({key}) NOT IN ({stored})")

    def _table(self, table: StoredTable) -> str:
        return self._server.table(_NAMES[table])

    def _drop_repeats(self, repeats: Sequence[Repeat]) -> None:
        for source in {repeat.source for repeat in repeats}:
            keys = [repeat[:2] for repeat in repeats if repeat.source == source]
            for part in batched(keys, MAX_KEYS):
                chosen = self._sql.with_keys(part)
                self._delete_from(REPEATS, f"source = {literal(source)} AND {chosen}")

    def _delete_from(self, table: str, condition: str) -> None:
        table = self._server.table(table)
        self._server.command(f"ALTER TABLE {table} DELETE WHERE {condition} {_WAIT}")


def _upgrade(server: ClickHouseServer) -> None:
    """Write each old row anew, then delete the old. It can be cut short, or run twice at once."""
    table = server.table(SPANS)
    added = (
        f"ADD COLUMN IF NOT EXISTS {name} {kind} CODEC(ZSTD(1))"
        for name, kind in _WRITTEN[SPANS].items()
    )
    try:
        server.command(f"ALTER TABLE {table} {', '.join(added)}")
    except ServerError as error:
        raise StoreError(
            f"{SPANS} is from Midfold 0.1.0. Open it once as a user who may alter it. {error}"
        ) from None
    old = server.stream(
        f"SELECT {', '.join(FIRST_RELEASE_COLUMNS)} FROM {table} FINAL WHERE version = 0"
    )
    while rows := list(map(upgraded, islice(old, UPGRADE_SPANS))):
        _write(server, SPANS, rows)
    server.command(f"ALTER TABLE {table} DELETE WHERE version = 0 {_WAIT}")
    server.command(f"ALTER TABLE {table} MODIFY COMMENT {literal(UPGRADED)}")


def _write(server: ClickHouseServer, table: str, rows: Iterable[Row | LogRow]) -> None:
    server.insert(table, _WRITTEN[table], [(*row.stored(), 2) for row in rows])


def _format_of(server: ClickHouseServer, name: str) -> str | None:
    """None if there is no such table."""
    found = server.rows(
        "SELECT comment FROM system.tables "
        f"WHERE database = {literal(server.database)} AND name = {literal(name)}"
    )
    if found and found[0][0] not in FORMATS:
        raise StoreError(
            f"The table {name} at {server.address.name} is marked {found[0][0]!r}, and this "
            f"Midfold reads up to {CURRENT!r}. Upgrade Midfold, or name another database."
        )
    return found[0][0] if found else None


def _ensure_table(server: ClickHouseServer, name: str, types: dict[str, str], key: str) -> None:
    """One that exists needs no right to create."""
    if _format_of(server, name):
        return
    if server.rows(f"EXISTS DATABASE {identifier(server.database)}") == [(0,)]:
        server.command(f"CREATE DATABASE IF NOT EXISTS {identifier(server.database)}")
    columns = ", ".join(f"{column} {kind} CODEC(ZSTD(1))" for column, kind in types.items())
    server.command(
        f"CREATE TABLE IF NOT EXISTS {server.table(name)} ({columns}) "
        f"ENGINE = ReplacingMergeTree ORDER BY ({key}) "
        "SETTINGS allow_nullable_key = 1, fsync_after_insert = 1, fsync_part_directory = 1 "
        f"COMMENT {literal(CURRENT)}"
    )
