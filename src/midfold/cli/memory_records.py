"""Reads entries back from an export: JSON Lines, or one JSON list."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, BinaryIO

from pydantic import BaseModel, Field, ValidationError

from midfold.errors import MidfoldError
from midfold.files.text import decode
from midfold.memory.entry import SOURCES, Entry, Kind, checked

Ordinal = Annotated[int, Field(strict=True, ge=0, lt=2**31)]


class ExportedEntry(BaseModel):
    """Only `text` is required: that makes a note of the user's, dated now."""

    text: str
    kind: Kind = "note"
    source: str | None = None
    date: datetime = Field(default_factory=lambda: datetime.now(UTC))
    conversation: str | None = None
    position: Ordinal | None = None
    question: str = ""
    span_ids: tuple[str, ...] = ()
    signatures: tuple[str, ...] = ()
    superseded_by: str | None = Field(None, pattern=r"^(note|finding)-[a-z2-7]{12}$")
    segment: Ordinal = 0
    private: bool = False
    also_made_in: tuple[str | None, ...] = ()


def read_entries(file: BinaryIO, scope: str) -> list[Entry]:
    """All of them, or an error that names the first bad one, so that no import is half done."""
    entries = []
    place = "the file"
    try:
        for place, record in _records(decode(file).read()):  # noqa: B007
            entries.append(_entry(json.loads(record) if isinstance(record, str) else record, scope))
    except (ValueError, OverflowError, RecursionError, MidfoldError) as error:
        raise MidfoldError(f"Nothing was imported, because of {place}. {_cause(error)}") from error
    return entries


def _records(text: str) -> Iterator[tuple[str, Any]]:
    if text.lstrip().startswith("["):
        return ((f"item {n}", item) for n, item in enumerate(json.loads(text), 1))
    return ((f"line {n}", line) for n, line in enumerate(text.split("\n"), 1) if line.strip())


def _entry(record: Any, scope: str) -> Entry:
    if not isinstance(record, dict):
        raise ValueError('An entry is an object, such as {"text": "a note"}.')
    given = ExportedEntry.model_validate({k: v for k, v in record.items() if v is not None})
    if not 1970 < given.date.year < 3000:
        raise ValueError(f"The date {given.date} is out of range.")
    date = given.date.replace(tzinfo=given.date.tzinfo or UTC).astimezone(UTC)
    source = given.source or SOURCES[given.kind][0]
    fields: dict[str, Any] = dict(given, date=date, source=source)
    entry = Entry(**fields, scope=scope)
    if entry.kind != "message":
        return checked(replace(entry, position=None))
    if entry.position is None:
        raise ValueError("A message needs its position, from 0.")
    return checked(replace(entry, superseded_by=None))


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"It is not JSON ({error.msg})."
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"`{first['loc'][0]}`: {first['msg']}, in {first['input']!r:.60}."
    return str(error)
