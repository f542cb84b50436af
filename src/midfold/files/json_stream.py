"""Splits text into JSON values in bounded memory: one document, JSON Lines, or console output."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from midfold.files.limits import MAX_RECORD_BYTES, MAX_RECORD_VALUES, count_values
from midfold.files.node_objects import from_node
from midfold.files.problems import TOO_DEEP, Place, Unreadable, quoted

MAX_FAULTS = 1_000
_CHUNK = 2**20
_MARGIN = 64  # Kept across a refill, so that a line end and its indent stay together.
_LONG_LIST = 8 * 2**20  # A list longer than this is read item by item.

_decode = json.JSONDecoder().raw_decode
# Joined files leave byte order marks between values.
_CONTENT = re.compile(r"[^\s,\ufeff\x1e\x1a]")
# "[INFO]" and "[12:00]" open lines of a log.
_OPENING = re.compile(r"\{|\[(?! *[A-Za-z]|\d+[-:/])")
_NEXT_VALUE = re.compile(r"\n(?=[{\[\ufeff])")
_LINE_END = re.compile(r"\n")
_NODE_OBJECT = re.compile(r"\{\n  \w+: .*\n(?: .*\n)*+\}")
_LIST = re.compile(r"\[")
# The wrappers whose other fields say nothing about the spans in their list.
_WRAPPED_LIST = re.compile(
    r'(?:\{\s*"(?:resourceSpans|resource_spans|batches|data|traces?|runs|result)"\s*:\s*)*\['
)


def read_values(text: TextIO, place: Place) -> Iterator[Any]:
    """After a value that is not JSON, reading resumes at the next line that opens one."""
    window = _Window(text)
    faults = 0
    while character := window.seek(_CONTENT):
        place.line = window.line
        if character == "]" and window.open_lists:
            window.leave_list()
        elif not window.is_at(_OPENING):
            place.skip(f"the text {quoted(window.rest_of_line())}, not JSON")
            window.seek(_LINE_END)
        else:
            try:
                values, faults = window.value(), 0
            except (ValueError, RecursionError, Unreadable) as error:
                place.skip(window.diagnose(error) + window.pass_over())
                values, faults = [], faults + 1
            yield from values
        if faults >= MAX_FAULTS:
            raise Unreadable(f"all that follows {MAX_FAULTS:,} broken records in a row")
    if window.open_lists and not faults:
        place.skip("the rest of a list that is cut off")


class _Window:
    """The part of the text that is in memory, and a position in it."""

    def __init__(self, source: TextIO) -> None:
        self._source = source
        self._text = ""
        self._at = 0
        self.line = 1
        self.open_lists: list[str] = []  # the text that opened each long list around the position

    def seek(self, pattern: re.Pattern[str]) -> str:
        """Move to the next match and return it, or return nothing at the end of the text."""
        while not (found := pattern.search(self._text, self._at)):
            self._move(max(self._at, len(self._text) - _MARGIN))
            if not self._extend(self._read()):
                self._move(len(self._text))
                return ""
        self._move(found.start())
        return found[0]

    def is_at(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if len(self._text) - self._at < _CHUNK // 4:  # Most values then parse at the first try.
            self._extend(self._read())
        return pattern.match(self._text, self._at)

    def value(self) -> list[Any]:
        """The value here, or none if this stepped inside a list that is too long for that."""
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if printed := _NODE_OBJECT.match(self._text, self._at):
                    value, end = from_node(printed[0]), printed.end()
                elif not self._ran_out(error):
                    raise
                elif self._enter_long_list():
                    return []
                elif self._grow():
                    continue
                else:
                    raise
            self._move(end)
            return [value]

    def pass_over(self) -> str:
        """Move past a broken value, and say what else that cost."""
        _, line_end, indent = self._text[max(0, self._at - _MARGIN) : self._at].rpartition("\n")
        starts_line = (line_end or self.line == 1) and not indent.strip()
        if self.open_lists and starts_line:
            self.seek(re.compile(rf"\n(?={indent}[{{\[]|\])"))
            return ""
        self.seek(re.compile(rf"\n(?=(?:{indent if starts_line else ''})?[{{\[\ufeff])"))
        was_in_list, self.open_lists = bool(self.open_lists), []
        return ", and the rest of its list" if was_in_list else ""

    def leave_list(self) -> None:
        self._move(self._at + 1)
        if self.open_lists.pop() != "[":
            self.seek(_NEXT_VALUE)

    def rest_of_line(self) -> str:
        return self._text[self._at : self._at + 80].partition("\n")[0]

    def diagnose(self, error: Exception) -> str:
        if isinstance(error, RecursionError):
            return f"JSON that is {TOO_DEEP}"
        if not isinstance(error, json.JSONDecodeError):
            return str(error).partition(";")[0]
        if error.doc is not self._text:
            return "an object that is neither JSON nor as Node.js prints one"
        if self._ran_out(error) or self._text[error.pos] == "\n":
            return "JSON that is cut off"
        line = self.line + error.doc.count("\n", self._at, error.pos)
        fault = error.msg.removesuffix(" at").lower()
        return f"not valid JSON ({fault} at line {line})"

    def _ran_out(self, error: json.JSONDecodeError) -> bool:
        """A token that was cut, such as `fals` or half an escape, is reported where it starts."""
        rest = error.doc[error.pos : error.pos + 13]
        return error.msg.startswith("Unterminated") or (len(rest) < 13 and "\n" not in rest)

    def _enter_long_list(self) -> bool:
        is_long = len(self._text) - self._at > _LONG_LIST and len(self.open_lists) < 3
        if found := is_long and self.is_at(_LIST if self.open_lists else _WRAPPED_LIST):
            self.open_lists.append(found[0])
            self._move(found.end())
        return bool(found)

    def _grow(self) -> bool:
        """Hold four times as much of one record, or just enough to pass a limit."""
        held, values = len(self._text) - self._at, count_values(self._text[self._at :])
        if held > MAX_RECORD_BYTES:
            raise Unreadable(f"a JSON record over the limit of {MAX_RECORD_BYTES >> 20} MB")
        if values > MAX_RECORD_VALUES:
            raise Unreadable(f"a JSON record over the limit of {MAX_RECORD_VALUES:,} values")
        wanted, chunks = min(held * 4, MAX_RECORD_BYTES), []
        while held <= wanted and values <= MAX_RECORD_VALUES and (chunk := self._read()):
            chunks.append(chunk)
            held, values = held + len(chunk), values + count_values(chunk)
        return self._extend("".join(chunks))

    def _read(self) -> str:
        return self._source.read(_CHUNK)

    def _extend(self, more: str) -> bool:
        if more:
            start = max(0, self._at - _MARGIN)
            self._text, self._at = self._text[start:] + more, self._at - start
        return bool(more)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to
