"""In-memory DuckDB: its settings, its way of writing SQL, and segments as a table."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import orjson

from midfold.masking import mask
from midfold.traces.span import valid_text
from midfold.traces.store.statements import Statements

Connection = duckdb.DuckDBPyConnection

_TYPES = {
    **dict.fromkeys(("start_ns", "duration_ns", "input_tokens", "output_tokens"), "BIGINT"),
    **dict.fromkeys(("input_hash", "fingerprint", "time_ns", "position"), "BIGINT"),
    **dict.fromkeys(("cached_tokens", "cache_write_tokens", "cache_write_1h_tokens"), "BIGINT"),
    "is_error": "BOOLEAN",
    **dict.fromkeys(("number", "cost"), "DOUBLE"),
}
_NUMPY_TYPES = {"BIGINT": "int64", "BOOLEAN": "bool", "DOUBLE": "float64"}
MAX_IN_LIST = 100  # Beyond it, one JSON literal is parsed faster than a list.


@dataclass(frozen=True)
class DuckStatements(Statements):
    inlined = "NOT MATERIALIZED"

    def text(self, value: str) -> str:
        return literal(valid_text(value))

    def contains(self, column: str, part: str) -> str:
        return f"regexp_matches({column}, {self.text(part)}, 'il')"  # in any case, and literally

    def replaced(self, expression: str, pattern: str, replacement: str) -> str:
        return f"regexp_replace({expression}, {literal(pattern)}, {literal(replacement)}, 'g')"

    def masked(self, text: str) -> str:
        return f"masked({text})"

    def attribute(self, attributes: str, key: str) -> str:
        pointer = "/" + key.replace("~", "~0").replace("/", "~1")
        return f"json_extract_string({attributes}, {self.text(pointer)})"

    def joined(self, column: str, order: str) -> str:
        return f"string_agg({column}, ',' ORDER BY {order})"

    def quantile(self, column: str, share: float) -> str:
        return f"quantile_disc({column}, {share})"

    def hashed(self, text: str) -> str:
        return f"CASE WHEN {text} IS NOT NULL THEN CAST(hash({text}) >> 1 AS BIGINT) END"

    def one_of(self, column: str, values: Collection[str]) -> str:
        if len(values) <= MAX_IN_LIST:
            return super().one_of(column, values)
        listed = literal(orjson.dumps([valid_text(value) for value in values]).decode())
        return f"""{column} IN (SELECT unnest(from_json({listed}, '["VARCHAR"]')))"""


def literal(value: str | Path) -> str:
    quoted = "'" + str(value).replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in quoted else quoted


def connect(folder: Path | None = None, **settings: Any) -> Connection:
    """What outgrows memory spills into `folder`, the store's own, where other users cannot look."""
    defaults: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        # Caching and reading ahead are for remote files, and double the cost of local ones.
        "enable_external_file_cache": False,
        "async_threads": 0,
        "pandas_analyze_sample": 0,  # Python values arrive as text, for `load` to cast.
        "temp_directory": str(folder / f"spill-{uuid.uuid4().hex}") if folder else "",
    }
    connection = duckdb.connect(config=defaults | settings)
    # parquet_metadata_cache stays off: it never lets go of a file, and each request makes one.
    connection.execute("SET GLOBAL disable_parquet_prefetching = true")
    return connection


def define_masked(connection: Connection) -> None:
    """As SQL, the rules would be compiled again for each column of each query."""
    connection.create_function("masked", mask, ["VARCHAR"], "VARCHAR")


def scan(files: Sequence[Path]) -> str:
    """A SELECT of every row in these segments."""
    listed = ", ".join(literal(_without_patterns(file)) for file in files)
    return f"SELECT * FROM read_parquet([{listed}], hive_partitioning = false)"


def confine(connection: Connection, files: Sequence[Path]) -> None:
    """From now on, the connection reaches these segments' folder and nothing else."""
    folders = {file.parent for file in files}
    allowed = ", ".join(map(literal, [*map(str, folders), *map(_without_patterns, folders)]))
    connection.execute(
        f"SET allowed_directories = [{allowed}];"
        "SET enable_external_access = false; SET lock_configuration = true"
    )


def load(connection: Connection, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """A SELECT of these Python rows, good until the next `load` on this connection."""
    if not rows:
        return no_rows(columns)
    import numpy as np  # Reading does without it, and starts sooner.

    arrays = {}
    for column, values in zip(columns, zip(*rows, strict=True), strict=True):
        # DuckDB turns each Python object into text, so numbers and empty columns avoid that.
        if not (missing := values.count(None)) and column in _TYPES:
            arrays[column] = np.array(values, _NUMPY_TYPES[_TYPES[column]])
        elif missing < len(values):
            arrays[column] = np.fromiter(values, object, len(values))
    connection.register("loaded", arrays)
    typed = (_typed(column if column in arrays else "NULL", column) for column in columns)
    return f"SELECT {', '.join(typed)} FROM loaded"


def fetch(connection: Connection) -> Iterator[tuple[Any, ...]]:
    while rows := connection.fetchmany(512):
        yield from rows


def fetch_all(connection: Connection, statement: str) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        return cursor.execute(statement).fetchall()


def no_rows(columns: Sequence[str]) -> str:
    return f"SELECT {', '.join(_typed('NULL', column) for column in columns)} WHERE false"


def _typed(value: str, column: str) -> str:
    return f"CAST({value} AS {_TYPES.get(column, 'VARCHAR')}) AS {column}"


def _without_patterns(file: Path) -> str:
    """DuckDB reads a path as a glob, and a home folder may be named "[old]"."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(file))
