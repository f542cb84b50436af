"""Runs untrusted SQL, read-only and under limits, once ClickHouse's own parse of it is checked.

The query sees our tables as subqueries, and may name no real table.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from midfold.traces.store import untrusted
from midfold.traces.store.base import QueryError, Table
from midfold.traces.store.clickhouse.server import ClickHouseServer, ServerError, literal

DIALECT = "ClickHouse SQL; an attribute is JSONExtractString(attributes, 'http.method')."

_LINE = re.compile(r"( *)(\S+) ?(.*?)(?: \(alias .*?\))?(?: \(children \d+\))?")
_QUOTED = re.compile(r"'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`", re.DOTALL)
_IN = re.compile("(global)?(not)?(null)?in(ignoreset)?", re.IGNORECASE)
# These read files, other tables or the server's settings, call models, or have side effects.
_REFUSED_FUNCTIONS = re.compile(
    r"file|filesystem\w+|dict\w+|joinGet\w*|hasColumnInTable|ai[a-z]+|catboost\w+|sleep\w*|__\w+"
    r"|get\w*(Setting\w*|Macro|Header)|current_setting|showCertificate|generateSerialID",
    re.IGNORECASE,
)
_SYNTAX_ERROR = 62
_ADVICE = {
    159: untrusted.OUT_OF_TIME,
    160: untrusted.OUT_OF_TIME,
    241: untrusted.OUT_OF_MEMORY,
    396: untrusted.TOO_LARGE,
    47: "{cause}\nThe tables are " + untrusted.SCHEMA + ".",  # an unknown column
    60: "No such table. The tables are " + untrusted.SCHEMA + ".",
}


@dataclass
class _Node:
    kind: str
    name: str
    children: list["_Node"] = field(default_factory=list)


def run(
    server: ClickHouseServer, sql: str, tables: Mapping[str, str], max_rows: int | None
) -> Table:
    untrusted.check_text(sql)
    real_tables = {name for (name,) in server.rows("SHOW TABLES")} - set(untrusted.TABLES)
    limits = _limits(server)
    try:
        [(statement,)] = server.rows(f"SELECT formatQuerySingleLine({literal(sql)})")
        _check(_parse(server, statement), real_tables)
        page = "" if max_rows is None else f"LIMIT {max_rows + 1}"
        defined = ", ".join(f"{name} AS ({rows})" for name, rows in tables.items())
        lines = server.text(
            f"WITH {defined} SELECT * FROM ({statement}) {page} SETTINGS {limits}",
            "JSONCompactEachRowWithNames",
        )
    except ServerError as error:
        if error.code is None:
            raise
        raise QueryError(_advice(error, error.code)) from None
    rows = (json.loads(line) for line in lines.split("\n") if line)
    return untrusted.collect(next(rows), rows, max_rows, untrusted.LIMITS)


def _limits(server: ClickHouseServer) -> str:
    [(is_read_only,)] = server.rows("SELECT toUInt8(getSetting('readonly'))")
    return (
        f"max_execution_time = {untrusted.LIMITS.seconds}, "
        f"max_memory_usage = {untrusted.LIMITS.memory_bytes}, "
        f"max_result_bytes = {untrusted.LIMITS.result_bytes}, "
        "timeout_overflow_mode = 'throw', result_overflow_mode = 'throw', "
        "join_use_nulls = 1, output_format_json_quote_64bit_integers = 0"
        + ("" if is_read_only else ", readonly = 1")  # A read-only user may not set it.
    )


def _parse(server: ClickHouseServer, statement: str) -> _Node:
    """ClickHouse prints the tree a node a line, with names as they are."""
    if any(token[0] == "`" and "\\" in token for token in _QUOTED.findall(statement)):
        raise QueryError("A name in the query holds a control character. Choose a plainer one.")
    if not statement.startswith(("SELECT ", "WITH ", "(")):
        raise QueryError(untrusted.ONLY_SELECT)
    try:
        explain = f"SELECT * FROM (EXPLAIN AST SELECT * FROM ({statement}))"
        tree = server.text(explain, "TabSeparatedRaw")
    except ServerError as error:
        if error.code == _SYNTAX_ERROR:  # It parses by itself, but not as a subquery.
            raise QueryError("FORMAT and INTO OUTFILE are not allowed.") from None
        raise
    path = [_Node("", "")]
    for line in tree.split("\n"):
        if parts := _LINE.fullmatch(line):
            node, depth = _Node(parts[2], parts[3]), len(parts[1])
            path[depth].children.append(node)
            path[depth + 1 :] = [node]
    [root] = path[0].children
    return root


def _check(root: _Node, real_tables: Collection[str]) -> None:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.children
        if node.kind == "Set":
            raise QueryError("SETTINGS is not allowed.")
        if node.kind == "ColumnsApplyTransformer":  # The tree does not show its function.
            raise QueryError("APPLY is not allowed. Name each column.")
        is_table = node.kind == "TableIdentifier" and node.name != "system.one"  # as in SELECT 1
        if is_table and ("." in node.name or node.name in real_tables):
            raise untrusted.refuse_table(node.name)
        if node.kind == "TableExpression":
            source = node.children[0]
            if source.kind == "Function" and source.name != "numbers":
                raise untrusted.refuse_table(f"{source.name}()")
        if node.kind == "Function":
            _check_call(node.name, node.children[0].children if node.children else [])


def _check_call(name: str, arguments: list[_Node]) -> None:
    # A bare name can stand for a lambda, as in arrayMap(lower, words).
    passed = [arguments[0].name] if len(arguments) > 1 and arguments[0].kind == "Identifier" else []
    if refused := next(filter(_REFUSED_FUNCTIONS.fullmatch, [name, *passed]), None):
        raise untrusted.refuse_function(refused)
    if _IN.fullmatch(name) and arguments and arguments[-1].kind == "Identifier":  # maybe a table
        raise QueryError("After IN, write a list or a SELECT. For an array, use has().")


def _advice(error: ServerError, code: int) -> str:
    if "Multi-statements" in error.cause:
        return untrusted.ONLY_SELECT
    return _ADVICE.get(code, "{cause}\nThis is " + DIALECT).format(cause=error.cause)
