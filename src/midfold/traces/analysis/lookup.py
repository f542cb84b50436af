"""Finds the trace or span that a typed id means."""

from dataclasses import dataclass
from itertools import groupby, islice
from operator import attrgetter
from typing import Literal

from midfold.errors import MidfoldError
from midfold.traces.analysis.attributes import fill_in_reasons
from midfold.traces.analysis.subtree import Subtree
from midfold.traces.analysis.tree import Tree, build_tree
from midfold.traces.store.base import EVERY_SPAN, Selection
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import word

CANDIDATES_NAMED = 3


@dataclass(frozen=True)
class Target:
    trace_id: str
    span_id: str | None = None  # None for the whole trace

    def __str__(self) -> str:
        return self.trace_id if self.span_id is None else f"{self.trace_id}/{self.span_id}"


def resolve(store: SpanStore, id: str, prefer: Literal["trace", "span"] = "trace") -> Target:
    """Takes an id, the start of one, or TRACE_ID/SPAN_ID.

    `prefer` settles an id that names both a trace and its root span, as is usual in Zipkin.
    """
    id = id.strip()
    if not id:
        raise MidfoldError("The id is empty. Give a trace id or a span id, or the start of one.")
    found = _candidates(store, id)
    if not found:
        raise MidfoldError(f"No trace or span has an id that starts with {word(id)}.")
    if len({target.span_id or target.trace_id for target in found}) == 1:
        found = [each for each in found if (each.span_id is None) == (prefer == "trace")] or found
    if len(found) > 1:
        examples = ", ".join(word(str(target)) for target in islice(found, CANDIDATES_NAMED))
        raise MidfoldError(f"{word(id)} matches {len(found):,} ids. Give one, such as {examples}.")
    return found[0]


def load_subtree(store: SpanStore, id: str, prefer: Literal["trace", "span"] = "trace") -> Subtree:
    target = resolve(store, id, prefer)
    return Subtree(load_tree(store, target.trace_id), target.span_id)


def load_tree(store: SpanStore, trace_id: str) -> Tree:
    if not (trees := load_forest(store, Selection([trace_id]))):
        raise MidfoldError(f"No trace has the id {word(trace_id)}.")
    return trees[0]


def load_forest(store: SpanStore, selection: Selection = EVERY_SPAN) -> list[Tree]:
    traces = groupby(store.outlines(selection), attrgetter("trace_id"))
    # Stores may collate ids differently, and ties between findings follow this order.
    forest = sorted((build_tree(spans) for _, spans in traces), key=attrgetter("trace_id"))
    fill_in_reasons(store, forest)
    return forest


def holder_of(id: str, store: SpanStore, baseline: SpanStore | None) -> SpanStore:
    """The baseline, if it alone has this id."""
    if baseline and id.strip() and not _candidates(store, id) and _candidates(baseline, id):
        return baseline
    return store


def _candidates(store: SpanStore, id: str) -> list[Target]:
    id = id.strip()
    return _matches(store, id) or _matches(store, id.lower()) or _matches_in_trace(store, id)


def _matches(store: SpanStore, prefix: str) -> list[Target]:
    found: dict[tuple[str, str | None], None] = {}
    for span in store.outlines(Selection(id_prefix=prefix)):
        if span.trace_id.startswith(prefix):
            found[span.trace_id, None] = None
        if span.span_id.startswith(prefix):
            found[span.trace_id, span.span_id] = None
    exact = [ids for ids in found if (ids[1] or ids[0]) == prefix]
    return [Target(*ids) for ids in exact or found]


def _matches_in_trace(store: SpanStore, id: str) -> list[Target]:
    trace_id, _, span_id = id.rpartition("/")
    if not (trace_id and span_id):
        return []
    traces = [each.trace_id for each in _matches(store, trace_id) if each.span_id is None]
    return [each for each in _matches(store.within(traces), span_id) if each.span_id]
