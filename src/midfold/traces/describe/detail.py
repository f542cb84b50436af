"""One span in full, in pages: short facts first, long texts last."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from midfold.errors import MidfoldError
from midfold.text.lines import cost, take
from midfold.text.tokens import estimate
from midfold.traces.analysis.contents import contents, records_of
from midfold.traces.analysis.lookup import load_subtree
from midfold.traces.analysis.span_logs import log_fields
from midfold.traces.analysis.timing import self_time
from midfold.traces.analysis.tree import Node
from midfold.traces.describe.lines import span_line
from midfold.traces.describe.pages import more, page_of
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import duration, moment, plain, quote, word

FOOTER_TOKENS = 30
PART_TOKENS = 120  # the same for pages of any size, so that an offset always means one place


@dataclass(frozen=True)
class _Piece:
    """Some consecutive parts of a long text."""

    label: str
    text: str
    first: int
    last: int
    parts: int

    def __str__(self) -> str:
        which = (
            f"part {self.last}" if self.first == self.last else f"parts {self.first} to {self.last}"
        )
        is_whole = self.last - self.first + 1 == self.parts
        label = self.label if is_whole else f"{self.label} ({which} of {self.parts})"
        return f"{label}={quote(self.text, None)}"


def span(store: SpanStore, id: str, offset: int = 0, *, max_tokens: int) -> str:
    part = load_subtree(store, id, prefer="span")
    records = records_of(store, part)
    if not records:
        raise MidfoldError(f"The span {word(id)} has just been deleted.")
    rows: list[str | _Piece] = []
    for number, (node, record) in enumerate(records):
        if number:
            rows.append(f"Another record with this id: {span_line(node.span, node.marks)}")
        rows += _place(node)
        for field in contents(record, as_dialogue=True):
            label = field.group + (f" {word(field.key)}" if field.key else "")
            rows += _value_rows(label, field.value)
    for field in log_fields(store, records[0][1]):
        rows += _value_rows(f"log {field.key}", field.value)
    first = records[0][0]
    whose = "That is a trace. Its root span" if part.is_whole else "Span"
    return _page([f"{whose}: {span_line(first.span, first.marks)}"], rows, offset, max_tokens)


def _page(head: list[str], rows: list[str | _Piece], offset: int, max_tokens: int) -> str:
    """The pieces of a text that share a page are one line."""
    count = len(take(map(str, rows[offset:]), max_tokens - cost(head) - FOOTER_TOKENS))
    if not count:
        return page_of(head, list(map(str, rows)), offset, max_tokens)
    joined: list[str | _Piece] = []
    for row in rows[offset : offset + count]:
        last = joined[-1] if joined else None
        if isinstance(row, _Piece) and isinstance(last, _Piece) and row.first > 1:
            joined[-1] = replace(last, text=last.text + row.text, last=row.last)
        else:
            joined.append(row)
    footer = [more(len(rows), offset + count)] if rows[offset + count :] else []
    return "\n".join([*head, *map(str, joined), *footer])


def _place(node: Node) -> list[str]:
    span = node.span
    facts = f"trace_id={word(span.trace_id)}"
    facts += f" start={moment(span.start_ns)}" if node.has_clock else ""
    if node.children:
        facts += f" children={len(node.children)}"
        facts += f" self_time={duration(self_time(node))}" if node.has_clock else ""
    if not node.parent:
        return [facts]
    parent = node.parent.span
    return [facts, f"parent: {node.parent.label}, parent_id={word(parent.span_id)}"]


def value_page(head: str, label: str, value: Any, offset: int, max_tokens: int) -> str:
    return _page([head], _value_rows(label, value), offset, max_tokens)


def _value_rows(label: str, value: Any) -> list[str | _Piece]:
    """A long value takes several rows."""
    if not isinstance(value, str | list | dict):
        return [f"{label}={json.dumps(value)}"]
    parts = list(_parts(plain(value)))
    return [_Piece(label, part, at, at, len(parts)) for at, part in enumerate(parts, 1)]


def _parts(text: str) -> Iterator[str]:
    """Cut after a space where one is near, so that ids and numbers stay whole."""
    start = 0
    while True:
        length = PART_TOKENS * 4
        while length > 1 and estimate(quote(text[start : start + length], None)) > PART_TOKENS:
            length = length * 2 // 3
        end = start + length
        if end < len(text):
            end = text.rfind(" ", start + length // 2, end) + 1 or end
        yield text[start:end]
        if end >= len(text):
            return
        start = end
