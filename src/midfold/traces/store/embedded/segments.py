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
from pathlib import Path

import duckdb

from midfold.store.database import Transaction
from midfold.traces.store.embedded import engine, manifest
from midfold.traces.store.embedded.manifest import Manifest, Segment
from midfold.traces.store.rows import BATCH_BYTES, BATCH_SPANS, STORED_COLUMNS, Row

MERGE_AT = 16  # segments of like size
RETIRED_SECONDS = 60.0  # longer than a query may run
_PARQUET = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 4096"


class Segments:
    def __init__(self, folder: Path, listing: Manifest, connection: engine.Connection) -> None:
        self._folder = folder
        self._manifest = listing
        self._connection = connection
        folder.mkdir(exist_ok=True)

    def files(self, segments: Sequence[Segment] | None = None) -> list[Path]:
        listed = self._manifest.segments() if segments is None else segments
        return [self._folder / segment.name for segment in listed]

    def append(self, batch: list[Row]) -> list[Row]:
        def write(transaction: Transaction) -> list[Row]:
            if new := manifest.claim(transaction, batch):
                with self._connection.cursor() as cursor:
                    select = engine.load(cursor, STORED_COLUMNS, [row.stored() for row in new])
                    segment = self._write(cursor, select, sum(row.size for row in new))
                manifest.replace(transaction, [], [segment])
            return new

        return self._manifest.write(write)

    def compact(self) -> None:
        """Merge small segments, if there are enough and nobody else is at it."""
        if not (due(self._manifest.segments()) or self._manifest.has_retired(RETIRED_SECONDS)):
            return
        with suppress(TimeoutError), self._rewriting(wait=False):
            self._sweep(RETIRED_SECONDS)
            while small := due(self._manifest.segments()):
                self._merge(small)

    def delete(self, condition: str) -> None:
        """One segment at a time, which needs little room on a disk that is nearly full."""
        with self._rewriting(wait=True), self._connection.cursor() as cursor:
            self._sweep(0)
            segments = self._manifest.segments()
            cursor.execute(
                f"CREATE TEMP TABLE doomed AS WITH stored AS ({engine.scan(self.files(segments))}) "
                f"SELECT trace_id, fingerprint FROM stored WHERE {condition}"
            )
            for segment in segments:
                self._delete_doomed(cursor, segment)

    def _merge(self, small: list[Segment]) -> None:
        with self._connection.cursor() as cursor:
            size = sum(segment.size for segment in small)
            merged = self._write(cursor, engine.scan(self.files(small)), size)
        self._manifest.write(lambda transaction: manifest.replace(transaction, small, [merged]))

    def _delete_doomed(self, cursor: engine.Connection, segment: Segment) -> None:
        rows = f"({engine.scan(self.files([segment]))})"
        doomed = "JOIN doomed USING (trace_id, fingerprint)"
        gone = cursor.execute(f"SELECT trace_id, fingerprint FROM {rows} SEMI {doomed}").fetchall()
        if not gone:
            return
        size = segment.size * (segment.spans - len(gone)) // segment.spans
        kept = [self._write(cursor, f"FROM {rows} ANTI {doomed}", size)] if size else []

        def write(transaction: Transaction) -> None:
            manifest.replace(transaction, [segment], kept)
            manifest.release(transaction, gone)

        self._manifest.write(write)
        self._sweep(0)

    def _write(self, cursor: engine.Connection, select: str, size: int) -> Segment:
        file = self._folder / f"{uuid.uuid4().hex}.parquet"
        try:
            copy = f"COPY ({select}) TO {engine.literal(file)} ({_PARQUET})"
            [(spans,)] = cursor.execute(copy).fetchall()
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

        with FileLock(self._folder / "rewrite.lock", timeout=-1 if wait else 0):
            yield


def due(segments: Sequence[Segment]) -> list[Segment]:
    """The next segments to merge. Like goes with like, so that a span is rewritten few times."""
    tiers: defaultdict[int, list[Segment]] = defaultdict(list)
    for segment in segments:
        if segment.size < BATCH_BYTES // 4 and segment.spans < BATCH_SPANS // 4:
            tier = tiers[segment.size.bit_length() // 4]
            tier.append(segment)
            if len(tier) == MERGE_AT:
                return tier
    return []


def _flush(file: Path) -> None:
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())
    if os.name == "posix":  # The file's name must outlast a power cut too.
        folder = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
