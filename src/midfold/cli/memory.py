"""`midfold memory`: list, search, add, forget, export and import."""

import json
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.text import Text

from midfold import home
from midfold.cli.main import new_app
from midfold.cli.memory_records import read_entries
from midfold.cli.output import JsonFlag, err, out, print_json, printable
from midfold.context.names import is_name
from midfold.context.repository import LogRepository
from midfold.errors import MidfoldError
from midfold.memory import Entry, Memory
from midfold.memory.entry import excerpt
from midfold.memory.settings import open_memory
from midfold.store import open_database
from midfold.store.database import Database

SHOWN_CHARACTERS = 400

Scope = Annotated[
    str | None, typer.Option(metavar="NAME", help='Default: $MIDFOLD_SCOPE, or else "default".')
]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="Show at most N.")]

app = new_app()


@app.callback(no_args_is_help=True)
def group() -> None:
    """Past conversations, notes and findings, kept from one conversation to the next."""


@app.command("list")
def list_(
    kind: Annotated[
        Literal["note", "finding", "message"] | None, typer.Option(help="Only these.")
    ] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="NAME", help="All that came from this conversation.")
    ] = None,
    limit: Limit = 50,
    scope: Scope = None,
    as_json: JsonFlag = False,
) -> None:
    """List notes and findings, the newest first."""
    with open_memory(scope=scope) as memory:
        if kind or conversation is not None:
            entries = memory.entries(kind, conversation, limit + 1)
        else:
            entries = memory.entries("note", limit=limit + 1) + memory.entries(
                "finding", limit=limit + 1
            )
            entries.sort(key=lambda entry: entry.date, reverse=True)
    show(entries[:limit], "", as_json)
    if len(entries) > limit:
        err.print("There are more. Raise --limit to see them.")
    elif not entries and not as_json:
        err.print("Nothing to list. `midfold memory add TEXT` keeps a note.")


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(help="Words, an id, or part of an id.")],
    limit: Limit = 10,
    scope: Scope = None,
    as_json: JsonFlag = False,
) -> None:
    """Search past conversations, notes and findings."""
    with open_memory(scope=scope) as memory:
        hits = memory.search(" ".join(query), limit)
    show(hits, " ".join(query), as_json)
    if not hits and not as_json:
        err.print("Nothing in memory matches.")


@app.command()
def add(
    text: Annotated[list[str], typer.Argument(help="The note, or - to read it from stdin.")],
    supersedes: Annotated[
        str | None, typer.Option(metavar="ID", help="An older note, which stays as history.")
    ] = None,
    scope: Scope = None,
    as_json: JsonFlag = False,
) -> None:
    """Keep a note, and print its id."""
    note = sys.stdin.read().strip() if text == ["-"] else " ".join(text)
    with open_memory(scope=scope) as memory:
        id = memory.remember(note, supersedes=supersedes)
    if as_json:
        print_json({"id": id})
    else:
        print(id)


@app.command()
def forget(
    id: Annotated[str | None, typer.Argument(help="An entry, as list and search show it.")] = None,
    conversation: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A whole conversation: its entries, turns and log."),
    ] = None,
    scope: Scope = None,
    as_json: JsonFlag = False,
) -> None:
    """Erase an entry and all that repeats it, or a whole conversation, for good."""
    if (id is None) == (conversation is None):
        raise typer.BadParameter("Give an entry's id, or --conversation NAME.")
    with closing(open_database(home.store_location())) as database:
        memory = open_memory(database, scope)
        check_known(database, memory, id, conversation or "")
        count = memory.forget(id, conversation=conversation)
    if as_json:
        print_json({"forgotten": count})
    else:
        what = f"the conversation {conversation!r}, with {entries_of(count)}"
        if id is not None:
            what = f"{id}, and {entries_of(count - 1)} that said the same" if count > 1 else id
        out.print(printable(f"Forgot {what}."), soft_wrap=True)


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Default: stdout.", dir_okay=False)] = None,
    scope: Scope = None,
) -> None:
    """Write every entry of a scope as JSON Lines."""
    with open_memory(scope=scope) as memory:
        lines = (json.dumps(entry.to_json()) + "\n" for entry in memory.export())
        if file is None or str(file) == "-":
            sys.stdout.writelines(lines)
        else:
            with home.private_file(file).open("w", encoding="ascii") as target:
                target.writelines(lines)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="An export, or - for stdin.")],
    scope: Scope = None,
    as_json: JsonFlag = False,
) -> None:
    """Add exported entries to a scope. Duplicates merge."""
    data = sys.stdin.buffer if str(file) == "-" else file.open("rb")
    with data, open_memory(scope=scope) as memory:
        entries = read_entries(data, memory.scope)
        added = memory.restore(entries)
    if as_json:
        print_json({"imported": added, "duplicates": len(entries) - added})
    else:
        out.print(f"Imported {entries_of(added)}; {len(entries) - added:,} already known.")


def check_known(database: Database, memory: Memory, id: str | None, conversation: str) -> None:
    from midfold.analyst.conversations import Conversations

    if id is not None and memory.get(id) is None:
        raise MidfoldError(
            f"No entry has the id {id!r} in the scope {memory.scope!r}. "
            "`midfold memory search` shows ids; a conversation takes --conversation NAME."
        )
    if id is None and not memory.entries(conversation=conversation, limit=1):
        log = LogRepository(database, memory.scope, memory.holds)
        if not (is_name(conversation) and log.history(conversation)):
            Conversations(database, memory.scope).get(conversation)


def show(entries: Sequence[Entry], query: str, as_json: bool) -> None:
    if as_json:
        print_json([entry.to_json() for entry in entries])
        return
    for entry in entries:
        about = [f"{entry.date.astimezone():%Y-%m-%d %H:%M}", f"from the {entry.source}"]
        if entry.conversation:
            place = "" if entry.position is None else f" m{entry.position}"
            about.append(f"in {entry.conversation!r}{place}")
        if entry.superseded_by:
            about.append(f"superseded by {entry.superseded_by}")
        heading = Text.assemble((entry.id, "bold"), "  ", (printable(", ".join(about)), "dim"))
        out.print(heading, soft_wrap=True)
        lines = [f"asked: {entry.question}"] if entry.question else []
        lines += [entry.text, *([f"spans: {' '.join(entry.span_ids)}"] if entry.span_ids else [])]
        for line in lines:
            out.print(f"  {printable(excerpt(line, query, SHOWN_CHARACTERS))}", soft_wrap=True)


def entries_of(count: int) -> str:
    return "1 entry" if count == 1 else f"{count:,} entries"
