"""Rows of CSV, as programs and spreadsheets save it, and of Parquet."""

import csv
import io
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from midfold.files.limits import Allowance
from midfold.files.problems import TOO_DEEP, Place, Record, Unreadable
from midfold.files.streams import HEAD
from midfold.traces.readers.decimals import Decimals
from midfold.traces.readers.fields import TextRow
from midfold.traces.wording import counted

MAX_LINE = 64 * 2**20  # characters
_LINES_ABOVE_HEADER = 30
_DELIMITERS = ",;\t|"
_DUCKDB = {"memory_limit": "512MB", "threads": "1", "autoinstall_known_extensions": "false"}
_PLAIN_TYPES = {"VARCHAR", "BIGINT", "UBIGINT", "INTEGER", "BOOLEAN"}  # read with no JSON between
_NULLS = {"", "NULL", "null", "\\N", "NaN", "nan", "NaT", "<NA>", "#N/A"}


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]
    is_spaced: bool  # a space follows each delimiter
    decimals: Decimals


def find_header(head: str, is_known: Callable[[Record], bool]) -> Header | None:
    """The first line that names the columns of a known format. A title may stand above it."""
    is_cut = len(head) > HEAD // 8  # Part of a number would mislead.
    text = io.StringIO((head.rpartition("\n")[0] or head) if is_cut else head, newline=None)
    for number, line in enumerate(islice(text, _LINES_ABOVE_HEADER), start=1):
        if line.lstrip().startswith(("{", "[")):
            break
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            columns = [cell.strip() for cell in cells]
            if is_known(dict.fromkeys(columns)):
                decimals = Decimals(columns, delimiter)
                with suppress(csv.Error):
                    for row in csv.reader(text, delimiter=delimiter, skipinitialspace=True):
                        decimals.learn(row)
                return Header(number, delimiter, columns, f"{delimiter} " in line, decimals)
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
            continue
        try:
            pairs = zip(header.columns, header.decimals.plain(cells), strict=False)
        except Unreadable as error:
            place.skip(str(error))
        else:
            yield TextRow((name, None if cell in _NULLS else cell) for name, cell in pairs)


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            raise Unreadable(f"a line over the limit of {MAX_LINE >> 20} MB")
        yield line


def parquet_rows(stream: io.BufferedReader, allowance: Allowance | None) -> Iterator[Record]:
    """From a copy, since DuckDB needs a file that it can seek in and reads a name as a pattern."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={**_DUCKDB}) as database:
        path = Path(folder, "spans.parquet")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        try:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            if allowance:  # One value in a dictionary can fill any number of rows.
                limit = min(4 * allowance.unpacked_bytes.limit, 512 * 2**20)
                database.execute(f"SET memory_limit = '{limit}B'")
            source = "read_parquet($1, hive_partitioning = false)"
            schema = database.execute(f"DESCRIBE FROM {source}", [str(path)]).fetchall()
            if not allowance and all(column[1] in _PLAIN_TYPES for column in schema):
                rows = database.execute(f"FROM {source}", [str(path)])
                names = [column[0] for column in schema]
                while some := rows.fetchmany(256):
                    yield from (dict(zip(names, row, strict=True)) for row in some)
                return
            columns = ", ".join(_as_text(*column[:2]) for column in schema)
            query = f"SELECT to_json(whole_row) FROM (SELECT {columns} FROM {source}) whole_row"
            rows = database.execute(query, [str(path)])
            while row := rows.fetchone():
                if allowance:
                    allowance.charge(row[0].encode())
                yield json.loads(row[0])
        except duckdb.OutOfMemoryException:
            raise Unreadable("Parquet whose rows unpack to too much") from None
        except duckdb.Error as error:
            reason = str(error).partition("\n")[0].replace(str(path), "")[:120]
            raise Unreadable(f"Parquet that is cut off or damaged ({reason})") from None
        except RecursionError:
            raise Unreadable(f"Parquet that is {TOO_DEEP}") from None


def _as_text(column: str, column_type: str) -> str:
    name = '"' + column.replace('"', '""') + '"'
    is_binary_id = column_type == "BLOB" and column.lower().endswith("id")
    return f"hex({name}) AS {name}" if is_binary_id else name
