"""`midfold import`: traces and logs from files, folders, stdin or a trace server."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, err, out, print_json, warn
from midfold.files.problems import MALFORMED, explain
from midfold.traces import importing
from midfold.traces.pull.options import EVERYTHING, PullOptions
from midfold.traces.readers.times import SECOND, instant
from midfold.traces.store import open_spans
from midfold.traces.wording import counted

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

app = new_app()


def time_named(text: str) -> int:
    """An age, such as 12h, or a date, as nanoseconds since 1970."""
    if age := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhdw]|min)", text.strip()):
        return max(0, time.time_ns() - int(float(age[1]) * SECONDS[age[2][0]] * SECOND))
    advice = "Give an age such as 90min, 12h or 30d, or a date such as 2026-01-31."
    try:
        moment = None if re.fullmatch(r"\d{1,8}", text) else instant(text)
    except MALFORMED as error:
        raise typer.BadParameter(f"{explain(error)}. {advice}") from None
    if moment is None or not 0 <= moment < 2**63:
        raise typer.BadParameter(advice)
    return moment


@app.command()
def import_(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...",
            help="A file, a folder, - for stdin, or the URL of Phoenix, Jaeger, Tempo or Langfuse.",
        ),
    ],
    since: Annotated[
        int | None,
        typer.Option(parser=time_named, metavar="TIME", help="Pull from then: 12h, 2026-01-31."),
    ] = None,
    until: Annotated[
        int | None, typer.Option(parser=time_named, metavar="TIME", help="Pull up to then.")
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(
            "--project",
            "--service",
            metavar="NAME",
            help="Pull one Phoenix project, or one Jaeger or Tempo service.",
        ),
    ] = None,
    headers: Annotated[
        list[str] | None,
        typer.Option("--header", metavar="'NAME: VALUE'", help="Send this to the server."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Import traces and logs. The format is detected, and nothing is stored twice."""
    options = PullOptions(since, until, only, dict(map(header_named, headers or ())))
    check_usage(paths, options)
    try:
        with open_spans() as store, progress_bar() as progress:
            report = importing.import_paths(store, paths, warn, progress, options)
    except importing.NothingImported as failure:
        if as_json:
            print_json(failure.report.counts())
        raise
    if as_json:
        print_json(report.counts())
    else:
        out.print(summary(report), soft_wrap=True)


def header_named(text: str) -> tuple[str, str]:
    if found := re.fullmatch(r"([\w-]+):(.*)", text.strip(), re.ASCII):
        return found[1], found[2]
    raise typer.BadParameter("Write it as 'NAME: VALUE'.", param_hint="--header")


def check_usage(paths: list[str], options: PullOptions) -> None:
    if options != EVERYTHING and not any(map(importing.is_url, paths)):
        raise typer.BadParameter("--since, --until, --project and --header are for URLs only.")
    since_ns, until_ns = options.bounds()
    if since_ns >= until_ns:
        raise typer.BadParameter("It must be before --until, or before now.", param_hint="--since")


@contextmanager
def progress_bar() -> Iterator[importing.Progress]:
    """Shown on a terminal only, and gone when the import ends."""
    columns = ("Importing", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def summary(report: importing.ImportReport) -> str:
    sentences = [] if report.logs else ["Nothing new."]
    if report.spans:
        spans, traces = counted(report.spans, "span"), counted(report.traces, "trace")
        sentences = [f"Imported {spans} in {traces}, with {counted(report.errors, 'error')}."]
    if report.logs:
        sentences.append(f"Imported {counted(report.logs, 'log record')}.")
    if duplicates := report.duplicates + report.duplicate_logs:
        sentences.append(f"Left out {counted(duplicates, 'duplicate')}.")
    if report.skipped:
        sentences.append(f"Skipped {report.skipped:,} (files, lines or records).")
    return " ".join(sentences)
