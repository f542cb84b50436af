"""Reads a message as records: the values that belong together, each under its key."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from midfold.context.core.failures import is_error, reads_as_error
from midfold.context.core.parsing import MAX_DEPTH, parse_json, segments, without_colours
from midfold.formats.content import as_text
from midfold.formats.message import Call, Message
from midfold.text.lines import one_line
from midfold.text.terms import FILLER, keywords, terms

Field = tuple[str, str]
Member = tuple[str, str, Any]  # the key above, the key, and the value

LABEL_CHARACTERS = 70

_NAME_KEY = re.compile(r"(?:^|[._ ])(?:name|title|label|operation_?name)$", re.IGNORECASE)
_DESCRIPTION = re.compile(r"(?!true|false)[^\W\d_]{2}[^\d_]{0,24}")
_VALUE = re.compile(
    r"""
    (?P<key>[A-Za-z_][\w.-]{0,40})["']?(?:=|["']:\ ?)
        (?:"(?P<quoted>[^"\n]{1,80})"|'(?P<single>[^'\n]{1,80})'|(?P<bare>[^\s,;)}\]"'{\[]{1,80}))
    | (?<![\w#$/.@-])(?<!\d,)(?P<token>
        (?=[\w#$/.:@~+-]{0,80}?(?:\d|\w[_/@]\w|\w\w\.[a-z]{2}|[a-z][A-Z]|[A-Z]{3}))
        [\w#$/~][\w#/.:@+-]{1,118}\w)
    """,
    re.VERBOSE,
)
_LAST_WORDS = re.compile(r"([A-Za-z]{2,}(?: (?:ID|id|code|number))?)(?: is| was| of)?\W{0,6}$")
_VAGUE_KEYS = {"id", "code", "message", "type", "value", "name"}
_CELL_BORDER = re.compile(r"[|\t]|,(?! )")
_COLUMN = re.compile(r"[A-Za-z_][\w .()*-]{0,30}")
_PLAIN = re.compile(r"[^\s\"=,]+")


@dataclass(frozen=True)
class Record:
    """An object of JSON, a call's arguments, or a line of text with the values in it."""

    fields: tuple[Field, ...]
    quote: str = ""  # the line, where the record came from text
    owner: Field | None = None  # what identifies the record that holds this one
    is_error: bool = False
    is_call: bool = False
    result: int | None = None  # which of its message's results it is from

    @cached_property
    def words(self) -> frozenset[str]:
        """Those of its values, or of its line."""
        text = self.quote or " ".join(value[:200] for _, value in self.fields)
        return frozenset(terms(text)) - FILLER

    @cached_property
    def name(self) -> Field | None:
        """The field that tells a reader what the others are about."""
        names = (field for field in self.fields if _NAME_KEY.search(field[0]))
        descriptions = (field for field in self.fields if _DESCRIPTION.fullmatch(field[1]))
        places = (field for field in self.fields[:1] if field[0] == "under")
        return next(chain(places, names, descriptions), None)

    @cached_property
    def is_listing(self) -> bool:
        """A line of `key=value` pairs, as in a log, each of which can be quoted alone."""
        return len(self.fields) > 1 and all(f"{key}=" in self.quote for key, _ in self.fields)

    @property
    def text(self) -> str:
        return self.quote or " ".join(f"{key} {value}" for key, value in self.fields)


def show_field(field: Field, limit: int = 120) -> str:
    key, value = one_line(field[0], 60).replace(" ", "_"), one_line(field[1], limit)
    value = value if _PLAIN.fullmatch(value) else f'"{value}"'
    return f"{key}={value}" if key else value


def show_fields(fields: Iterable[Field]) -> str:
    """`key=value` pairs. The items of a list share their key."""
    return " ".join(
        ",".join(
            show_field(("" if number else key, value)) for number, (_, value) in enumerate(run)
        )
        for key, run in groupby(fields, key=itemgetter(0))
    )


def label_values(call: Call) -> list[str]:
    """As many of its short arguments as a label has room for."""
    arguments = parse_json(call.arguments) if len(call.arguments) < 2_000 else None
    values, room = [], LABEL_CHARACTERS
    for value in arguments.values() if isinstance(arguments, dict) else ():
        if isinstance(value, str | int) and 0 < len(text := one_line(str(value), 200)) <= room:
            values.append(text)
            room -= len(text) + 8
    return values


def show_call(call: Call) -> str:
    name, values = one_line(call.name, 64), label_values(call)
    return f"{name}({', '.join(values)})" if values else name


def records_of(message: Message) -> tuple[Record, ...]:
    records = [
        replace(record, result=number, is_error=record.is_error or (result.is_error and not line))
        for number, result in enumerate(message.results)
        for line, record in enumerate(_read(result.text))
    ]
    records += _read(message.summary, is_prose=True)
    records += _read(message.text, is_prose=True)
    records += (replace(r, is_call=True) for call in message.calls for r in _read(call.arguments))
    return tuple(records)


def _read(text: str, is_prose: bool = False) -> Iterator[Record]:
    if (value := parse_json(text)) is not None:
        yield from _json_records(value, "", None, 0)
        return
    text = without_colours(text)
    columns: list[str] = []
    for segment in segments(text, split_over=0) if is_prose else segments(text):
        cells = [cell.strip() for cell in _CELL_BORDER.split(segment.strip().strip("|"))]
        if len(cells) == len(columns):
            if any(cell.strip("-:") for cell in cells):
                row = tuple((key, cell) for key, cell in zip(columns, cells, strict=True) if cell)
                yield Record(row, is_error=any(is_error(*field) for field in row))
        elif line := " ".join(segment.split()):
            columns = cells if len(cells) > 1 and all(map(_COLUMN.fullmatch, cells)) else []
            yield Record(tuple(_text_fields(line)), line, is_error=reads_as_error(line))


def _text_fields(line: str) -> Iterator[Field]:
    for found in _VALUE.finditer(line):
        if found["key"]:
            yield found["key"], found["quoted"] or found["single"] or found["bare"].rstrip(".:")
        else:
            before = _LAST_WORDS.search(line, max(0, found.start() - 40), found.start())
            key = before[1].removeprefix("the ").replace(" ", "_") if before else ""
            yield key if keywords(key) else "", found["token"]


def _json_records(value: Any, key: str, owner: Field | None, depth: int) -> Iterator[Record]:
    members = list(_members(value, key, None, depth))
    leaves = _named([member for member in members if not isinstance(member[2], dict | list)])
    if fields := tuple((name, as_text(leaf)) for name, leaf in leaves if leaf not in (None, "")):
        record = Record(fields, owner=owner, is_error=any(is_error(*leaf) for leaf in leaves))
        yield record
        owner = next((f for f in fields if f[0].lower().endswith("id")), record.name or owner)
    for _, name, member in members:
        if isinstance(member, dict | list):
            yield from _json_records(member, name, owner, depth + 1)


def _members(value: Any, key: str, parent: str | None, depth: int) -> Iterator[Member]:
    """A record's own values, with inner objects flattened, and the rows that it holds."""
    if not isinstance(value, dict | list):
        yield parent or "", key, value
    elif depth >= MAX_DEPTH:
        return
    elif isinstance(value, list):
        for child in value:
            if pair := _key_and_value(child):
                yield from _members(pair[1], pair[0], "", depth + 1)
            else:
                yield parent or "", key, child
    elif _is_map_of_rows(value):
        yield from (("", key, _with_key(name, row)) for name, row in value.items())
    else:
        for name, child in value.items():
            yield from _members(child, name, "" if parent is None else key, depth + 1)


def _named(leaves: Sequence[Member]) -> list[tuple[str, Any]]:
    """A key takes its parent's name along if it is vague alone, or stands under two parents."""
    parents = Counter(key for _, key in {(parent, key) for parent, key, _ in leaves})
    return [
        (f"{parent}.{key}" if parent and (key in _VAGUE_KEYS or parents[key] > 1) else key, leaf)
        for parent, key, leaf in leaves
    ]


def _is_map_of_rows(value: dict[str, Any]) -> bool:
    if not all(isinstance(row, dict) for row in value.values()):
        return False
    return len(value) > 1 or any(key in row.values() for key, row in value.items())


def _with_key(key: str, row: dict[str, Any]) -> dict[str, Any]:
    return row if key in row.values() else {"under": key, **row}


def _key_and_value(row: Any) -> tuple[str, Any] | None:
    """Attributes often come as a list of {"key": ..., "value": {"stringValue": ...}}."""
    if not (isinstance(row, dict) and len(row) <= 3 and "key" in row and "value" in row):
        return None
    value = row["value"]
    is_wrapped = isinstance(value, dict) and len(value) == 1
    return as_text(row["key"]), next(iter(value.values())) if is_wrapped else value
