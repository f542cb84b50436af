"""All that one span recorded, in the order in which a reader wants it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from midfold.traces.analysis.patterns import gist
from midfold.traces.analysis.tree import Node, Tree
from midfold.traces.span import Span
from midfold.traces.store.base import Selection, SpanStore
from midfold.traces.wording import duration

SHORT_CHARACTERS = 160
IDENTIFYING_FIELDS = Span._fields.index("status_message")


class Entry(NamedTuple):
    group: str  # status, attribute, event, output, input or resource
    key: str
    value: Any


def records_of(store: SpanStore, tree: Tree, span_id: str) -> list[tuple[Node, Span]]:
    """Each record with this id, in its place and in full. Zipkin gives several one id."""
    spans = store.find(Selection(trace_ids=[tree.trace_id], span_ids=[span_id]))
    whole: dict[tuple[Any, ...], list[Span]] = {}
    for span in sorted(spans, key=repr, reverse=True):
        whole.setdefault(span[:IDENTIFYING_FIELDS], []).append(span)
    nodes = [node for node in tree.nodes if node.span.span_id == span_id]
    matches = ((node, whole.get(node.span[:IDENTIFYING_FIELDS])) for node in nodes)
    return [(node, records.pop()) for node, records in matches if records]


def contents(span: Span) -> Iterator[Entry]:
    """Flattened messages and other bulky attributes come after the input and output they repeat."""
    message = span.status_message
    if message and not (span.is_error and gist(message)[:SHORT_CHARACTERS] == message):
        yield Entry("status", "", message)
    texts = {name: text for name, text in (("output", span.output), ("input", span.input)) if text}
    bulky = []
    for key, value in orjson.loads(span.attributes).items():
        same = next((name for name, text in texts.items() if text == value), None)
        if same and len(value) > SHORT_CHARACTERS:
            bulky.append(Entry("attribute", key, f"(the same as the {same})"))
        elif same or len(str(value)) > SHORT_CHARACTERS or (texts and _is_indexed(key)):
            bulky.append(Entry("attribute", key, value))
        else:
            yield Entry("attribute", key, value)
    yield from _events(span)
    yield from (Entry(name, "", text) for name, text in texts.items())
    yield from bulky
    yield from (Entry("resource", *pair) for pair in orjson.loads(span.resource).items())


def _is_indexed(key: str) -> bool:
    return any(part.isdecimal() for part in key.split("."))


def _events(span: Span) -> Iterator[Entry]:
    for event in orjson.loads(span.events):
        name, time_ns = event.get("name") or "unnamed", event.get("time_ns")
        yield Entry("event", name, f"after {duration(time_ns - span.start_ns)}" if time_ns else "")
        for key, value in (event.get("attributes") or {}).items():
            yield Entry("event", key if key.startswith(f"{name}.") else f"{name}.{key}", value)
