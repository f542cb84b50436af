"""Runs untrusted SQL in a DuckDB of its own, which can open the segments and nothing else.

The segments hold every trace, so a scope holds only if queries reach them through the view alone.
DuckDB's own parse of the query is therefore checked for every table that it names.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from midfold.text.lines import one_line
from midfold.traces.store import log_statements, untrusted
from midfold.traces.store.base import Annotation, QueryError, Table
from midfold.traces.store.embedded import engine, layout
from midfold.traces.store.statements import Statements

DIALECT = "DuckDB SQL; an attribute is attributes->>'http.method'."

_TABLE_FUNCTIONS = {"unnest", "json_each", "json_tree", "range", "generate_series"}
# These tell of the engine and its files rather than of the rows in scope, or have side effects.
_REFUSED_FUNCTIONS = re.compile(
    "stats|json_serialize_plan|current_setting|write_log|sleep_ms|pg_.*|format_type|get_block_size"
)
_QUERY_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
MAX_THREADS = 8
_PLAIN_NAME = re.compile(r"[\w -]+")


@dataclass(frozen=True)
class UntrustedQuery:
    sql: str
    files: Sequence[Path]
    statements: Statements  # for the scope and the masks
    annotations: Sequence[Annotation]
    max_rows: int | None
    limits: untrusted.QueryLimits


def run_untrusted(query: UntrustedQuery) -> Table:
    statements, limits = query.statements, query.limits
    with engine.connect(
        memory_limit=f"{limits.memory_bytes}B",
        threads=min(os.cpu_count() or 1, MAX_THREADS),
    ) as duck:
        named = _checked_tables(_parse(duck, query.sql))
        if statements.is_masked:
            engine.define_masked(duck)
        tables = layout.with_tables(statements, query.files)
        labels = engine.load(duck, Annotation._fields, query.annotations)
        for name, rows in log_statements.visible(statements).items():
            if name in named:
                duck.execute(f"CREATE VIEW {name} AS {tables} {rows}")
        duck.execute(
            f"CREATE TABLE annotations AS {labels};"
            f"SET TimeZone = 'UTC'; SET max_execution_time = {int(limits.seconds * 1000)}"
        )
        engine.confine(duck, query.files)
        try:
            columns = [column[0] for column in duck.execute(query.sql).description]
            return untrusted.collect(columns, engine.fetch(duck), query.max_rows, limits)
        except duckdb.IOException:
            raise
        except (duckdb.Error, OverflowError, ValueError) as error:
            raise QueryError(_advice(error)) from error


def _parse(duck: engine.Connection, sql: str) -> Any:
    [(serialized,)] = duck.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    try:
        parsed = json.loads(serialized)
    except RecursionError:
        raise QueryError("The query is nested too deeply. Simplify it.") from None
    if parsed.get("error_type") == "parser":
        raise QueryError(f"Cannot parse the query: {parsed['error_message']}. Write {DIALECT}")
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise QueryError(untrusted.ONLY_SELECT)
    return parsed["statements"][0]


def _checked_tables(statement: Any) -> set[str]:
    """The tables that it names. Refuses all but reads of ours."""
    named = set()
    for node, defined in _nodes(statement):
        kind = node.get("type")
        if kind == "BASE_TABLE":
            name = ".".join(node["qualified_name"]["path"])
            if name.lower() not in defined:
                raise untrusted.refuse_table(name)
            named.add(name.lower())
        elif kind == "TABLE_FUNCTION":
            name = node["function"].get("function_name", "")
            if name.lower() not in _TABLE_FUNCTIONS:
                raise untrusted.refuse_table(f"{name}()")
        elif kind == "SHOW_REF" and not node.get("query"):
            raise QueryError(f"The tables are {untrusted.SCHEMA}.")
        elif isinstance(kind, str) and kind.endswith("_NODE") and kind not in _QUERY_NODES:
            raise QueryError(untrusted.ONLY_SELECT)
        elif _REFUSED_FUNCTIONS.fullmatch(node.get("function_name", "").lower()):
            raise untrusted.refuse_function(node["function_name"])
    return named


def _nodes(statement: Any) -> Iterator[tuple[dict[str, Any], frozenset[str]]]:
    """Every node, with the table names that are defined for it."""
    pending = [(statement, frozenset(untrusted.TABLES))]
    while pending:
        node, defined = pending.pop()
        if isinstance(node, list):
            pending += [(child, defined) for child in node]
        elif isinstance(node, dict):
            names = [entry["key"].lower() for entry in node.get("cte_map", {}).get("map", [])]
            defined |= set(map(_own_name, names))
            yield node, defined
            pending += [(child, defined) for child in node.values()]


def _own_name(name: str) -> str:
    """Inside its own definition, a WITH name would mean the file or system view so named."""
    if not _PLAIN_NAME.fullmatch(name) or name.startswith(("duckdb_", "pg_", "sqlite_", "pragma_")):
        raise QueryError(f"Choose a plainer name than {name} in WITH.")
    return name


def _advice(error: Exception) -> str:
    if isinstance(error, duckdb.InterruptException):
        return untrusted.OUT_OF_TIME
    if isinstance(error, duckdb.OutOfMemoryException) or "bad_alloc" in str(error):
        return untrusted.OUT_OF_MEMORY
    message = one_line(str(error).split("\n\nLINE")[0], 400)
    if "Referenced column" in message or "does not have a column" in message:
        return f"{message}\nThe tables are {untrusted.SCHEMA}."
    return f"{message}\nThis is {DIALECT}"
