"""All that one span recorded, in the order in which a reader wants it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from midfold.formats.message import Call, Result
from midfold.text.failures import gist
from midfold.traces.analysis.subtree import Subtree
from midfold.traces.analysis.tree import Node
from midfold.traces.dialogue import RecordedMessage, messages_in, prompt_of, reply_of, result_of
from midfold.traces.span import Span
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import duration

# Attributes that spell the messages out again.
_MESSAGES = re.compile(r"(llm\.(input|output)_messages|gen_ai\.(prompt|completion))\.\d")
SHORT_CHARACTERS = 160
IDENTIFYING_FIELDS = Span._fields.index("status_message")


class Field(NamedTuple):
    group: str  # status, attribute, event, output, input, resource or log
    key: str
    value: Any


def records_of(store: SpanStore, part: Subtree) -> list[tuple[Node, Span]]:
    """Each record with the root's id, in its place and in full. Zipkin gives several one id."""
    span_id = part.root.span.span_id
    spans = store.find(Selection([part.tree.trace_id], [span_id]))
    whole: dict[tuple[Any, ...], list[Span]] = {}
    for span in sorted(spans, key=repr, reverse=True):
        whole.setdefault(span[:IDENTIFYING_FIELDS], []).append(span)
    nodes = [node for node in part.tree.nodes if node.span.span_id == span_id]
    matches = ((node, whole.get(node.span[:IDENTIFYING_FIELDS])) for node in nodes)
    return [(node, records.pop()) for node, records in matches if records]


def contents(span: Span, as_dialogue: bool = False) -> Iterator[Field]:
    """Flattened messages and other bulky attributes come after the input and output they repeat.

    `as_dialogue` gives a model's or a tool's input and output as what was said, and only once.
    """
    said = _said(span) if as_dialogue else {}
    message = span.status_message
    if message and not (span.is_error and gist(message)[:SHORT_CHARACTERS] == message):
        yield Field("status", "", message)
    texts = {name: text for name, text in (("output", span.output), ("input", span.input)) if text}
    bulky = []
    for key, value in orjson.loads(span.attributes).items():
        same = next((name for name, text in texts.items() if text == value), None)
        if not same and _MESSAGES.match(key) and len(said) == len(texts) > 0:
            continue
        if same and len(value) > SHORT_CHARACTERS:
            bulky.append(Field("attribute", key, f"(the same as the {same})"))
        elif same or len(str(value)) > SHORT_CHARACTERS or (texts and _is_indexed(key)):
            bulky.append(Field("attribute", key, value))
        else:
            yield Field("attribute", key, value)
    yield from _events(span)
    for name, text in texts.items():
        yield from said.get(name) or [Field(name, "", text)]
    yield from bulky
    yield from (Field("resource", *pair) for pair in orjson.loads(span.resource).items())


def _said(span: Span) -> dict[str, list[Field]]:
    if span.kind == "tool":
        result = result_of(span.output).text
        return {"output": [Field("output", "", result)]} if result else {}
    prompt = prompt_of(span) if span.kind == "llm" else messages_in(span.input)
    reply = messages_in(span.output)
    if span.kind == "llm" and span.output:
        reply = [reply_of(span.output)]
    said = {"input": [*_fields("input", prompt)], "output": [*_fields("output", reply)]}
    return {name: fields for name, fields in said.items() if fields}


def _fields(group: str, messages: list[RecordedMessage]) -> Iterator[Field]:
    for number, message in enumerate(messages, 1):
        key = f"{number}.{message.role}"
        if words := "".join(message.texts) if message.role == "assistant" else "":
            yield Field(group, key, words)
        for part in message.parts:
            if isinstance(part, Call):
                yield Field(group, f"{key}.calls.{part.name}", part.arguments)
            elif isinstance(part, Result):
                yield Field(group, f"{number}.result", part.text)
            elif part.kind != "text" or not words:
                yield Field(group, f"{key}.thinking" if part.kind == "thinking" else key, part.text)


def _is_indexed(key: str) -> bool:
    return any(part.isdecimal() for part in key.split("."))


def _events(span: Span) -> Iterator[Field]:
    for event in orjson.loads(span.events):
        name, time_ns = event.get("name") or "unnamed", event.get("time_ns")
        yield Field("event", name, f"after {duration(time_ns - span.start_ns)}" if time_ns else "")
        for key, value in (event.get("attributes") or {}).items():
            yield Field("event", key if key.startswith(f"{name}.") else f"{name}.{key}", value)
