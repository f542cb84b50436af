"""The span store that needs no server."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from midfold.store.database import StoreError, T
from midfold.traces.store import untrusted
from midfold.traces.store.base import Annotation, Table
from midfold.traces.store.embedded import engine, guard, layout
from midfold.traces.store.embedded.manifest import Manifest
from midfold.traces.store.embedded.sandbox import Sandbox
from midfold.traces.store.embedded.segments import Segments
from midfold.traces.store.rows import Row, valid_annotation, valid_text
from midfold.traces.store.sql_store import SqlStore

RESERVE_BYTES = 2**20  # given up when the disk is full, since SQLite needs room even to open


class EmbeddedStore(SqlStore):
    dialect = guard.DIALECT

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._sql = engine.DuckStatements()
        self._reserve = self._folder / "reserve"
        self._manifest = self._open_manifest()
        self._connection = engine.connect()
        self._segments = Segments(self._folder / "segments", self._manifest)
        self._sandbox = Sandbox()

    def annotate(self, annotations: Iterable[Annotation]) -> None:
        self._manifest.annotate(list(map(valid_annotation, annotations)))

    def annotations(self, name: str | None = None) -> list[Annotation]:
        found, scope = self._manifest.annotations(name and valid_text(name)), self._sql.scope
        return [label for label in found if scope is None or label.trace_id in scope]

    def query(self, sql: str, *, max_rows: int | None = None) -> Table:
        def run(files: list[Path]) -> Table:
            query = guard.Query(sql, files, self._sql, labels, max_rows, untrusted.LIMITS)
            return self._sandbox.run(query)

        untrusted.check_text(sql)
        labels = self.annotations() if "annotations" in sql.lower() else []
        with self._explained("read"):
            return self._on_current_files(run)

    def close(self) -> None:
        self._tidy()
        self._sandbox.close()
        self._connection.close()
        self._manifest.close()

    def _open_manifest(self) -> Manifest:
        try:
            return Manifest(self._folder / "manifest.db")
        except StoreError:
            if not self._reserve.exists():
                raise
        self._reserve.unlink(missing_ok=True)
        return self._open_manifest()

    def _rows(self, statement: str) -> Iterator[tuple[Any, ...]]:
        def start(files: list[Path]) -> None:
            stored = self._sql.stored(layout.unpacked(files))
            cursor.execute(f"WITH stored AS NOT MATERIALIZED ({stored}) {statement}")

        with self._explained("read"), self._connection.cursor() as cursor:
            self._on_current_files(start)
            yield from engine.fetch(cursor)

    def _insert(self, batch: list[Row]) -> list[Row]:
        with self._explained("write to"):
            new = self._segments.append(batch)
        self._tidy()
        with suppress(OSError):
            if not self._reserve.exists() or self._reserve.stat().st_size < RESERVE_BYTES:
                self._reserve.write_bytes(bytes(RESERVE_BYTES))
        return new

    def _tidy(self) -> None:
        """No span depends on it, so a merge that finds no room is left for another time."""
        with suppress(StoreError, duckdb.Error, OSError):
            self._segments.compact()

    def _delete(self, condition: str) -> None:
        with self._explained("prune"):
            self._reserve.unlink(missing_ok=True)
            self._segments.delete(condition)

    def _on_current_files(self, read: Callable[[list[Path]], T]) -> T:
        """Pruning removes files at once, so a read that loses one starts again."""
        while True:
            files = self._segments.files()
            try:
                return read(files)
            except duckdb.IOException:
                if set(files) <= set(self._segments.files()):
                    raise

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            cause = str(error).splitlines()[0]
            raise StoreError(f"Cannot {action} the spans at {self._folder}: {cause}") from error
