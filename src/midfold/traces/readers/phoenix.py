"""Phoenix: its REST API's spans, and its dataframes as CSV, JSON or Parquet."""

import re
from collections.abc import Iterator
from typing import Any

from midfold.files.problems import Record, Skip, each
from midfold.traces.readers import conventions, flat
from midfold.traces.readers.fields import Fields, TextRow, plain
from midfold.traces.readers.literals import from_python, structured
from midfold.traces.readers.values import MAX_KEY_PREFIX, decoded, is_blank, number_in
from midfold.traces.span import Span

_ATTRIBUTE = re.compile(r"attributes[._ ](.+)", re.IGNORECASE)
# For a header that was retyped, as in "Attributes LLM Model Name".
_KNOWN_KEYS = {plain(key): key for key in conventions.KEYS if "." in key} | {"genai": "gen_ai"}
# Columns that the dataframe adds: a copy of the span id, a row number, the API's own row id.
_INDEX = re.compile(r"context\.span_id\.1|__index_level_0__|Unnamed: 0|index|id|")
_TEXT = re.compile(r"(?:value|id|name|content|text|version|description)$")


def matches(record: Record) -> bool:
    fields = Fields(record)
    is_from_api = "context" in record and "span_kind" in record
    return fields.has("starttime") and (is_from_api or fields.has("contexttraceid"))


def read(record: Record, skip: Skip) -> Iterator[Span]:
    rows = [record]
    if isinstance(labels := record.get("start_time"), dict):  # `to_json()` writes by column.
        rows = [{name: column[row] for name, column in record.items()} for row in labels]
    return each(rows, _span, skip)


def _span(row: Record) -> Span:
    span: Record = {}
    attributes = _spread(structured(row.get("attributes")) or {}, "")
    for column, value in row.items():
        if found := _ATTRIBUTE.fullmatch(column):
            key = _KNOWN_KEYS.get(plain(found[1]), found[1])
            attributes |= _spread(_typed(key, value) if isinstance(row, TextRow) else value, key)
        elif not _INDEX.fullmatch(column):
            span[column] = value
    kind = Fields(row).get("spankind")
    if kind not in (None, "UNKNOWN"):  # The API leaves this attribute out.
        attributes.setdefault("openinference.span.kind", kind)
    return flat.read_span(span | {"attributes": attributes})


def _spread(value: Any, key: str) -> Record:
    """The attributes as they were sent, before Phoenix nested them and pandas filled the gaps."""
    if len(key) >= MAX_KEY_PREFIX and isinstance(value, list | dict):
        return {key: value}
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        spread: Record = {}
        for name, item in value.items():
            spread |= _spread(item, f"{key}.{name}" if key else name)
        return spread
    if is_blank(value):
        return {}
    return {key: int(value) if isinstance(value, float) and value.is_integer() else value}


def _typed(key: str, cell: str | None) -> Any:
    if cell is None or _TEXT.search(key):
        return cell
    if cell.startswith(("[", "{")):  # JSON in a cell was a string before; Python's form was not.
        return from_python(cell) if decoded(cell) is cell else cell
    if (number := number_in(cell)) is not None:
        return number
    return {"true": True, "false": False}.get(cell.lower(), cell)
