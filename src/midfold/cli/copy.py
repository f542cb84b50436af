"""`midfold copy`: copy the embedded home to the stores that the environment names."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import typer

from midfold import home
from midfold.analyst.conversations import Conversations
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, err, out, print_json
from midfold.context.repository import LogRepository
from midfold.context.schema import TABLES as LOG_KEYS
from midfold.errors import MidfoldError
from midfold.memory import Memory
from midfold.memory.repository import prepare, scopes
from midfold.store import open_database
from midfold.store.copying import copy_table
from midfold.store.database import Database
from midfold.traces.store import open_spans
from midfold.traces.store.copying import copy_spans

# What is copied row for row: its name in the report, its table and the table's key.
TABLES: list[tuple[str, str, Sequence[str]]] = [
    ("conversations", "saved_conversations", ["scope", "name"]),
    ("turns", "saved_turns", ["id"]),
    ("logs", "log_heads", LOG_KEYS["log_heads"]),
    ("log_messages", "log_positions", LOG_KEYS["log_positions"]),
    ("log_texts", "log_bodies", LOG_KEYS["log_bodies"]),
    ("log_states", "log_decisions", LOG_KEYS["log_decisions"]),
    ("forgotten_ids", "memory_forgotten", ["scope", "conversation", "id"]),
    ("attached_logs", "memory_logs", ["path"]),
    ("memory_ids", "memory_identities", ["id"]),
]
# The engine's log of a conversation, in words that cannot be taken for log records.
LABELS = {
    "logs": "histories",
    "log_messages": "messages in histories",
    "log_texts": "texts of messages",
    "log_states": "layouts of histories",
    "attached_logs": "links from memory to histories",
}
CHANGING = ("saved_conversations", "saved_turns")

app = new_app()


class CopiedTable(NamedTuple):
    what: str
    expected: int
    arrived: int


@app.command()
def copy(as_json: JsonFlag = False) -> None:
    """Copy this home's conversations and memory to $MIDFOLD_STORE, and its spans and logs to
    $MIDFOLD_TRACES, and verify the counts. The home stays as it is. Safe to repeat.
    """
    moves = [
        (copy_store, home.data_folder() / "midfold.db", home.store_location()),
        (copy_traces, home.data_folder() / "traces", home.traces_location()),
    ]
    moves = [move for move in moves if Path(move[2]).absolute() != move[1].absolute()]
    if not moves:
        raise typer.BadParameter(
            "Set MIDFOLD_STORE, MIDFOLD_TRACES or both to where the copy goes."
        )
    if not any(origin.exists() for _, origin, _ in moves):
        raise MidfoldError(
            f"There is nothing to copy in {home.data_folder()}. Is MIDFOLD_HOME right?"
        )
    counts = {}
    for move, origin, target in moves:
        for what, expected, arrived in move(origin, target) if origin.exists() else ():
            label = LABELS.get(what, what.replace("_", " "))
            if arrived != expected:
                raise MidfoldError(
                    f"The copy has {arrived:,} of {expected:,} {label}. "
                    "Stop whatever writes to either store, delete from the target any "
                    "conversation that has changed since an earlier copy, and copy again."
                )
            counts[what] = arrived
            if not as_json:
                out.print(f"{arrived:>11,}  {label}")
    if as_json:
        print_json(counts)
    else:
        out.print("Copied and verified.")


def copy_store(path: Path, location: str) -> Iterator[CopiedTable]:
    with closing(open_database(path)) as origin, closing(open_database(location)) as target:
        for database in (origin, target):
            for create_tables in (Conversations, LogRepository, prepare):
                create_tables(database)
        refuse_clashes(origin, target)
        for what, table, key in TABLES:
            yield CopiedTable(what, *copy_table(origin, target, table, key, table in CHANGING))
        yield copy_memory(origin, target)


def refuse_clashes(origin: Database, target: Database) -> None:
    """Two people's conversations of one name must not be spliced together."""
    for sql in (
        "SELECT scope, name, created FROM saved_conversations",
        "SELECT scope, conversation, version FROM log_heads",
    ):
        there = {(scope, name): mark for scope, name, mark in target.read(sql)}
        for scope, name, mark in origin.read(sql):
            if there.get((scope, name), mark) != mark:
                raise MidfoldError(
                    f"The target has another conversation named {name!r} in the scope {scope!r}, "
                    "or another state of it, so nothing was copied. "
                    "Delete one of the two with `midfold memory forget --conversation NAME`."
                )


def copy_memory(origin: Database, target: Database) -> CopiedTable:
    """Entry by entry, since each backend builds a search index of its own."""
    expected = arrived = 0
    for scope in scopes(origin):
        here, there = Memory(origin, scope), Memory(target, scope)
        there.restore(here.export())
        ids = {entry.id for entry in here.export()}
        expected += len(ids)
        arrived += sum(entry.id in ids for entry in there.export())
    return CopiedTable("memory_entries", expected, arrived)


def copy_traces(folder: Path, location: str) -> Iterator[CopiedTable]:
    with open_spans(folder) as origin, open_spans(location) as target, err.status("Copying spans"):
        copied = copy_spans(origin, target)
        tallies = [
            CopiedTable("spans", origin.totals().spans, copied.spans),
            CopiedTable("annotations", len(origin.annotations()), copied.annotations),
        ]
        if logs := sum(source.logs for source in origin.sources()):
            tallies.append(CopiedTable("log_records", logs, copied.logs))
    yield from tallies
