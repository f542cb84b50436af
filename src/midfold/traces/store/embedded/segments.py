"""The folder of immutable Parquet files: adding to it, merging and rewriting its files.

A file counts only once the manifest lists it, and is listed only once it is on disk, so a crash
leaves at worst a file that the next sweep removes. Appending happens inside the manifest's write
transaction. Rewriting happens outside it, under a lock file, so that it holds no writer up.
"""

import os
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from midfold.home import private_folder
from midfold.store.database import Transaction
from midfold.traces.store.base import SPANS, StoredTable
from midfold.traces.store.batches import AnyRow
from midfold.traces.store.embedded import engine, layout, manifest
from midfold.traces.store.embedded.manifest import Manifest, Segment
from midfold.traces.store.log_rows import STORED_LOG_COLUMNS, LogRow
from midfold.traces.store.rows import BATCH_BYTES, BATCH_SPANS, FIRST_RELEASE_COLUMNS, Row, upgraded

FULL_BYTES, FULL_SPANS = BATCH_BYTES // 4, BATCH_SPANS // 4  # too large to merge
MERGE_AT = 16  # segments of like size
RETIRED_SECONDS = 15.0
_COMPRESSED = "COMPRESSION zstd, COMPRESSION_LEVEL 1, STRING_DICTIONARY_PAGE_SIZE_LIMIT 65536"
_UNCOMPRESSED = "COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0"


