"""The span store that needs no server."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

import duckdb

from midfold.home import private_file
from midfold.masking import mask
from midfold.store.database import StoreError, T
from midfold.traces.span import valid_text
from midfold.traces.store import untrusted
from midfold.traces.store.base import Annotation, Repeat, StoredTable, Table
from midfold.traces.store.batches import AnyRow
from midfold.traces.store.embedded import engine, layout, manifest, untrusted_sql
from midfold.traces.store.embedded.manifest import Manifest
from midfold.traces.store.embedded.sandbox import Sandbox
from midfold.traces.store.embedded.segments import Segments
from midfold.traces.store.rows import valid_annotation
from midfold.traces.store.span_store import SpanStore

RESERVE_BYTES = 2**20  # given up when the disk is full, since SQLite needs room even to open


class EmbeddedStore(SpanStore):
    dialect = untrusted_sql.DIALECT

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._sql = engine.DuckStatements()
        self._reserve = self._folder / "reserve"
        self._manifest = self._open_manifest()
        self._connection = engine.connect(self._folder)
        self._segments = Segments(self._folder / "segments", self._manifest)
        self._sandbox = Sandbox()
        # A statement names its files, and they never change.
        self._fetch_cached = lru_cache(maxsize=16)(partial(engine.fetch_all, self._connection))
        with self._explained("upgrade"):
            self._segments.upgrade()

    def masked(self) -> Self:
        with suppress(duckdb.NotImplementedException):  # It is defined already.
            engine.define_masked(self._connection)
        return super().masked()

    def annotate(self, annotations: Iterable[Annotation]) -> None:
        self._manifest.annotate(list(map(valid_annotation, annotations)))

    def annotations(self, name: str | None = None) -> list[Annotation]:
        found, scope = self._manifest.annotations(name and valid_text(name)), self._sql.scope
        masked = mask if self._sql.is_masked else str
        return [
            label._replace(value=masked(label.value), instruction=masked(label.instruction))
            for label in found
            if scope is None or label.trace_id in scope
        ]

    def repeats(self) -> list[Repeat]:
        return self._manifest.repeats()

    def add_repeats(self, repeats: Sequence[Repeat]) -> None:
        self._manifest.write(lambda transaction: manifest.add_repeats(transaction, repeats))

    def knows_all_repeats(self) -> bool:
        return self._manifest.knows_all_repeats()

    def query(self, sql: str, *, max_rows: int | None = None) -> Table:
        def run(files: list[Path]) -> Table:
            query = untrusted_sql.UntrustedQuery(
                sql, files, self._for_query(sql), labels, max_rows, untrusted.LIMITS
            )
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
            cursor.execute(f"{layout.with_tables(self._sql, files)} {statement}")

        with self._explained("read"), self._connection.cursor() as cursor:
            self._on_current_files(start)
            yield from engine.fetch(cursor)

    def _probe(self, statement: str) -> list[tuple[Any, ...]]:
        def fetch(files: list[Path]) -> list[tuple[Any, ...]]:
            return self._fetch_cached(f"{layout.with_tables(self._sql, files)} {statement}")

        with self._explained("read"):
            return self._on_current_files(fetch)

    def _insert(self, table: StoredTable, batch: list[AnyRow]) -> list[AnyRow]:
        with self._explained("write to"):
            new = self._segments.append(batch)
        self._tidy()
        with suppress(OSError):
            if not self._reserve.exists() or self._reserve.stat().st_size < RESERVE_BYTES:
                private_file(self._reserve).write_bytes(bytes(RESERVE_BYTES))
        return new

    def _tidy(self) -> None:
        """No span depends on it, so a merge that finds no room is left for another time."""
        with suppress(StoreError, duckdb.Error, OSError):
            self._segments.compact()

    def _delete(self, table: StoredTable, condition: str) -> None:
        self._reassign(table, condition, None)

    def _reassign(self, table: StoredTable, condition: str, source: str | None) -> None:
        with self._explained("prune"):
            self._reserve.unlink(missing_ok=True)
            self._segments.rewrite(table, condition, source)

    def _drop_repeats(self, repeats: Sequence[Repeat]) -> None:
        self._manifest.drop_repeats(repeats)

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
