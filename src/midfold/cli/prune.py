"""`midfold prune`: delete traces by age or by import."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Column, Table
from rich.text import Text

from midfold.cli.import_ import time_named
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, err, out, print_json, printable
from midfold.errors import MidfoldError
from midfold.traces.importing import is_url, source_name
from midfold.traces.store import open_spans
from midfold.traces.store.base import Source
from midfold.traces.wording import counted

app = new_app()


@app.command()
def prune(
    before_ns: Annotated[
        int | None,
        typer.Option(
            "--older-than",
            parser=time_named,
            metavar="AGE",
            help="Traces with no span since then: 12h, 30d, 2026-01-31.",
        ),
    ] = None,
    imports: Annotated[
        list[str] | None,
        typer.Option("--import", metavar="SOURCE", help="What came from this file, folder or URL."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and delete nothing.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Delete traces by age, by import, or by both at once. With neither, list the imports."""
    with open_spans() as store:
        if before_ns is None and not imports:
            print_sources(store.sources(), as_json)
            return
        sources = matching(store.sources(), imports) if imports else None
        pruned = store.prune(before_ns=before_ns, sources=sources, dry_run=dry_run)
    if as_json:
        print_json(asdict(pruned))
    else:
        verb = "Would delete" if dry_run else "Deleted"
        out.print(f"{verb} {counted(pruned.spans, 'span')} of {counted(pruned.traces, 'trace')}.")


def matching(sources: list[Source], imports: list[str]) -> set[str]:
    names = set()
    for wanted in imports:
        found = {source.name for source in sources if is_from(source.name, wanted)}
        if not found:
            shown = source_name(wanted) if is_url(wanted) else wanted
            raise MidfoldError(
                f"Nothing was imported from {shown!r}. `midfold prune` lists the imports."
            )
        names |= found
    return names


def is_from(source: str, wanted: str) -> bool:
    if source == wanted or not wanted:  # An unset shell variable must not mean this folder.
        return source == wanted
    if is_url(wanted):
        return source == source_name(wanted)
    path = Path(wanted).expanduser()
    places = (source_name(str(path)), path.resolve())
    return any(Path(source).is_relative_to(place) for place in places)


def print_sources(sources: list[Source], as_json: bool) -> None:
    if as_json:
        print_json([asdict(source) for source in sources])
        return
    counts = (Column(name, justify="right") for name in ("traces", "spans"))
    table = Table(
        Column("import", overflow="fold"),
        *counts,
        Column("newest span (UTC)", no_wrap=True),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for source in sources:
        newest = datetime.fromtimestamp(max(source.last_ns, 0) / 1e9, UTC)
        name = Text(printable(source.name))
        table.add_row(name, f"{source.traces:,}", f"{source.spans:,}", f"{newest:%Y-%m-%d %H:%M}")
    out.print(table)
    err.print("Nothing was deleted. Choose what to delete with --import or --older-than.")
