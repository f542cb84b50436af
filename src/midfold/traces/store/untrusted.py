"""What every backend does alike with untrusted SQL: its limits, its wording and its results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from midfold.traces.store.base import Annotation, QueryError, Table
from midfold.traces.store.log_rows import VISIBLE_LOG_COLUMNS
from midfold.traces.store.rows import VISIBLE_COLUMNS


@dataclass(frozen=True)
class QueryLimits:
    seconds: float = 30
    memory_bytes: int = 2 * 2**30
    result_bytes: int = 256 * 2**20


LIMITS = QueryLimits()
MAX_SQL_CHARACTERS = 100_000

_SHOWN = {"spans": VISIBLE_COLUMNS, "logs": VISIBLE_LOG_COLUMNS, "annotations": Annotation._fields}
SCHEMA = ", ".join(f"{name}({', '.join(columns)})" for name, columns in _SHOWN.items())
# Counting is slow to plan, so a query that names its spans many times may do without.
TABLES = (*_SHOWN, "recorded_spans")

ONLY_SELECT = "Only one SELECT statement is allowed, and it can change nothing."
OUT_OF_MEMORY = "The query needs too much memory. Select fewer columns, filter, or aggregate."
OUT_OF_TIME = "The query passed its time limit. Filter before joining, or aggregate."
TOO_LARGE = "The result is too large. Add a LIMIT, or select less."


def refuse_function(name: str) -> QueryError:
    return QueryError(f"The function {name} is not allowed.")


def refuse_table(name: str) -> QueryError:
    return QueryError(f"{name} cannot be read. The tables are {SCHEMA}.")


def check_text(sql: str) -> None:
    if len(sql) > MAX_SQL_CHARACTERS:
        raise QueryError(f"The query is longer than {MAX_SQL_CHARACTERS:,} characters.")
    if not sql.strip():
        raise QueryError("The query is empty. Try: SELECT name, count(*) FROM spans GROUP BY name")
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in sql):
        raise QueryError("The query holds a NUL or bytes that are not UTF-8. Remove them.")


def collect(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], max_rows: int | None, limits: QueryLimits
) -> Table:
    kept: list[tuple[Any, ...]] = []
    size = 0
    for row in rows:
        if len(kept) == max_rows:
            return Table(list(columns), kept, truncated=True)
        kept.append(tuple(map(_plain, row)))
        size += len(repr(kept[-1]))
        if size > limits.result_bytes:
            raise QueryError(TOO_LARGE)
    return Table(list(columns), kept)


def _plain(value: Any) -> Any:
    """A value that JSON can hold."""
    match value:
        case None | str() | int():
            return value
        case float() | Decimal():
            return float(value) if Decimal(value).is_finite() else None
        case list() | tuple():
            return [_plain(item) for item in value]
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)
