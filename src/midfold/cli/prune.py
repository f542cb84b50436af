"""`midfold prune`: delete traces by age or by import."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Column, Table
from rich.text import Text

from midfold import home
from midfold.cli.import_ import time_named
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, err, out, print_json, printable, warn
from midfold.errors import MidfoldError
from midfold.memory.saved_turns import conversations_quoting_spans
from midfold.memory.settings import open_memory
from midfold.store import open_database
from midfold.traces.importing import is_url, source_name
from midfold.traces.span import has_clock
from midfold.traces.store import open_spans
from midfold.traces.store.base import Source
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import counted

app = new_app()


def age_or_date(text: str) -> int:
    """Months taken for minutes would delete nearly everything."""
    if age := re.fullmatch(r"([\d.]+) ?[mM]", text.strip()):
        raise typer.BadParameter(
            f"{text} is ambiguous: minutes or months? Write {age[1]}min, or days such as 180d."
        )
    return time_named(text)


@app.command()
def prune(
    before_ns: Annotated[
        int | None,
        typer.Option(
            "--older-than",
            parser=age_or_date,
            metavar="AGE",
            help="Traces with no span since then: 12h, 30d, 2026-01-31. Those with no clock stay.",
        ),
    ] = None,
    imports: Annotated[
        list[str] | None,
        typer.Option("--import", metavar="SOURCE", help="What came from this file, folder or URL."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and delete nothing.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Delete traces and logs by age, by import, or by both. With neither, list the imports."""
    with open_spans() as store:
        if before_ns is None and not imports:
            print_sources(store, as_json)
            return
        sources = matching(store, imports) if imports else None
        is_unsure = bool(imports) and not store.knows_all_repeats()
        # Opened first: once the spans are gone, nothing would say what memory must forget.
        with closing(open_database(home.store_location())) as database:
            memory = open_memory(database)
            pruned = store.prune(before_ns=before_ns, sources=sources, dry_run=dry_run)
            forgotten = 0 if dry_run else memory.forget_spans(pruned.ids)
            quoting = conversations_quoting_spans(database, pruned.ids)
    if is_unsure and pruned.spans:
        warn(
            "Some spans were stored by Midfold 0.1.0, which recorded only the first import that "
            "brought a span. If another import of that time held these too, import it again."
        )
    if as_json:
        counts = {"traces": pruned.traces, "spans": pruned.spans, "kept": pruned.kept}
        counts |= {"logs": pruned.logs} if pruned.logs else {}
        saved = [{"scope": scope, "name": name} for scope, name in quoting]
        print_json(counts | {"forgotten": forgotten, "conversations": saved})
        return
    verb = "Would delete" if dry_run else "Deleted"
    out.print(f"{verb} {counted(pruned.spans, 'span')} of {counted(pruned.traces, 'trace')}.")
    if pruned.logs:
        out.print(f"{verb} {counted(pruned.logs, 'log record')}.")
    if pruned.kept:
        out.print(f"Another import also brought {counted(pruned.kept, 'span')}, which will stay.")
    if forgotten:
        out.print(f"Memory forgot {forgotten:,} of its entries, which cited them.")
    if quoting:
        out.print("These saved conversations still quote them (see `midfold sessions`):")
        for scope, name in quoting:
            out.print(printable(f"  {name} (scope {scope})"), soft_wrap=True)


def sources_of(store: SpanStore) -> list[tuple[Source, int]]:
    """Each import, and how many more spans and logs it brought that were stored already."""
    repeats = Counter(repeat.source for repeat in store.repeats())
    first = {source.name: source for source in store.sources()}
    names = sorted({*first, *repeats})
    return [(first.get(name, Source(name, 0, 0, 0)), repeats[name]) for name in names]


def matching(store: SpanStore, imports: list[str]) -> set[str]:
    names, sources = set(), sources_of(store)
    for wanted in imports:
        found = {source.name for source, _ in sources if is_from(source.name, wanted)}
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


def print_sources(store: SpanStore, as_json: bool) -> None:
    sources = sources_of(store)
    if as_json:
        listed = [asdict(source) | {"repeats": repeats} for source, repeats in sources]
        print_json([{k: v for k, v in each.items() if v or k != "logs"} for each in listed])
        return
    counts = (Column(name, justify="right") for name in ("traces", "spans", "logs", "repeats"))
    table = Table(
        Column("import", overflow="fold"),
        *counts,
        Column("newest span (UTC)", no_wrap=True),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for source, repeats in sources:
        newest = datetime.fromtimestamp(max(source.last_ns, 0) / 1e9, UTC)
        table.add_row(
            Text(printable(source.name)),
            *(f"{count:,}" for count in (source.traces, source.spans, source.logs, repeats)),
            f"{newest:%Y-%m-%d %H:%M}" if source.spans and has_clock(source.last_ns) else "",
        )
    out.print(table)
    err.print("Nothing was deleted. Choose what to delete with --import or --older-than.")
