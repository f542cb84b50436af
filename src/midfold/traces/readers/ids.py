"""Binary ids become lower-case hex, however they were spelled. Other ids stay as given."""

import base64
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from midfold.files.problems import Unreadable, quoted
from midfold.traces.log import LogRecord
from midfold.traces.span import Span

MAX_WAITING = 5_000  # spans whose parent may be a word for "none"

_NO_PARENT = {
    *("root", "<root>", "(root)", "none", "null", "nil", "<nil>", "nan", "undefined"),
    *("n/a", "na", "-", "-1", "f" * 16, "00000000-0000-0000-0000-000000000000"),
}
_HEX = re.compile(r"(?:0x)?((?:[0-9a-fA-F]{16}){1,2})")
_BASE64 = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")


class Roots:
    """Clears a parent such as `root`, unless a span of its trace really has that id."""

    def __init__(self) -> None:
        self._waiting: deque[Span] = deque()
        self._real: set[tuple[str, str | None]] = set()

    def read(self, spans: Iterable[Span | LogRecord]) -> Iterator[Span | LogRecord]:
        for span in spans:
            if isinstance(span, LogRecord):
                yield span
                continue
            if span.span_id.lower() in _NO_PARENT:
                self._real.add((span.trace_id, span.span_id))
            if span.parent_id and span.parent_id.lower() in _NO_PARENT:
                self._waiting.append(span)
                yield from self.finish(keep=MAX_WAITING)
            else:
                yield span

    def finish(self, keep: int = 0) -> Iterator[Span]:
        while len(self._waiting) > keep:
            span = self._waiting.popleft()
            is_real = (span.trace_id, span.parent_id) in self._real
            yield span if is_real else span._replace(parent_id=None)


def trace_id(value: Any) -> str:
    return _spelled(value, digits=32)


def span_id(value: Any) -> str:
    return _spelled(value, digits=16)


def _spelled(value: Any, digits: int) -> str:
    """The empty string stands for no id."""
    if not value:
        return ""
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # pandas makes floats of a column with gaps, as that of parents has.
    if type(value) is int:  # Languages without unsigned integers write half of them as negative.
        return f"{value % 16**digits:0{digits}x}"
    if not isinstance(value, str):
        raise Unreadable(f"{quoted(value)} is not an id")
    if found := _HEX.fullmatch(value):
        return found[1].lower()
    if _BASE64.fullmatch(value):
        return base64.urlsafe_b64decode(value).hex()
    if _ROUNDED.fullmatch(value):
        raise Unreadable(f"a spreadsheet rounded an id to {value}; keep id columns as text")
    return value
