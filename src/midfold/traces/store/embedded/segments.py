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

import duckdb

from midfold.store.database import Transaction
from midfold.traces.store.embedded import engine, layout, manifest
from midfold.traces.store.embedded.manifest import Manifest, Segment
from midfold.traces.store.rows import BATCH_BYTES, BATCH_SPANS, Row

FULL_BYTES, FULL_SPANS = BATCH_BYTES // 4, BATCH_SPANS // 4  # too large to merge
MERGE_AT = 16  # segments of like size
RETIRED_SECONDS = 15.0
_COMPRESSED = "COMPRESSION zstd, COMPRESSION_LEVEL 1, STRING_DICTIONARY_PAGE_SIZE_LIMIT 65536"
_UNCOMPRESSED = "COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0"


class Segments:
    def __init__(self, folder: Path, listing: Manifest) -> None:
        self._folder = folder
        self._manifest = listing
        folder.mkdir(exist_ok=True)

    @cached_property
    def _duck(self) -> engine.Connection:
        return engine.connect(threads=1)  # More threads cost a fifth more CPU for the same file.

    def files(self, segments: Sequence[Segment] | None = None) -> list[Path]:
        """The small ones come first, so that a long read is done with them before they go."""
        listed = self._manifest.segments() if segments is None else segments
        return [self._folder / segment.name for segment in sorted(listed, key=_is_full)]

    def append(self, batch: list[Row]) -> list[Row]:
        def write(transaction: Transaction) -> list[Row]:
            if new := manifest.claim(transaction, batch):
                size = sum(row.size for row in new)
                # A small segment will be merged, and compressing it twice is the largest cost.
                codec = _COMPRESSED if size >= FULL_BYTES else _UNCOMPRESSED
                with self._duck.cursor() as cursor:
                    select = engine.load(cursor, layout.COLUMNS, list(map(layout.pack, new)))
                    segment = self._write(cursor, select, size, codec)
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
        with self._rewriting(wait=True), self._duck.cursor() as cursor:
            self._sweep(0)
            segments = self._manifest.segments()
            stored = layout.unpacked(self.files(segments))
            cursor.execute(
                f"CREATE TEMP TABLE doomed AS WITH stored AS ({stored}) "
                f"SELECT trace_id, fingerprint FROM stored WHERE {condition}"
            )
            for segment in segments:
                self._delete_doomed(cursor, segment)

    def _merge(self, small: list[Segment]) -> None:
        with self._duck.cursor() as cursor:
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

    def _write(
        self, cursor: engine.Connection, select: str, size: int, codec: str = _COMPRESSED
    ) -> Segment:
        file = self._folder / f"{uuid.uuid4().hex}.parquet"
        try:
            copy = f"COPY ({select}) TO {engine.literal(file)} ({codec}, ROW_GROUP_SIZE 2048)"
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
        if not _is_full(segment):
            tier = tiers[segment.size.bit_length() // 4]
            tier.append(segment)
            if len(tier) == MERGE_AT:
                return tier
    return []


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
