"""Binary ids become lower-case hex, however they were spelled. Other ids stay as given."""

import base64
import re
from typing import Any

from midfold.traces.readers.problems import Unreadable, quoted

_HEX = re.compile(r"(?:0x)?((?:[0-9a-fA-F]{16}){1,2})")
_BASE64 = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")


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
