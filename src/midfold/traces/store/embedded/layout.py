"""The columns of a segment file, and the tables that the files make up.

A span's input and output are usually attributes too, and are most of its size. Such a text is
stored once, in the attributes, with a JSON pointer to it: that halves the work of writing.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from midfold.traces.store import log_statements
from midfold.traces.store.embedded import engine
from midfold.traces.store.log_rows import STORED_LOG_COLUMNS
from midfold.traces.store.rows import STORED_COLUMNS, Row
from midfold.traces.store.statements import Statements

COLUMNS = (*STORED_COLUMNS, "input_at", "output_at")
# A file's name starts with what it holds. Logs with a model call's messages are kept apart, so
# that reading spans reads no others.
SPAN_FILE, LOG_FILE, MESSAGE_FILE = "", "logs-", "messages-"

_INPUT, _OUTPUT = COLUMNS.index("input"), COLUMNS.index("output")
_WORTH_A_POINTER = 256  # characters


def pack(row: Row) -> list[Any]:
    """The values of COLUMNS."""
    span, values = row.span, [*row.stored(), None, None]
    if len(span.input or "") >= _WORTH_A_POINTER or len(span.output or "") >= _WORTH_A_POINTER:
        attributes = _parsed(span.attributes)
        for text_at, pointer_at in ((_INPUT, -2), (_OUTPUT, -1)):
            if pointer := _pointer_to(values[text_at], attributes):
                values[text_at], values[pointer_at] = None, pointer
    return values


def prefix_of(name: str) -> str:
    return name[: name.find("-") + 1]


def with_tables(sql: Statements, files: Sequence[Path]) -> str:
    spans, logs, messages = (
        [file for file in files if prefix_of(file.name) == prefix]
        for prefix in (SPAN_FILE, LOG_FILE, MESSAGE_FILE)
    )
    logs += messages
    return log_statements.with_tables(
        sql,
        unpacked(spans),
        engine.scan(logs) if logs else engine.no_rows(STORED_LOG_COLUMNS),
        engine.scan(messages) if messages else None,
    )


def unpacked(files: Sequence[Path]) -> str:
    """A SELECT of STORED_COLUMNS from these segments."""
    if not files:
        return engine.no_rows(STORED_COLUMNS)
    texts = (f"coalesce({name}, attributes->>{name}_at) AS {name}" for name in ("input", "output"))
    return (
        f"SELECT * EXCLUDE (input_at, output_at) REPLACE ({', '.join(texts)}) "
        f"FROM ({engine.scan(files)})"
    )


def _parsed(attributes: str) -> dict[str, Any]:
    try:
        parsed = orjson.loads(attributes)
    except orjson.JSONDecodeError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _pointer_to(text: str | None, attributes: dict[str, Any]) -> str | None:
    if text:
        for key, value in attributes.items():
            if value == text and key.replace(".", "_").isidentifier():  # so it needs no escapes
                return f"/{key}"
    return None
