"""A record's fields by name, whichever way an export spells them."""

import re
from functools import lru_cache
from typing import Any

from midfold.files.problems import Record
from midfold.traces.readers.literals import structured
from midfold.traces.readers.values import is_blank, other_fields

_SEPARATORS = re.compile(r"[\s_.@-]")


class TextRow(dict[str, Any]):
    """A record from CSV, in which numbers and lists are text too."""


class Fields:
    """`traceid` finds trace_id, traceId and "Trace ID". What is never taken is the `rest`."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._keys = _by_plain_name(tuple(record))
        self._taken: set[str] = set()

    def has(self, *names: str) -> bool:
        return not self._keys.keys().isdisjoint(names)

    def get(self, *names: str) -> Any:
        key = self._first(names)
        return None if key is None else self._record[key]

    def take(self, *names: str) -> Any:
        key = self._first(names)
        if key is None:
            return None
        self._taken.add(key)
        return self._record[key]

    def take_value(self, name: str) -> Any:
        """The field, or the object that a table has spread over columns such as `name.key`."""
        spread: Record = {}
        for key, value in self._record.items():
            head, _, tail = key.partition(".")
            if tail and plain(head) == name:
                self._taken.add(key)
                spread |= {} if is_blank(value) else {tail: value}
        whole = structured(self.take(name))
        return (spread or None) if whole is None else whole

    def take_object(self, name: str) -> Record:
        value = self.take_value(name)
        return dict(value) if isinstance(value, dict) else {} if value is None else {name: value}

    def rest(self, prefix: str = "") -> Record:
        return other_fields(self._record, self._taken, prefix)

    def _first(self, names: tuple[str, ...]) -> str | None:
        for name in names:
            if name in self._keys and not is_blank(self._record[key := self._keys[name]]):
                return key
        return None


def plain(name: str) -> str:
    return _SEPARATORS.sub("", name).lower()


@lru_cache(maxsize=64)
def _by_plain_name(keys: tuple[str, ...]) -> dict[str, str]:
    return {plain(key): key for key in keys}
