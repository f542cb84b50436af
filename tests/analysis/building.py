"""Small traces for tests, written in milliseconds."""

import json

from midfold.traces.analysis.tree import build_tree
from midfold.traces.span import Outline, Span

MS = 1_000_000
START_NS = 1_770_000_000 * 10**9


def span(id, parent=None, start=0, ms=10, *, name=None, error=None, attributes=None, **fields):
    """`error` is the message, or True for none."""
    return Span(
        trace_id=fields.pop("trace", "t1"),
        span_id=id,
        parent_id=parent,
        name=id if name is None else name,
        service=fields.pop("service", "shop"),
        kind=fields.pop("kind", "internal"),
        start_ns=START_NS + int(start * MS),
        duration_ns=None if ms is None else int(ms * MS),
        is_error=bool(error),
        status_message=error if isinstance(error, str) else None,
        attributes=json.dumps(attributes or {}),
        **fields,
    )


def tree_of(spans):
    return build_tree(Outline(*s[:13], s.input and hash(s.input)) for s in spans)


def chain(length, **fields):
    """Each span is the child of the one before, and lies within it."""
    return [
        span(f"s{n}", f"s{n - 1}" if n else None, n, 2 * (length - n), name="step", **fields)
        for n in range(length)
    ]


def in_a_row(count, name, parent="root", start=1, ms=5, every=6, **fields):
    return [
        span(f"{name}-{n}", parent, start + n * every, ms, name=name, **for_number(n, fields))
        for n in range(count)
    ]


def for_number(n, fields):
    """A field that is callable is called with the span's number."""
    return {key: value(n) if callable(value) else value for key, value in fields.items()}
