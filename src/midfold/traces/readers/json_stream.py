"""Splits text into JSON values in bounded memory: one document, JSON Lines, or console output."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from midfold.traces.readers.literals import from_node
from midfold.traces.readers.problems import TOO_DEEP, Place, Unreadable, quoted
from midfold.traces.readers.records import WRAPPERS

MAX_RECORD = 256 * 2**20  # characters
_CHUNK = 2**20
_LONG_LIST = 8 * 2**20  # A list longer than this is read item by item.

_decode = json.JSONDecoder().raw_decode
_CONTENT = re.compile(
    r"[^\s,\ufeff\x1e\x1a]"
)  # Joined files leave byte order marks between values.
_NEXT_VALUE = re.compile(r"\n(?=[{\[\ufeff])")
_LINE_END = re.compile(r"\n")
_NODE_OBJECT = re.compile(r"\{\n  \w+: .*\n(?: .*\n)*+\}")
_WRAPPER = rf'\{{\s*"(?:{"|".join(WRAPPERS)})"\s*:\s*'
_LIST_START = re.compile(rf"(?:{_WRAPPER})*\[")


def read_values(text: TextIO, place: Place) -> Iterator[Any]:
    """After a value that is not JSON, reading resumes at the next line that opens one."""
    window = _Window(text)
    in_long_list = False
    while opening := window.seek(_CONTENT):
        place.line = window.line
        if opening == "]" and in_long_list:
            in_long_list = False
            window.seek(_NEXT_VALUE)
        elif opening not in "{[":
            place.skip(f"the text {quoted(window.rest_of_line())}, not JSON")
            window.seek(_LINE_END)
        else:
            try:
                yield window.value()
            except _LongList:
                in_long_list = True
            except (ValueError, RecursionError) as error:
                place.skip(window.diagnose(error))
                window.seek(_NEXT_VALUE)
    if in_long_list:
        place.skip("the file is cut off after this record")


class _LongList(Exception):
    """The window has stepped inside a list that is too long to parse at once."""


class _Window:
    """The part of the text that is in memory, and a position in it."""

    def __init__(self, source: TextIO) -> None:
        self._source = source
        self._text = ""
        self._at = 0
        self.line = 1

    def seek(self, pattern: re.Pattern[str]) -> str:
        """Move to the next match and return it, or return nothing at the end of the text."""
        while not (found := pattern.search(self._text, self._at)):
            self._move(max(self._at, len(self._text) - 1))  # A match may begin at the last one.
            if not self._extend():
                self._move(len(self._text))
                return ""
        self._move(found.start())
        return found[0]

    def value(self) -> Any:
        if len(self._text) - self._at < _CHUNK // 4:  # Cheaper than failing and parsing again.
            self._extend()
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if printed := _NODE_OBJECT.match(self._text, self._at):
                    value = from_node(printed[0])
                    self._move(printed.end())
                    return value
                if not (self._ran_out(error) and self._make_room()):
                    raise
            else:
                self._move(end)
                return value

    def rest_of_line(self) -> str:
        return self._text[self._at : self._at + 80].partition("\n")[0]

    def diagnose(self, error: Exception) -> str:
        if isinstance(error, RecursionError):
            return f"JSON that is {TOO_DEEP}"
        if not isinstance(error, json.JSONDecodeError):
            return "JSON with a number of thousands of digits"
        if self._ran_out(error) or self._text[error.pos] == "\n":
            return "JSON that is cut off"
        line = self.line + error.doc.count("\n", self._at, error.pos)
        fault = error.msg.removesuffix(" at").lower()
        return f"not valid JSON ({fault} at line {line}, column {error.colno})"

    def _ran_out(self, error: json.JSONDecodeError) -> bool:
        """A token that was cut, such as `fals` or half an escape, is reported where it starts."""
        rest = error.doc[error.pos : error.pos + 13]
        return error.msg.startswith("Unterminated") or (len(rest) < 13 and "\n" not in rest)

    def _make_room(self) -> bool:
        held = len(self._text) - self._at
        if held > _LONG_LIST and (found := _LIST_START.match(self._text, self._at)):
            self._move(found.end())
            raise _LongList
        if held > MAX_RECORD:
            raise Unreadable(f"one JSON record is over the limit of {MAX_RECORD >> 20} MB")
        return self._extend(min(held * 3, MAX_RECORD + 1 - held))

    def _extend(self, size: int = 0) -> bool:
        more = self._source.read(max(size, _CHUNK))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to
