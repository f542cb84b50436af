"""An SQL result as text within a limit."""

import json
from collections.abc import Sequence
from typing import Any

from midfold.text.lines import take
from midfold.traces.store.base import Table
from midfold.traces.wording import counted, duration, quote, word

_CELL_LIMITS = (20_000, 4_000, 1_000, 300, 100, 40)  # characters
_FOOTER_TOKENS = 70
_ROWS_WORTH_CUTTING_FOR = 10


def table_text(table: Table, max_tokens: int) -> tuple[str, int]:
    """The text, and how many rows it shows.

    Long cells are cut before rows are left out, and rows that hold an error go last of all.
    """
    total = f"{'More than ' if table.truncated else ''}{counted(len(table.rows), 'row')}."
    order = _by_worth(table)
    for limit in _CELL_LIMITS:
        rows = (_row(table, number, limit) for number in order)
        lines = dict(zip(order, take(rows, max_tokens - _FOOTER_TOKENS), strict=False))
        if len(lines) >= min(len(table.rows), _ROWS_WORTH_CUTTING_FOR):
            break
    is_cut = any(len(_text(value) or "") > limit for at in lines for value in table.rows[at])
    notes = ["Long values end in …: read one with substr() or the span tool."] if is_cut else []
    if len(lines) < len(table.rows):
        notes.append(
            f"{len(lines)} shown. Aggregate, select fewer columns, or page with LIMIT and OFFSET."
        )
    return "\n".join([total, *(lines[number] for number in sorted(lines)), *notes]), len(lines)


def _row(table: Table, number: int, limit: int) -> str:
    cells = zip(table.columns, table.rows[number], strict=True)
    return f"{number + 1}. " + " ".join(_cell(column, value, limit) for column, value in cells)


def _by_worth(table: Table) -> Sequence[int]:
    """The first rows, then a few failed spans from wherever they are, then the rest."""
    numbers = range(len(table.rows))
    flags = [at for at, column in enumerate(table.columns) if column == "is_error"]
    failed = [n for n in numbers if any(table.rows[n][at] is True for at in flags)]
    return list(dict.fromkeys([*numbers[:2], *failed[:3], *numbers]))


def _text(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value if isinstance(value, str) else None


def _cell(column: str, value: Any, limit: int) -> str:
    if (text := _text(value)) is not None:
        text = word(text, limit) if len(text) <= limit else quote(text, limit)
    elif (
        type(value) in (int, float) and "duration" in column and column.rstrip(")").endswith("_ns")
    ):
        text = f"{value} ({duration(value)})"
    else:
        text = json.dumps(value, default=str)
    return f"{quote(column)[1:-1]}={text}"
