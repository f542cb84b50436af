"""`midfold import`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, err, out, print_json, warn
from midfold.traces import importing
from midfold.traces.store import open_spans

app = new_app()


@app.command()
def import_(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for stdin.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Import traces. The format is detected, and spans that are already stored are not added."""
    try:
        with closing(open_spans()) as store, progress_bar() as progress:
            report = importing.import_paths(store, paths, warn, progress)
    except importing.NothingImported as failure:
        if as_json:
            print_json(failure.report.counts())
        raise
    if as_json:
        print_json(report.counts())
    else:
        out.print(summary(report), soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[importing.Progress]:
    """Shown on a terminal only, and gone when the import ends."""
    columns = ("Importing", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def summary(report: importing.ImportReport) -> str:
    sentences = ["Nothing new."]
    if report.spans:
        spans, traces = _some(report.spans, "span"), _some(report.traces, "trace")
        sentences = [f"Imported {spans} in {traces}, with {_some(report.errors, 'error')}."]
    if report.duplicates:
        sentences.append(f"Left out {_some(report.duplicates, 'duplicate')}.")
    if report.skipped:
        sentences.append(f"Skipped {report.skipped:,} that could not be read as spans.")
    return " ".join(sentences)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
