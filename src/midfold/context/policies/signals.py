"""The signals that tell whether a value will be needed again. None knows any one domain."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from midfold.context.core.log import LogEntry
from midfold.context.core.records import Field, Record
from midfold.text.terms import FILLER, is_identifier, terms

MAX_VALUE = 120
MAX_RECORDS = 120  # of one message: its errors, its first and its last
MAX_FIELDS = 40
RECENT_REQUESTS = 3

# Each signal, and the features that carry it.
SIGNALS = {
    "recency": ("age",),
    "role": ("user_said", "assistant_said", "in_prose"),
    "errors": ("in_error",),
    "later mentions": ("mentions", "was_argument", "recurs_unused"),
    "argument kinds": (
        "argument_key",
        "argument_shape",
        "id_key",
        "id_like",
        "quantity",
        "crowd",
        "rivals",
        "lone_id",
    ),
    "likeness": ("likeness", "best_match"),
    "past recalls": ("recalled",),
}


class Features(NamedTuple):
    bias: float
    age: float
    user_said: float
    assistant_said: float
    in_prose: float
    in_error: float
    mentions: float
    was_argument: float
    recurs_unused: float
    argument_key: float
    argument_shape: float
    id_key: float
    id_like: float
    quantity: float
    crowd: float
    rivals: float
    lone_id: float
    likeness: float
    best_match: float
    recalled: float


class Signals:
    """What the given messages, and the requests among them, say about each value."""

    def __init__(self, entries: Sequence[LogEntry], parameters: Collection[str]) -> None:
        self._now = entries[-1].position
        self._last_seen: dict[str, int] = {}
        self._mentions: Counter[str] = Counter()
        self._arguments: set[str] = set()
        self._assistant_said: set[str] = set()
        self._user_words: set[str] = set()
        self._argument_keys = {_kind_of_key(name) for name in parameters}
        self._recalled_words: set[str] = set()
        self.recalled_positions: set[int] = set()
        for entry in entries:
            self._read(entry)
        self._argument_shapes = set(map(_shape, self._arguments))
        self._rivals = Counter(_shape(value[:MAX_VALUE]) for value in self._mentions)
        requests = [entry for entry in entries if entry.is_request][-RECENT_REQUESTS:]
        self._request_words = set().union(*(_words_of(e.text[:2_000]) for e in requests))

    def _read(self, entry: LogEntry) -> None:
        for call in entry.message.calls:
            if call.name == "recall":
                self.recalled_positions.update(map(int, _REF.findall(call.arguments)))
                self._recalled_words.update(*(record.words for record in entry.records))
                return
        values = set()
        for record in salient_records(entry):
            for key, value in record.fields[:MAX_FIELDS]:
                values.add(value)
                if record.is_call:
                    self._arguments.add(value)
                    self._argument_keys.add(_kind_of_key(key))
                elif entry.role == "assistant":
                    self._assistant_said.add(value)
        if entry.is_request:
            self._user_words |= _words_of(entry.text[:4_000])
        self._mentions.update(values)
        self._last_seen.update(dict.fromkeys(values, entry.position))

    def likeness(self, record: Record) -> float:
        return math.log1p(len(record.words & self._request_words))

    def of(self, entry: LogEntry) -> Iterator[tuple[Record, dict[Field, Features]]]:
        records = salient_records(entry)
        crowds = Counter(key for record in records for key in dict(record.fields[:MAX_FIELDS]))
        best = max(map(self.likeness, records), default=0) or 1
        for record in records:
            features = {
                field: self._features(entry, record, field, crowds[field[0]], best)
                for field in record.fields[:MAX_FIELDS]
                if len(field[1]) <= MAX_VALUE or record.is_error
            }
            yield record, features

    def _features(
        self, entry: LogEntry, record: Record, field: Field, crowd: int, best_likeness: float
    ) -> Features:
        key, value = field
        traits, likeness = _traits(key, value[:MAX_VALUE]), self.likeness(record)
        mentions, was_argument = math.log(self._mentions[value] or 1), value in self._arguments
        is_unused_id = traits.id_key and traits.id_like and not was_argument
        return Features(
            bias=1,
            age=math.log1p(self._now - self._last_seen.get(value, entry.position)),
            user_said=bool(traits.words) and traits.words <= self._user_words,
            assistant_said=value in self._assistant_said,
            in_prose=bool(record.quote),
            in_error=record.is_error,
            mentions=mentions,
            was_argument=was_argument,
            recurs_unused=mentions * is_unused_id,
            argument_key=traits.key_kind in self._argument_keys,
            argument_shape=traits.shape != "a" and traits.shape in self._argument_shapes,
            id_key=traits.id_key,
            id_like=traits.id_like,
            quantity=traits.quantity,
            crowd=math.log(crowd),  # records of this message with the same key
            rivals=math.log(self._rivals[traits.shape] or 1),  # values of the same shape
            lone_id=is_unused_id / (self._rivals[traits.shape] or 1),
            likeness=likeness,
            best_match=likeness == best_likeness,
            recalled=entry.position in self.recalled_positions
            or not self._recalled_words.isdisjoint(record.words),
        )


class Traits(NamedTuple):
    """What a key and its value show on their own."""

    words: frozenset[str]
    key_kind: tuple[str, ...]
    shape: str
    id_key: bool
    id_like: bool
    quantity: bool


@lru_cache(maxsize=32_768)
def _traits(key: str, value: str) -> Traits:
    return Traits(
        words=frozenset(terms(value)) - FILLER,
        key_kind=_kind_of_key(key),
        shape=_shape(value),
        id_key=key.lower().endswith(("id", "ids", "key")),
        id_like=bool(_HANDLE.fullmatch(value) and (is_identifier(value) or _ADDRESS.search(value))),
        quantity=bool(_QUANTITY.fullmatch(value)),
    )


_ADDRESS = re.compile(r"\w[/@]\w")  # a path or an email address
_HANDLE = re.compile(r"[^\s:]{5,}")
_REF = re.compile(r"\bm(\d{1,9})\b")
_QUANTITY = re.compile(r"\W?[\d,]{1,4}(?:\.\d+)?\w{0,2}|true|false|[\d-]*T?\d\d:\d\d.*")


def salient_records(entry: LogEntry) -> Sequence[Record]:
    records = entry.records
    if len(records) <= MAX_RECORDS:
        return records
    end = MAX_RECORDS // 6
    errors = [record for record in records[4 * end : -end] if record.is_error][:end]
    return [*records[: 4 * end], *errors, *records[-end:]]


@lru_cache(maxsize=1_024)
def _words_of(text: str) -> frozenset[str]:
    return frozenset(terms(text)) - FILLER


@lru_cache(maxsize=1_024)
def _kind_of_key(key: str) -> tuple[str, ...]:
    """The same for `item_id`, `itemId` and `new_item_ids`."""
    parts = re.findall(r"[a-z]+\d*|[A-Z][a-z]+|[A-Z]+", key)
    return tuple(part.lower().removesuffix("s") for part in parts[-2:]) or ("?", key)


@lru_cache(maxsize=32_768)
def _shape(value: str) -> str:
    """The same for `#W5270061` and `#W1519594`, or for two paths."""
    if "/" in value:
        return "path"
    if re.fullmatch(r"[A-Za-z\d]{5,}", value) and not value.isalpha():
        return f"{'9' if value.isdigit() else 'X'}{len(value)}"
    letters = re.sub(r"[^\W\d_]+", lambda found: "A" if found[0].isupper() else "a", value)
    return re.sub(r"\d+", lambda found: "9" * min(len(found[0]), 8), letters)
