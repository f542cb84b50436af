"""The span: one row of the `spans` table, whatever format it came from."""

from typing import NamedTuple


class Span(NamedTuple):
    """A tuple, because imports build millions of them and stores write them as rows."""

    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    service: str | None
    # What the span does, in lower case: llm, tool, agent, chain, retriever, embedding and the
    # like where the source says so, else server, client, producer, consumer or internal.
    kind: str
    start_ns: int
    duration_ns: int | None  # None for a span that never ended
    is_error: bool = False
    status_message: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    input: str | None = None
    output: str | None = None
    attributes: str = "{}"  # a JSON object with flat, dotted keys
    events: str = "[]"  # a JSON list of {"name", "time_ns", "attributes"}
    resource: str = "{}"  # a JSON object: the attributes of the process that made the span


class Outline(NamedTuple):
    """A span without its bulk, so that analysis can hold a great many."""

    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    service: str | None
    kind: str
    start_ns: int
    duration_ns: int | None
    is_error: bool
    status_message: str | None
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    input_hash: int | None  # equal for equal inputs; comparable within one store only
