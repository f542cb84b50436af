"""Imports files, folders, stdin and URLs into a span store. A bad file does not stop the rest."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from midfold.errors import MidfoldError
from midfold.files.problems import Place
from midfold.recordings import logs_of
from midfold.traces.log import LogRecord
from midfold.traces.pull.options import EVERYTHING, PullOptions
from midfold.traces.readers.files import SUPPORTED, read_file
from midfold.traces.readers.recorded import Launches
from midfold.traces.span import Span
from midfold.traces.store.span_store import SpanStore

STDIN = "-"
Warn = Callable[[str], None]
Progress = Callable[[int, int | None], None]  # bytes read so far, and in all if that is known


@dataclass(frozen=True)
class ImportReport:
    traces: int  # These three count what was new to the store.
    spans: int
    errors: int
    duplicates: int
    skipped: int  # files, lines and records
    trace_ids: set[str] = field(repr=False)  # of every span read, duplicates too
    logs: int = 0
    duplicate_logs: int = 0

    def counts(self) -> dict[str, int]:
        names = ("traces", "spans", "errors", "duplicates", "skipped")
        of_logs = ("logs", "duplicate_logs") if self.logs or self.duplicate_logs else ()
        return {name: getattr(self, name) for name in (*names, *of_logs)}


class NothingImported(MidfoldError):
    def __init__(self, message: str, report: ImportReport) -> None:
        super().__init__(message)
        self.report = report


def import_paths(
    store: SpanStore,
    paths: Sequence[str | Path],
    warn: Warn = lambda message: None,
    progress: Progress = lambda done, total: None,
    options: PullOptions = EVERYTHING,
) -> ImportReport:
    """Each path is one import in the store. Raises `NothingImported` if all are empty."""
    reading = _Reading(warn, progress, options)
    sources = [reading.source(str(path)) for path in paths]
    added = [store.add(reading.noted(spans), source=name) for name, spans in sources]
    changed = {trace_id for part in added for trace_id in part.trace_ids}
    stored, earlier = sum(part.spans for part in added), store.drop_superseded(changed)
    updated = min(len(earlier), stored)  # A span's later state is not a new span.
    report = ImportReport(
        traces=len(changed) if stored > updated else 0,
        spans=stored - updated,
        errors=max(sum(part.errors for part in added) - sum(s.is_error for s in earlier), 0),
        duplicates=sum(part.duplicates for part in added) + updated,
        skipped=reading.skipped,
        trace_ids=reading.trace_ids,
        logs=sum(part.logs for part in added),
        duplicate_logs=sum(part.duplicate_logs for part in added),
    )
    if report.trace_ids or report.logs or report.duplicate_logs:
        return report
    advice = f"Midfold reads {SUPPORTED}."
    if all(is_url(str(path)) for path in paths):
        advice = "Try an earlier --since: for Jaeger and Tempo it is 7d unless given."
    elif not any(path == STDIN or os.path.lexists(path) for path in paths):
        advice = "Check the path."
    raise NothingImported(f"No spans were found. {advice}", report)


def is_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def source_name(path: str) -> str:
    """What the store calls an import: a URL with no secret in it, or a path with no ".." in it."""
    if is_url(path):
        from midfold.traces.pull.server import public

        return public(path)
    return "stdin" if path == STDIN else os.path.abspath(path)  # noqa: PTH100 (pathlib keeps "..")


class _Reading:
    """One pass over some paths, which tallies the bytes and traces read and all that is skipped."""

    def __init__(self, warn: Warn, progress: Progress, options: PullOptions) -> None:
        self._warn, self._progress, self._options = warn, progress, options
        self._launches: Launches = {}
        self._done = 0
        self._sizes: list[int | None] = []
        self.skipped = 0
        self.trace_ids: set[str] = set()

    def source(self, path: str) -> tuple[str, Iterator[Span | LogRecord]]:
        """Its name in the store, and its spans, which are not read until they are asked for."""
        name, place = source_name(path), Place()
        if is_url(path):
            from midfold.traces.pull.pulling import pull

            spans = pull(path, self._options, place, self._warn, self._advance)
        elif path == STDIN:
            spans = read_file(sys.stdin.buffer, place, self._advance)
        else:
            files = list(self._files_in(path))
            self._sizes += map(_size, files)
            return name, (span for file in files for span in self._file(file))
        self._sizes.append(None)
        return name, self._reported(name, spans, place)

    def noted(self, spans: Iterable[Span | LogRecord]) -> Iterator[Span | LogRecord]:
        for span in spans:
            if isinstance(span, Span):
                self.trace_ids.add(span.trace_id)
            yield span

    def _files_in(self, path: str) -> Iterator[Path]:
        if not os.path.isdir(path):  # noqa: PTH112 (to pathlib, "" is this folder)
            yield from logs_of(Path(path))
            return
        walked: set[Path] = set()
        for folder, folders, names in os.walk(path, onerror=self._unopened, followlinks=True):
            if (real := Path(folder).resolve()) in walked:  # Links may go round in a circle.
                folders.clear()
                continue
            walked.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
            yield from (file for file in files if _size(file) is not None)  # A pipe would block.

    def _file(self, file: Path) -> Iterator[Span | LogRecord]:
        place = Place()
        try:
            with file.open("rb") as source:
                spans = read_file(source, place, self._advance, launches=self._launches)
                yield from self._reported(str(file), spans, place)
        except OSError as error:
            self._unopened(error, file)

    def _unopened(self, error: OSError, file: Path | None = None) -> None:
        self.skipped += 1
        self._warn(f"Skipped {file or error.filename}: {error.strerror or error}.")

    def _advance(self, size: int) -> None:
        self._done += size
        self._progress(self._done, self._total)

    @cached_property
    def _total(self) -> int | None:
        return None if None in self._sizes else sum(filter(None, self._sizes))

    def _reported(
        self, name: str, spans: Iterator[Span | LogRecord], place: Place
    ) -> Iterator[Span | LogRecord]:
        """A source with no span at all is one thing skipped, however many lines it has."""
        first = next(spans, None)
        if first is None:
            line, reason = place.named[0] if place.named else (None, "it holds no spans")
            self.skipped += 1
            self._warn(f"Skipped {name}: {reason}{f' (line {line})' if line else ''}.")
            return
        yield first
        yield from spans
        self.skipped += place.skipped
        for line, reason in place.named:
            self._warn(f"Skipped {f'line {line}' if line else 'part'} of {name}: {reason}.")
        if unnamed := place.skipped - len(place.named):
            self._warn(f"Skipped {unnamed:,} more in {name}.")


def _size(file: Path) -> int | None:
    """None for a pipe or a device."""
    try:
        status = file.stat()
    except OSError:  # Opening it will fail too, and say why.
        return 0
    return status.st_size if stat.S_ISREG(status.st_mode) else None
