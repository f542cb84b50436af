"""What analysis reads from attributes, and only for the spans in question."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import orjson

from midfold.traces.analysis.patterns import name_pattern
from midfold.traces.analysis.tree import Node, Tree
from midfold.traces.span import Span
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore

Attributes = dict[str, Any]

STATEMENT_KEYS = ("db.query.text", "db.statement", "sql.query", "cassandra.query")
ADDRESS_KEYS = (
    *("url.template", "http.route", "url.full", "http.url"),
    *("url.path", "http.path", "http.target", "rpc.method"),
)
QUERY_KEYS = ("url.query", "url.full", "http.url", "http.target")
REASON_KEYS = ("error.message", "error.msg", "grpc.error_message", "exception.message")
STATUS_KEYS = ("http.response.status_code", "http.status_code")

_COLUMNS = ("model", "input_tokens", "output_tokens", "input", "output")
_KEY_IN_PATH = re.compile(r"(?<!/)/(?!v\d+/)(?=[\w-]*\d)[\w-]+(?=/|$)")
_PAGE_IN_QUERY = re.compile(
    r"(?:^|[?&])(?:page|offset|cursor|(?:starting_)?after|(?:page|next|continuation)[_-]?token)"
    r"=([^&]*)",
    re.IGNORECASE,
)


def attributes_of(store: SpanStore, nodes: Collection[Node]) -> dict[Node, Attributes]:
    """Records that share an id and a kind are fragments of one span, and share attributes."""
    if not nodes:
        return {}
    wanted = Selection(
        trace_ids={node.span.trace_id for node in nodes},
        span_ids={node.span.span_id for node in nodes},
    )
    rows = ((s.trace_id, s.span_id, s.kind, s.attributes) for s in store.stream(wanted))
    merged: dict[tuple[str, ...], Attributes] = {}
    for *key, attributes in sorted(rows):
        merged.setdefault(tuple(key), {}).update(orjson.loads(attributes))
    return {n: merged.get((n.span.trace_id, n.span.span_id, n.span.kind), {}) for n in nodes}


def values_of(span: Span) -> Attributes:
    """All that a span recorded, by key. Its own values outrank its events' and its process's."""
    values = {column: getattr(span, column) for column in _COLUMNS} | orjson.loads(span.attributes)
    others = [event.get("attributes") or {} for event in orjson.loads(span.events)]
    for attributes in (*others, orjson.loads(span.resource)):
        values = values | attributes | values
    return {key: value for key, value in values.items() if value is not None}


def target(attributes: Attributes) -> str:
    """The statement or address that a call asked for, without its values."""
    statement, address = _first(attributes, STATEMENT_KEYS), _first(attributes, ADDRESS_KEYS)
    return name_pattern(statement or _KEY_IN_PATH.sub("/#", address.partition("?")[0]))


def page_asked(attributes: Attributes) -> tuple[str, ...]:
    """The place in a list that a request's query names, if any."""
    return tuple(_PAGE_IN_QUERY.findall(_first(attributes, QUERY_KEYS)))


def reason(attributes: Attributes) -> str | None:
    """Why a span failed, for the many that do not say so in their status."""
    status = _first(attributes, STATUS_KEYS)
    return (
        _first(attributes, REASON_KEYS)
        or (f"HTTP {status}" if status.startswith(("4", "5")) else "")
        or _first(attributes, ("error.type", "exception.type"))
        or None
    )


def is_rejected(attributes: Attributes) -> bool:
    return _first(attributes, STATUS_KEYS).startswith(("429", "5"))


def fill_in_reasons(store: SpanStore, forest: Iterable[Tree]) -> None:
    failed = (node for tree in forest for node in tree.nodes if node.span.is_error)
    unexplained = [node for node in failed if not node.span.status_message]
    for node, attributes in attributes_of(store, unexplained).items():
        node.span = node.span._replace(status_message=reason(attributes))


def _first(attributes: Attributes, keys: tuple[str, ...]) -> str:
    return next((str(attributes[key]) for key in keys if attributes.get(key)), "")
