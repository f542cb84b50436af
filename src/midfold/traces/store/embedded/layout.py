"""The columns of a segment file.

A span's input and output are usually attributes too, and are most of its size. Such a text is
stored once, in the attributes, with a JSON pointer to it: that halves the work of writing.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from midfold.traces.store.embedded import engine
from midfold.traces.store.rows import STORED_COLUMNS, Row

COLUMNS = (*STORED_COLUMNS, "input_at", "output_at")

_INPUT, _OUTPUT = COLUMNS.index("input"), COLUMNS.index("output")
_WORTH_A_POINTER = 256  # characters


def pack(row: Row) -> list[Any]:
    """The values of COLUMNS."""
    span, values = row.span, list(row.stored())
    is_long = max(len(span.input or ""), len(span.output or "")) >= _WORTH_A_POINTER
    attributes = _parsed(span.attributes) if is_long else {}
    for position in (_INPUT, _OUTPUT):
        values.append(pointer := _pointer_to(values[position], attributes))
        if pointer:
            values[position] = None
    return values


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
