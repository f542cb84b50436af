"""Rows of CSV, as programs and spreadsheets save it, and of Parquet."""

import csv
import io
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from midfold.traces.readers.fields import TextRow
from midfold.traces.readers.problems import TOO_DEEP, Place, Record, Unreadable
from midfold.traces.wording import counted

MAX_LINE = 64 * 2**20  # characters
_LINES_ABOVE_HEADER = 30
_DELIMITERS = ",;\t|"
_DUCKDB = {"memory_limit": "512MB", "threads": "1", "autoinstall_known_extensions": "false"}
_NULLS = {"", "NULL", "null", "\\N", "NaN", "nan", "NaT", "<NA>", "#N/A"}


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]
    is_spaced: bool  # a space follows each delimiter


def find_header(head: str, is_known: Callable[[Record], bool]) -> Header | None:
    """The first line that names the columns of a known format. A title may stand above it."""
    lines = islice(io.StringIO(head, newline=None), _LINES_ABOVE_HEADER)
    for number, line in enumerate(lines, start=1):
        if line.lstrip().startswith(("{", "[")):
            break
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            columns = [cell.strip() for cell in cells]
            if is_known(dict.fromkeys(columns)):
                return Header(number, delimiter, columns, f"{delimiter} " in line)
    return None


def csv_rows(text: TextIO, header: Header, place: Place) -> Iterator[Record]:
    csv.field_size_limit(MAX_LINE)
    lines = _lines(text)
    for _ in range(header.line):
        next(lines)
    reader = csv.reader(
        lines, delimiter=header.delimiter, skipinitialspace=header.is_spaced, strict=True
    )
    while True:
        place.line = header.line + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            is_cut = "end of data" in str(error)
            reason = "a row that is cut off" if is_cut else f"not valid CSV ({error})"
            last = header.line + reader.line_num  # A stray quote takes the next rows with it.
            place.skip(f"{reason}, and all to line {last}" if last > place.line else reason)
            continue
        if not "".join(cells).strip() or cells == header.columns:
            continue
        if len(cells) < len(header.columns) or any(cells[len(header.columns) :]):
            place.skip(f"a row of {counted(len(cells), 'cell')}, not {len(header.columns)}")
        else:
            pairs = zip(header.columns, cells, strict=False)
            yield TextRow((name, None if cell in _NULLS else cell) for name, cell in pairs)


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            raise Unreadable(f"a line over the limit of {MAX_LINE >> 20} MB")
        yield line


def parquet_rows(stream: io.BufferedReader) -> Iterator[Record]:
    """From a copy, since DuckDB needs a file that it can seek in and reads a name as a pattern."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={**_DUCKDB}) as database:
        path = Path(folder, "spans.parquet")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        try:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            source = "read_parquet($1, hive_partitioning = false)"
            schema = database.execute(f"DESCRIBE FROM {source}", [str(path)]).fetchall()
            columns = ", ".join(_as_text(*column[:2]) for column in schema)
            query = f"SELECT to_json(whole_row) FROM (SELECT {columns} FROM {source}) whole_row"
            rows = database.execute(query, [str(path)])
            while batch := rows.fetchmany(256):
                yield from (json.loads(row) for (row,) in batch)
        except duckdb.Error as error:
            reason = str(error).partition("\n")[0].replace(str(path), "")[:120]
            raise Unreadable(f"Parquet that is cut off or damaged ({reason})") from None
        except RecursionError:
            raise Unreadable(f"Parquet that is {TOO_DEEP}") from None


def _as_text(column: str, column_type: str) -> str:
    name = '"' + column.replace('"', '""') + '"'
    is_binary_id = column_type == "BLOB" and column.lower().endswith("id")
    return f"hex({name}) AS {name}" if is_binary_id else name
