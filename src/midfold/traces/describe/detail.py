"""One span in full, in pages: short facts first, long texts last."""

import json
from collections.abc import Iterator
from typing import Any

from midfold.context.tokens import estimate
from midfold.errors import MidfoldError
from midfold.traces.analysis.contents import contents, records_of
from midfold.traces.analysis.lookup import load_tree, resolve
from midfold.traces.analysis.timing import self_time
from midfold.traces.analysis.tree import Node
from midfold.traces.describe.lines import span_line
from midfold.traces.describe.pages import page_of
from midfold.traces.store.base import SpanStore
from midfold.traces.wording import duration, moment, quote, word

PART_TOKENS = 120  # the same for pages of any size, so that an offset always means one place


def span(store: SpanStore, id: str, offset: int = 0, *, max_tokens: int) -> str:
    target = resolve(store, id, prefer="span")
    tree = load_tree(store, target.trace_id)
    records = records_of(store, tree, target.span_id or tree.root.span.span_id)
    if not records:
        raise MidfoldError(f"The span {word(id)} has just been deleted.")
    rows = []
    for number, (node, record) in enumerate(records):
        if number:
            rows.append(f"Another record with this id: {span_line(node.span, node.marks)}")
        rows += _place(node)
        for entry in contents(record):
            label = entry.group + (f" {word(entry.key)}" if entry.key else "")
            rows += value_rows(label, entry.value)
    first = records[0][0]
    whose = "Span" if target.span_id else "That is a trace. Its root span"
    return page_of([f"{whose}: {span_line(first.span, first.marks)}"], rows, offset, max_tokens)


def _place(node: Node) -> list[str]:
    span = node.span
    facts = f"trace_id={word(span.trace_id)} start={moment(span.start_ns)}"
    if node.children:
        facts += f" children={len(node.children)} self_time={duration(self_time(node))}"
    if not node.parent:
        return [facts]
    parent = node.parent.span
    return [facts, f"parent: {node.parent.label}, parent_id={word(parent.span_id)}"]


def value_rows(label: str, value: Any) -> list[str]:
    """A long value takes several rows."""
    if not isinstance(value, str | list | dict):
        return [f"{label}={json.dumps(value)}"]
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    parts = list(_parts(text))
    if len(parts) == 1:
        return [f"{label}={parts[0]}"]
    return [f"{label} (part {at} of {len(parts)})={part}" for at, part in enumerate(parts, 1)]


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
        yield quote(text[start:end], None)
        if end >= len(text):
            return
        start = end
