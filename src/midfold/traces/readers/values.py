"""Attribute values: to and from JSON text, and from nested objects to dotted keys."""

import base64
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import orjson

from midfold.files.limits import count_values
from midfold.files.problems import Record
from midfold.traces.span import valid_text

MAX_NESTED_VALUES = 1_000_000  # A text that holds more stays text.
MAX_KEY_PREFIX = 120  # Each key repeats it, so an object under a longer one stays whole.

# A comma before three digits groups thousands. A point does only if a decimal comma follows.
_NUMBER = re.compile(
    r"""(?P<whole>-?(?:[1-9]\d{0,2}(?:[,'\s]\d{3}){1,5}
                     |[1-9]\d{0,2}(?:\.\d{3}){1,5}(?=,)
                     |[1-9]\d{0,18}
                     |0))
        (?:[.,](?P<fraction>\d{1,30}(?:[eE][-+]?\d\d?)?))?""",
    re.VERBOSE,
)


def to_json(value: Any, option: int = orjson.OPT_SORT_KEYS) -> str:
    """Keys are sorted, so that a span is the same row whichever export it came in."""
    try:
        return orjson.dumps(value, _unusual, option).decode()
    except orjson.JSONEncodeError:
        return orjson.dumps(_encodable(value), _unusual, option).decode()


def to_text(value: Any) -> str | None:
    """For reading: text as it is, and anything else as JSON with its keys in their own order."""
    if value is None or value == "":
        return None
    return valid_text(value) if isinstance(value, str) else to_json(value, option=0)


def decoded(value: Any) -> Any:
    """What a JSON text stands for. Anything else, JSON that was cut short too, stays as it is."""
    if not isinstance(value, str):
        return value
    if len(value) > MAX_NESTED_VALUES and count_values(value) > MAX_NESTED_VALUES:
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def number_in(cell: str) -> float | None:
    """A number as a spreadsheet may write it: 3920.0, 3920,0, 3,920.00 or 3 920."""
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell[:80]).strip())
    if not found:
        return None
    whole = re.sub(r"[^-\d]", "", found["whole"])
    return float(f"{whole}.{found['fraction']}") if found["fraction"] else int(whole)


def as_record(value: Any) -> Record:
    """The object that a value is or encodes, or else an empty one."""
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def first(record: Mapping[str, Any], keys: Iterable[str], default: Any = None) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if key in record and (value := record[key]) is not None and value != "":
            return value
    return default


def objects_in(value: Any) -> Iterator[Record]:
    """The value and every object nested in it, the outermost first."""
    values = [value]
    for value in values:
        if isinstance(value, dict):
            yield value
            values += value.values()
        elif isinstance(value, list):
            values += value


def is_blank(value: Any) -> bool:
    """NaN, which alone differs from itself, is how pandas writes a missing value."""
    return value is None or value == "" or value != value


def flattened(record: Record, prefix: str = "") -> Record:
    """Nested objects as dotted keys, without the fields that are empty."""
    if len(prefix) > MAX_KEY_PREFIX:
        return {prefix.removesuffix("."): record} if record else {}
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        elif not is_blank(value) and value != []:
            flat[f"{prefix}{key}"] = value
    return flat


def other_fields(record: Record, used: Iterable[str], prefix: str = "") -> Record:
    """The fields that have no column, as attributes, so that none is lost."""
    return flattened({key: value for key, value in record.items() if key not in used}, prefix)


def _unusual(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _encodable(value: Any, depth: int = 0) -> Any:
    if depth > 250:
        raise RecursionError
    if isinstance(value, dict):
        return {valid_text(str(key)): _encodable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item, depth + 1) for item in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return orjson.Fragment(str(value))
    return valid_text(value) if isinstance(value, str) else value
