"""The span: one row of the `spans` table, whatever format it came from."""

from typing import NamedTuple

PROVISIONAL = "midfold.provisional"  # an attribute: the span may change if its recording grows
MAX_STEP = 10**6 - 1  # A later start is a time.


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
    input_tokens: int | None = None  # cached ones included
    output_tokens: int | None = None  # thinking included
    input: str | None = None
    output: str | None = None
    attributes: str = "{}"  # a JSON object with flat, dotted keys
    events: str = "[]"  # a JSON list of {"name", "time_ns", "attributes"}
    resource: str = "{}"  # a JSON object: the attributes of the process that made the span
    cached_tokens: int | None = None  # the part of the input that was read from the prompt cache
    cache_write_tokens: int | None = None  # the part that was written to it
    cache_write_1h_tokens: int | None = None  # the part of those that it keeps for an hour
    cost: float | None = None  # in US dollars
    session_id: str | None = None
    user_id: str | None = None
    response_id: str | None = None  # the provider's id for a model's reply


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
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    cost: float | None = None
    session_id: str | None = None


def has_clock(start_ns: int) -> bool:
    """In a recording with no clock, starts count the steps from 0, and no span has a duration."""
    return not 0 <= start_ns <= MAX_STEP


def valid_text(text: str) -> str:
    """Replace half a surrogate pair, which a length limit can leave and UTF-8 cannot hold."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text
