"""`midfold sql`: one SELECT over the spans and logs."""

import json
import sys
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Table as RichTable
from rich.text import Text

from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, out, print_json, printable, warn
from midfold.files.text import decode
from midfold.text.lines import clip
from midfold.traces.store import open_spans
from midfold.traces.store.base import Table

SHOWN_ROWS = 200
SHOWN_CHARACTERS = 200

app = new_app()


@app.command()
def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="The SELECT, or - for stdin.")],
    as_json: JsonFlag = False,
) -> None:
    """Run one SELECT over the tables `spans`, `logs` and `annotations`.

    \b
    midfold sql "SELECT * FROM spans LIMIT 1"
    midfold sql "SELECT name, count(*) FROM spans WHERE is_error GROUP BY name"
    """
    if query == "-":
        query = decode(sys.stdin.buffer).read()
    with open_spans() as store:
        result = store.query(query, max_rows=None if as_json else SHOWN_ROWS)
    if as_json:
        names = distinct_names(result.columns)
        print_json([dict(zip(names, row, strict=True)) for row in result.rows])
    else:
        print_result(result)


def distinct_names(columns: list[str]) -> list[str]:
    """A join may give two columns one name, and an object would keep only the last."""
    names: list[str] = []
    for column in columns:
        name, copies = column, 0
        while name in names or (copies and name in columns):
            copies += 1
            name = f"{column}_{copies}"
        names.append(name)
    return names


def print_result(result: Table) -> None:
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, column in enumerate(result.columns):
        is_numeric = any(type(row[position]) in (int, float) for row in result.rows)
        table.add_column(Text(printable(column)), justify="right" if is_numeric else "left")
    for row in result.rows:
        table.add_row(*map(cell, row))
    table.width = out.measure(table, options=out.options.update_width(sys.maxsize)).maximum
    if out.is_terminal and table.width > out.width:
        print_records(result)
    else:
        out.print(table, crop=False)
    if result.truncated:
        warn(f"These are the first {SHOWN_ROWS} rows. --json prints them all.")


def print_records(result: Table) -> None:
    """For rows too wide for the terminal, where squeezed columns would cut ids apart."""
    for number, row in enumerate(result.rows, 1):
        record = RichTable.grid(padding=(0, 2))
        record.add_column(style="bold")
        record.add_column(overflow="fold")
        for column, value in zip(result.columns, row, strict=True):
            record.add_row(Text(printable(column)), cell(value))
        out.rule(f"row {number}", align="left", style="dim")
        out.print(record)


def cell(value: Any) -> Text:
    if value is None:
        return Text("NULL", style="dim")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Text(printable(clip(text, SHOWN_CHARACTERS)).replace("\n", "\\n"))
