"""Imports files, folders and stdin into a span store. A bad one does not stop the rest."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from midfold.errors import MidfoldError
from midfold.traces.readers.files import SUPPORTED, read_file
from midfold.traces.readers.problems import Place
from midfold.traces.span import Span
from midfold.traces.store.base import SpanStore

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

    def counts(self) -> dict[str, int]:
        names = ("traces", "spans", "errors", "duplicates", "skipped")
        return {name: getattr(self, name) for name in names}


class NothingImported(MidfoldError):
    def __init__(self, message: str, report: ImportReport) -> None:
        super().__init__(message)
        self.report = report


def import_paths(
    store: SpanStore,
    paths: Sequence[str | Path],
    warn: Warn = lambda message: None,
    progress: Progress = lambda done, total: None,
) -> ImportReport:
    """Raises `NothingImported` if the paths hold no span at all."""
    reading = _Reading(warn, progress)
    trace_ids: set[str] = set()

    def spans() -> Iterator[Span]:
        for span in reading.paths(paths):
            trace_ids.add(span.trace_id)
            yield span

    added = store.add(spans(), source=", ".join(map(_name, paths)))
    report = ImportReport(
        added.traces, added.spans, added.errors, added.duplicates, reading.skipped, trace_ids
    )
    if not trace_ids:
        raise NothingImported(f"No spans were found. Midfold reads {SUPPORTED}.", report)
    return report


class _Reading:
    """One pass over some paths, which tallies the bytes read and all that was skipped."""

    def __init__(self, warn: Warn, progress: Progress) -> None:
        self._warn = warn
        self._progress = progress
        self._done = 0
        self._total: int | None = None
        self.skipped = 0

    def paths(self, paths: Iterable[str | Path]) -> Iterator[Span]:
        files = [file for path in paths for file in self._files_in(path)]
        if all(isinstance(file, Path) and os.path.isfile(file) for file in files):  # noqa: PTH113
            self._total = sum(Path(file).stat().st_size for file in files)
        for file in files:
            yield from self._file(file)

    def _files_in(self, path: str | Path) -> Iterator[str | Path]:
        if str(path) == STDIN:
            yield STDIN
        elif os.path.isdir(path):  # noqa: PTH112
            for folder, folders, names in os.walk(path, onerror=self._unopened):
                folders[:] = sorted(name for name in folders if not name.startswith("."))
                files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
                # Opening a named pipe would wait for ever; a broken link is worth a warning.
                yield from (file for file in files if file.is_file() or not file.exists())
        else:
            yield Path(path)

    def _file(self, file: str | Path) -> Iterator[Span]:
        place, has_spans = Place(), False
        try:
            with (
                file.open("rb")
                if isinstance(file, Path)
                else nullcontext(sys.stdin.buffer) as source
            ):
                for span in read_file(source, place, self._advance):
                    has_spans = True
                    yield span
        except OSError as error:
            self._unopened(error, _name(file))
        else:
            self._report(_name(file), place, has_spans)

    def _advance(self, size: int) -> None:
        self._done += size
        self._progress(self._done, self._total)

    def _unopened(self, error: OSError, name: str | None = None) -> None:
        self.skipped += 1
        self._warn(f"Skipped {name or error.filename}: {error.strerror or error}.")

    def _report(self, name: str, place: Place, has_spans: bool) -> None:
        if not has_spans:
            line, reason = place.named[0] if place.named else (None, "it is empty of spans")
            self.skipped += 1
            self._warn(f"Skipped {name}: {f'line {line}: ' if line and line > 1 else ''}{reason}.")
            return
        self.skipped += place.skipped
        for line, reason in place.named:
            self._warn(f"Skipped {f'line {line}' if line else 'part'} of {name}: {reason}.")
        if unnamed := place.skipped - len(place.named):
            self._warn(f"Skipped {unnamed:,} more in {name}.")


def _name(path: str | Path) -> str:
    return "stdin" if str(path) == STDIN else str(path)
