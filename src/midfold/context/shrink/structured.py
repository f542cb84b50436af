"""Shrinks JSON to JSON with the same shape: its keys, its counts and its telling rows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from midfold.context.core.parsing import MAX_DEPTH
from midfold.context.shrink.rows import by_interest
from midfold.formats.content import as_json

MAX_KEYS = 24  # an object with more is a map of rows, not a record
MIN_STRING = 60
CHARACTERS_PER_ROW = 40


def lossless_forms(value: Any) -> Iterator[str]:
    """The same data without its spaces, then without the keys that every row repeats."""
    with suppress(RecursionError):
        yield as_json(value)
        yield as_json(_tabulated(value))


class JsonShrinker:
    """With a `ref`, each string that is cut says where to read it."""

    def __init__(self, value: Any, ref: str = "") -> None:
        self._value = value
        self._pointer = ref and f"; recall {ref}"
        self._orders: dict[int, list[int]] = {}

    def at(self, detail: int) -> str:
        """Longer as `detail` grows. The outer lists get most of it."""
        return as_json(self.sample(detail))

    def sample(self, detail: int) -> Any:
        return self._sample(self._value, detail, 0)

    def _sample(self, value: Any, detail: int, depth: int) -> Any:
        if isinstance(value, str):
            return _clipped(value, max(MIN_STRING, detail), self._pointer)
        if not isinstance(value, dict | list) or not value:
            return value
        if depth >= MAX_DEPTH:
            return "…"
        if isinstance(value, dict) and len(value) <= MAX_KEYS and not _is_map_of_rows(value):
            return {key: self._sample(child, detail, depth + 1) for key, child in value.items()}
        rows = list(value.values()) if isinstance(value, dict) else value
        chosen = self._chosen(value, rows, max(1, detail // CHARACTERS_PER_ROW))
        share = min(detail // min(len(rows), 3), 6 * math.isqrt(detail)) if rows[1:] else detail
        shown = {index: self._sample(rows[index], share, depth + 1) for index in chosen}
        if isinstance(value, list):
            return _with_gaps(shown, len(rows))
        keys = list(value)
        more = {"…": f"{len(rows) - len(shown)} more of {len(rows)}"} if rows[len(shown) :] else {}
        return {keys[index]: row for index, row in shown.items()} | more

    def _chosen(self, value: Any, rows: Sequence[Any], most: int) -> Sequence[int]:
        if len(rows) <= most:
            return range(len(rows))
        if id(value) not in self._orders:
            self._orders[id(value)] = by_interest(rows)
        return sorted(self._orders[id(value)][:most])


def _clipped(text: str, limit: int, pointer: str) -> str:
    if len(text) <= limit + 24 + len(pointer):
        return text
    end = limit // 3
    return f"{text[: limit - end]}[… {len(text) - limit} characters{pointer} …]{text[-end:]}"


def _with_gaps(shown: dict[int, Any], total: int) -> list[Any]:
    rows, reached = [], 0
    for index in (*shown, total):
        if index > reached:
            rows.append(f"… {index - reached} of {total} left out")
        if index < total:
            rows.append(shown[index])
        reached = index + 1
    return rows


def _is_map_of_rows(value: dict[str, Any]) -> bool:
    return _shared_columns(list(value.values())) is not None


def _shared_columns(rows: list[Any]) -> list[str] | None:
    if len(rows) < 3 or not all(isinstance(row, dict) and row for row in rows):
        return None
    return list(rows[0]) if all(row.keys() == rows[0].keys() for row in rows) else None


def _flattened(row: Any) -> Any:
    if not isinstance(row, dict):
        return row
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, dict) and value and not any(f"{key}.{k}" in row for k in value):
            flat |= {f"{key}.{inner}": child for inner, child in value.items()}
        else:
            flat[key] = value
    return flat


def _tabulated(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    children = list(value.values()) if isinstance(value, dict) else value
    for rows in ([_flattened(child) for child in children], children):
        if columns := _shared_columns(rows):
            table = [[_tabulated(row[column]) for column in columns] for row in rows]
            if isinstance(value, dict) and list(value) != [row[0] for row in table]:
                return {"columns": columns, "rows": dict(zip(value, table, strict=True))}
            return {"columns": columns, "rows": table}
    if isinstance(value, dict):
        return {key: _tabulated(child) for key, child in value.items()}
    return [_tabulated(child) for child in value]
