"""Selects spans or traces, and writes each as the text that a model will read."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from midfold.errors import MidfoldError
from midfold.traces.dialogue import messages_in, request_in
from midfold.traces.store.span_store import SpanStore

Unit = Literal["span", "trace"]
Part = Literal["all", "input", "output", "request"]  # a request is the user's own words

_COLUMNS = (
    *("trace_id", "span_id", "name", "service", "is_error", "status_message"),
    *("input", "output", "attributes", "events", "kind", "parent_id"),
)
_REPEAT_CHARACTERS = 20  # A shorter value may be in the input or output by chance.


@dataclass(frozen=True)
class Item:
    trace_id: str
    span_id: str | None  # None for a whole trace
    text: str  # without ids or times, so that spans that say the same have the same text

    @property
    def id(self) -> str:
        return self.span_id or self.trace_id


@dataclass(frozen=True)
class ItemSelection:
    where: str = ""  # an SQL condition on `spans`; empty for all
    unit: Unit = "span"  # a trace is selected whole if any of its spans meets the condition
    part: Part = "all"

    def items(self, store: SpanStore) -> list[Item]:
        """In the order of their traces and their starts, so that related spans are neighbours."""
        texts: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
        for row in store.query(self._sql()).rows:
            span = dict(zip(_COLUMNS, row, strict=True))
            span_id = span["span_id"] if self.unit == "span" else None
            texts[span["trace_id"], span_id].append(self._text(span))
        if self.part == "request":  # Every later prompt repeats it.
            texts.update({ids: list(dict.fromkeys(said)) for ids, said in texts.items()})
        return [Item(*ids, "\n\n".join(filter(None, said))) for ids, said in texts.items()]

    def check(self, store: SpanStore) -> None:
        """Raises unless the condition is valid and selects something."""
        if not store.query(f"{self._sql()} LIMIT 1").rows:
            raise MidfoldError("No stored span is selected. Widen the condition, or import traces.")

    def _sql(self) -> str:
        condition = re.sub(r"(?i)^where\b", "", self.where.strip().rstrip(";")) or "true"
        if re.match(r"(?i)(select|with)\b", condition):  # Models give a whole query as readily.
            key = f"{self.unit}_id"
            condition = f"{key} IN (SELECT {key} FROM (\n{condition}\n))"
        if self.unit == "trace":
            condition = f"trace_id IN (SELECT trace_id FROM spans WHERE (\n{condition}\n))"
        order = "trace_id, start_ns, span_id"
        return f"SELECT {', '.join(_COLUMNS)} FROM spans WHERE (\n{condition}\n) ORDER BY {order}"

    def _text(self, span: dict[str, Any]) -> str:
        if self.part == "request":
            is_top = span["kind"] != "tool" and not (
                span["parent_id"] or messages_in(span["input"])
            )
            return str((span["input"] or "") if is_top else request_in(span["input"])).strip()
        if self.part != "all":
            return str(span[self.part] or "").strip()
        return "\n".join(
            f"{key}: {value}" for key, value in _fields(span) if value not in ("", None)
        )


def _fields(span: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "span", span["name"]
    yield "service", span["service"]
    yield (
        "error" if span["is_error"] else "status",
        span["status_message"] or span["is_error"] or "",
    )
    yield "input", span["input"]
    yield "output", span["output"]
    said = f"{span['input']}\n{span['output']}"
    yield from _novel(json.loads(span["attributes"]), said)
    for event in json.loads(span["events"]):
        yield "event", event["name"]
        yield from _novel(event.get("attributes") or {}, said)


def _novel(attributes: dict[str, Any], said: str) -> Iterator[tuple[str, str]]:
    """Without those that the input and output were taken from."""
    for key, value in attributes.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        forms = text, json.dumps(text, ensure_ascii=False)[1:-1]
        if len(text) < _REPEAT_CHARACTERS or not any(form in said for form in forms):
            yield key, text
