"""The signals that tell whether a value will be needed again. None knows any one domain."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from midfold.context.log import Entry
from midfold.context.records import Field, Record
from midfold.context.search import FILLER, words

LONGEST_VALUE = 120
MOST_RECORDS = 120  # of one message: its errors, its first and its last
MOST_FIELDS = 40
RECENT_REQUESTS = 3

# Each signal, and the features that carry it.
SIGNALS = {
    "recency": ("age",),
    "role": ("user_said", "assistant_said", "in_prose"),
    "errors": ("in_error",),
    "later mentions": ("mentions", "was_argument"),
    "argument kinds": (
        "argument_key",
        "argument_shape",
        "id_key",
        "id_like",
        "quantity",
        "crowd",
        "rivals",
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
    argument_key: float
    argument_shape: float
    id_key: float
    id_like: float
    quantity: float
    crowd: float
    rivals: float
    likeness: float
    best_match: float
    recalled: float


class Signals:
    """What the given messages, and the requests among them, say about each value."""

    def __init__(self, entries: Sequence[Entry], parameters: Collection[str]) -> None:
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
        self._rivals = Counter(_shape(value[:LONGEST_VALUE]) for value in self._mentions)
        requests = [entry for entry in entries if entry.is_request][-RECENT_REQUESTS:]
        self._request_words = set().union(*(_words_of(e.text[:2_000]) for e in requests))

    def _read(self, entry: Entry) -> None:
        for call in entry.message.calls:
            if call.name == "recall":
                self.recalled_positions |= set(
                    map(int, re.findall(r"\bm(\d{1,9})\b", call.arguments))
                )
                self._recalled_words |= _words_of(call.arguments) - {"quer", "ref", "offset"}
                return
        values = set()
        for record in salient_records(entry):
            for key, value in record.fields[:MOST_FIELDS]:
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
        text = record.quote or " ".join(value[:LONGEST_VALUE] for _, value in record.fields)
        return math.log1p(len(_words_of(text) & self._request_words))

    def of(self, entry: Entry) -> Iterator[tuple[Record, dict[Field, Features]]]:
        records = salient_records(entry)
        crowds = Counter(key for record in records for key, _ in record.fields[:MOST_FIELDS])
        likenesses = [self.likeness(record) for record in records]
        best = max(likenesses, default=0) or 1
        for record, likeness in zip(records, likenesses, strict=True):
            is_recalled = entry.position in self.recalled_positions or bool(
                self._recalled_words and self._recalled_words & _words_of(record.text[:500])
            )
            features = {}
            for key, value in record.fields[:MOST_FIELDS]:
                if len(value) > LONGEST_VALUE and not record.is_error:
                    continue
                own_words = _words_of(value[:LONGEST_VALUE])
                shape = _shape(value[:LONGEST_VALUE])
                features[key, value] = Features(
                    bias=1,
                    age=math.log1p(self._now - self._last_seen.get(value, entry.position)),
                    user_said=bool(own_words) and own_words <= self._user_words,
                    assistant_said=value in self._assistant_said,
                    in_prose=bool(record.quote),
                    in_error=record.is_error,
                    mentions=math.log(max(1, self._mentions[value])),
                    was_argument=value in self._arguments,
                    argument_key=_kind_of_key(key) in self._argument_keys,
                    argument_shape=shape != "a" and shape in self._argument_shapes,
                    id_key=key.lower().endswith(("id", "ids", "key")),
                    id_like=bool(_ID_LIKE.fullmatch(value)),
                    quantity=bool(_QUANTITY.fullmatch(value)),
                    crowd=math.log(crowds[key]),
                    rivals=math.log(max(1, self._rivals[shape])),
                    likeness=likeness,
                    best_match=likeness == best,
                    recalled=is_recalled,
                )
            yield record, features


_ID_LIKE = re.compile(r"(?=.*[\d/@])[^\s:]{5,}")
_QUANTITY = re.compile(r"\W?[\d,]{1,4}(?:\.\d+)?\w{0,2}|true|false|[\d-]*T?\d\d:\d\d.*")


def salient_records(entry: Entry) -> Sequence[Record]:
    records = entry.records
    if len(records) <= MOST_RECORDS:
        return records
    end = MOST_RECORDS // 6
    errors = [record for record in records[4 * end : -end] if record.is_error][:end]
    return [*records[: 4 * end], *errors, *records[-end:]]


@lru_cache(maxsize=8_192)
def _words_of(text: str) -> frozenset[str]:
    return frozenset(words(text)) - FILLER


@lru_cache(maxsize=1_024)
def _kind_of_key(key: str) -> tuple[str, ...]:
    """The same for `item_id`, `itemId` and `new_item_ids`."""
    parts = re.findall(r"[a-z]+\d*|[A-Z][a-z]+|[A-Z]+", key)
    return tuple(part.lower().removesuffix("s") for part in parts[-2:]) or ("?", key)


@lru_cache(maxsize=8_192)
def _shape(value: str) -> str:
    """The same for `#W5270061` and `#W1519594`, or for two paths."""
    if "/" in value:
        return "path"
    if re.fullmatch(r"[A-Za-z\d]{5,}", value) and not value.isalpha():
        return f"{'9' if value.isdigit() else 'X'}{len(value)}"
    letters = re.sub(r"[^\W\d_]+", lambda found: "A" if found[0].isupper() else "a", value)
    return re.sub(r"\d+", lambda found: "9" * min(len(found[0]), 8), letters)
