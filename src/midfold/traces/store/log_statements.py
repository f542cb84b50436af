"""The store's own SELECTs over logs, which read a table named `stored_logs`."""

from collections.abc import Collection
from dataclasses import replace

from midfold.traces.log import LogRecord
from midfold.traces.store.log_rows import STORED_FOR_NULL, VISIBLE_LOG_COLUMNS
from midfold.traces.store.rows import STORED_COLUMNS
from midfold.traces.store.statements import END, Statements, integer, page

MASKED_LOG_COLUMNS = ("service", "body", "pattern", "attributes", "resource")


def with_tables(sql: Statements, spans: str, logs: str, messages: str | None) -> str:
    """The WITH clause of every statement, from a SELECT of each table.

    `recorded` is the spans as they came, and `stored` the same with the messages that came as
    logs. `messages` selects at least the logs that hold any, and is None if none does.
    """
    stored = _with_messages(sql, messages) if messages else "SELECT * FROM recorded"
    tables = {"recorded": spans, "stored": stored, "stored_logs": logs}
    return "WITH " + ", ".join(f"{name} AS {sql.inlined} ({rows})" for name, rows in tables.items())


def visible(sql: Statements) -> dict[str, str]:
    """A SELECT for each table of untrusted queries but the annotations."""
    logs = _selected(sql, VISIBLE_LOG_COLUMNS, "true")
    return {
        "spans": sql.visible(),
        "recorded_spans": replace(sql, is_plain=True).visible(),
        "logs": sql.with_masks(logs, MASKED_LOG_COLUMNS),
    }


def find(sql: Statements, wanted: dict[str, str | None], limit: int | None) -> str:
    equal = (sql.one_of(column, [value]) for column, value in wanted.items() if value is not None)
    rows = _selected(sql, LogRecord._fields, " AND ".join(equal) or "true")
    return f"{rows} ORDER BY time_ns, position {page(limit)}"


def sources(sql: Statements) -> str:
    return f"SELECT source, count(*) FROM ({_selected(sql, ['source'], 'true')}) GROUP BY source"


def prunable(sql: Statements, before_ns: int | None, names: Collection[str] | None) -> str:
    """A record is as old as its trace. One with no stored trace has an age of its own."""
    conditions = [sql.where()]
    if before_ns is not None:
        conditions.append(
            f"({sql.prunable(before_ns, None)} OR (time_ns < {integer(before_ns)} "
            "AND trace_id NOT IN (SELECT trace_id FROM stored)))"
        )
    if names is not None:
        conditions.append(sql.one_of("source", names))
    return " AND ".join(conditions)


def _selected(sql: Statements, columns: Collection[str], condition: str) -> str:
    """A record of no trace is in scope while the scope's spans ran, by its service or import."""
    listed = ", ".join(
        f"nullIf(l.{name}, {STORED_FOR_NULL[name]}) AS {name}" if name in STORED_FOR_NULL else name
        for name in columns
    )
    if sql.scope is None:
        return f"SELECT {listed} FROM (SELECT * FROM stored_logs WHERE {condition}) l"
    return f"""
        SELECT {listed} FROM (
            WITH seen AS (
                SELECT service, source, min(start_ns) AS first_ns, max({END}) AS last_ns
                FROM recorded WHERE {sql.where()} GROUP BY service, source)
            SELECT * FROM stored_logs WHERE {condition} AND ({sql.where()} OR (
                trace_id = '' AND time_ns >= (SELECT min(first_ns) FROM seen)
                AND time_ns <= (SELECT max(last_ns) FROM seen)
                AND (service IN (SELECT service FROM seen) OR source IN (SELECT source FROM seen))))
        ) l"""


def _with_messages(sql: Statements, messages: str) -> str:
    """Joined on reading, since a span and its logs arrive in either order.

    Told not to record content, an instrumentation still sends each message's role. That is no
    input: every call would seem to repeat the one before it.
    """
    sent = """CASE WHEN position('"content":' IN m.sent) > 0 THEN '[' || m.sent || ']' END"""
    columns = {column: f"r.{column}" for column in STORED_COLUMNS} | {
        "input": f"coalesce(r.input, {sent})",
        "output": "coalesce(r.output, '[' || nullIf(m.received, '') || ']')",
        "input_hash": f"coalesce(r.input_hash, {sql.hashed(sent)})",
    }
    return f"""
        SELECT {", ".join(f"{value} AS {column}" for column, value in columns.items())}
        FROM recorded r LEFT JOIN (
            SELECT trace_id, span_id, {sql.joined("input", "time_ns, position")} AS sent,
                {sql.joined("output", "time_ns, position")} AS received
            FROM ({messages}) WHERE input IS NOT NULL OR output IS NOT NULL
            GROUP BY trace_id, span_id
        ) m ON r.trace_id = m.trace_id AND r.span_id = m.span_id"""
