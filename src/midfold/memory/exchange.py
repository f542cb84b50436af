"""Reads entries back from an export: JSON Lines, or one JSON list."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from midfold.errors import MidfoldError
from midfold.memory.entry import SOURCES, Entry, Kind, checked

_ENTRY_ID = re.compile(r"(?:note|finding)-[a-z2-7]{12}")


def read_entries(data: bytes, scope: str) -> list[Entry]:
    """All of them, or an error that names the first bad one, so that no import is half done."""
    entries = []
    place = "the file"
    try:
        for place, record in _records(data.decode(json.detect_encoding(data))):  # noqa: B007
            entries.append(_entry(json.loads(record) if isinstance(record, str) else record, scope))
    except (ValueError, OverflowError, RecursionError, MidfoldError) as error:
        cause = (
            f"It is not JSON ({error.msg})." if isinstance(error, json.JSONDecodeError) else error
        )
        raise MidfoldError(f"Nothing was imported, because of {place}. {cause}") from error
    return entries


def _records(text: str) -> Iterator[tuple[str, Any]]:
    if text.lstrip().startswith("["):
        yield from ((f"item {n}", item) for n, item in enumerate(json.loads(text), 1))
    else:
        yield from (
            (f"line {n}", line) for n, line in enumerate(text.split("\n"), 1) if line.strip()
        )


def _entry(record: Any, scope: str) -> Entry:
    """Only `text` is required: that makes a note of the user's, dated now."""
    if not isinstance(record, dict):
        raise ValueError('An entry is an object, such as {"text": "a note"}.')
    kind: Kind = _field(record, "kind", str) or "note"
    if kind not in SOURCES:
        raise ValueError(f"The kind is one of {', '.join(SOURCES)}.")
    position = _field(record, "position", int) if kind == "message" else None
    if kind == "message" and (position is None or not 0 <= position < 2**31):
        raise ValueError("A message needs its position, from 0.")
    successor = None if kind == "message" else _field(record, "superseded_by", str)
    if successor is not None and not _ENTRY_ID.fullmatch(successor):
        raise ValueError("`superseded_by` is the id of a note or a finding.")
    entry = Entry(
        kind=kind,
        text=record.get("text", ""),
        source=_field(record, "source", str) or SOURCES[kind][0],
        scope=scope,
        date=_date(_field(record, "date", str)),
        conversation=record.get("conversation"),
        position=position,
        question=_field(record, "question", str) or "",
        span_ids=_strings(record, "span_ids"),
        signatures=_strings(record, "signatures"),
        superseded_by=successor,
    )
    return checked(entry)


def _field(record: dict[str, Any], name: str, expected: type) -> Any:
    value = record.get(name)
    if value is not None and type(value) is not expected:
        raise ValueError(f"`{name}` should be a {expected.__name__}, not a {type(value).__name__}.")
    return value


def _strings(record: dict[str, Any], name: str) -> tuple[str, ...]:
    values = tuple(_field(record, name, list) or ())
    if not all(isinstance(value, str) for value in values):
        raise ValueError(f"`{name}` should be a list of strings.")
    return values


def _date(text: str | None) -> datetime:
    date = datetime.fromisoformat(text) if text else datetime.now(UTC)
    if not 1970 < date.year < 3000:
        raise ValueError(f"The date {text} is out of range.")
    return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