class Segments:
    def __init__(self, folder: Path, listing: Manifest) -> None:
        self._folder = folder
        self._manifest = listing
        private_folder(folder)

    @cached_property
    def _duck(self) -> engine.Connection:
        # More threads cost a fifth more CPU for the same file, and so does a promise of order.
        return engine.connect(self._folder.parent, threads=1, preserve_insertion_order=False)

    def files(self, segments: Sequence[Segment] | None = None) -> list[Path]:
        """The small ones come first, so that a long read is done with them before they go."""
        listed = self._manifest.segments() if segments is None else segments
        return [self._folder / segment.name for segment in sorted(listed, key=_is_full)]

    def append(self, batch: list[AnyRow]) -> list[AnyRow]:
        def write(transaction: Transaction) -> list[AnyRow]:
            if new := manifest.claim(transaction, batch):
                manifest.replace(transaction, [], [self._write_rows(new)])
            return new

        return self._manifest.write(write)

    def upgrade(self) -> None:
        """Rewrite version 1's segments, one a transaction, so that it can be cut short."""
        if not self._manifest.outdated():
            return
        with self._rewriting(wait=True):
            for segment in self._manifest.outdated():
                self._upgrade(segment)
                self._sweep(0)

    def compact(self) -> None:
        """Merge small segments, if there are enough and nobody else is at it."""
        if not (due(self._manifest.segments()) or self._manifest.has_retired(RETIRED_SECONDS)):
            return
        with suppress(TimeoutError), self._rewriting(wait=False):
            self._sweep(RETIRED_SECONDS)
            while small := due(self._manifest.segments()):
                self._merge(small)

    def rewrite(self, table: StoredTable, condition: str, new_source: str | None) -> None:
        """Give the rows that meet `condition` a new source, or with none, delete them.

        One segment at a time, which needs little room on a disk that is nearly full.
        """
        with self._rewriting(wait=True), self._duck.cursor() as cursor:
            self._sweep(0)
            segments = self._manifest.segments()
            tables = layout.with_tables(engine.DuckStatements(), self.files(segments))
            cursor.execute(
                f"CREATE TEMP TABLE chosen AS {tables} "
                f"SELECT trace_id, fingerprint FROM {table} WHERE {condition}"
            )
            for segment in segments:
                if (layout.prefix_of(segment.name) == layout.SPAN_FILE) == (table == SPANS):
                    self._rewrite_chosen(cursor, segment, new_source)

    def _upgrade(self, segment: Segment) -> None:
        columns, rows = ", ".join(FIRST_RELEASE_COLUMNS), layout.unpacked(self.files([segment]))
        with self._duck.cursor() as cursor:
            old = cursor.execute(f"SELECT {columns} FROM ({rows})").fetchall()
        keys, batch = [(values[0], values[-1]) for values in old], list(map(upgraded, old))

        def write(transaction: Transaction) -> None:
            new = manifest.reclaim(transaction, keys, batch)
            manifest.replace(transaction, [segment], [self._write_rows(new)] if new else [])

        self._manifest.write(write)

    def _write_rows(self, rows: list[AnyRow]) -> Segment:
        size = sum(row.size for row in rows)
        # A small segment will be merged, and compressing it twice is the largest cost.
        codec = _COMPRESSED if size >= FULL_BYTES else _UNCOMPRESSED
        with self._duck.cursor() as cursor:
            prefix, columns, values = _laid_out(rows)
            return self._write(cursor, prefix, engine.load(cursor, columns, values), size, codec)

    def _merge(self, small: list[Segment]) -> None:
        with self._duck.cursor() as cursor:
            size = sum(segment.size for segment in small)
            merged = self._write(
                cursor, layout.prefix_of(small[0].name), engine.scan(self.files(small)), size
            )
        self._manifest.write(lambda transaction: manifest.replace(transaction, small, [merged]))

    def _rewrite_chosen(
        self, cursor: engine.Connection, segment: Segment, new_source: str | None
    ) -> None:
        rows = f"({engine.scan(self.files([segment]))})"
        chosen = "JOIN chosen USING (trace_id, fingerprint)"
        keys = cursor.execute(f"SELECT trace_id, fingerprint FROM {rows} SEMI {chosen}").fetchall()
        if not keys:
            return
        select, size = f"FROM {rows} ANTI {chosen}", segment.size
        if new_source is None:
            size = size * (segment.spans - len(keys)) // segment.spans
        else:
            renamed = f"* REPLACE ({engine.literal(new_source)} AS source)"
            select += f" UNION ALL SELECT {renamed} FROM {rows} SEMI {chosen}"
        kept = [self._write(cursor, layout.prefix_of(segment.name), select, size)] if size else []

        def write(transaction: Transaction) -> None:
            manifest.replace(transaction, [segment], kept)
            if new_source is None:
                manifest.release(transaction, keys)
            else:
                manifest.reassign(transaction, keys, new_source)

        self._manifest.write(write)
        self._sweep(0)

    def _write(
        self,
        cursor: engine.Connection,
        prefix: str,
        select: str,
        size: int,
        codec: str = _COMPRESSED,
    ) -> Segment:
        file = self._folder / f"{prefix}{uuid.uuid4().hex}.parquet"
        try:
            copy = f"COPY ({select}) TO {engine.literal(file)} ({codec}, ROW_GROUP_SIZE 2048)"
            [(spans,)] = cursor.execute(copy).fetchall()
            file.chmod(0o600)
            _flush(file)
        except (duckdb.Error, OSError):
            file.unlink(missing_ok=True)
            raise
        return Segment(file.name, spans, size)

    def _sweep(self, retired_seconds: float) -> None:
        """With both locks held, no file is being written, so one that is not listed is litter."""

        def find_litter(transaction: Transaction) -> list[Path]:
            listed = manifest.expire(transaction, retired_seconds)
            return [file for file in self._folder.glob("*.parquet") if file.name not in listed]

        for file in self._manifest.write(find_litter):
            with suppress(OSError):  # Windows keeps a file that is open; a later sweep gets it.
                file.unlink()

    @contextmanager
    def _rewriting(self, *, wait: bool) -> Iterator[None]:
        from filelock import FileLock  # Slow to import, and most commands never rewrite.

        with FileLock(self._folder / "rewrite.lock", timeout=-1 if wait else 0, mode=0o600):
            yield


def due(segments: Sequence[Segment]) -> list[Segment]:
    """The next segments to merge. Like goes with like, so that a span is rewritten few times."""
    tiers: defaultdict[tuple[str, int], list[Segment]] = defaultdict(list)
    for segment in segments:
        if not _is_full(segment):
            tier = tiers[layout.prefix_of(segment.name), segment.size.bit_length() // 4]
            tier.append(segment)
            if len(tier) == MERGE_AT:
                return tier
    return []


def _laid_out(rows: Sequence[Row | LogRow]) -> tuple[str, Sequence[str], Sequence[Sequence[Any]]]:
    """The prefix of their file, its columns, and their values. They are rows of one table."""
    if spans := [layout.pack(row) for row in rows if isinstance(row, Row)]:
        return layout.SPAN_FILE, layout.COLUMNS, spans
    has_messages = any(isinstance(row, LogRow) and any(row.messages) for row in rows)
    prefix = layout.MESSAGE_FILE if has_messages else layout.LOG_FILE
    return prefix, STORED_LOG_COLUMNS, [row.stored() for row in rows]


def _is_full(segment: Segment) -> bool:
    return segment.size >= FULL_BYTES or segment.spans >= FULL_SPANS


def _flush(file: Path) -> None:
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())
    if os.name == "posix":  # The file's name must outlast a power cut too.
        folder = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
