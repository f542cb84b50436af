"""Chooses the traces to look at, and those to compare them with. A trace is never split."""

from collections.abc import Set
from dataclasses import dataclass, replace
from itertools import accumulate

from midfold.errors import MidfoldError
from midfold.traces.span import MAX_STEP
from midfold.traces.store.base import QueryError
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import quote

HAS_CLOCK = f"min(start_ns) NOT BETWEEN 0 AND {MAX_STEP}"  # of a trace


@dataclass(frozen=True)
class Choice:
    """What a user asks for. The ids are those of imported paths."""

    trace_ids: Set[str] | None = None
    where: str | None = None
    since_ns: int | None = None
    until_ns: int | None = None
    baseline_ids: Set[str] | None = None
    baseline_where: str | None = None


@dataclass(frozen=True)
class Groups:
    trace_ids: Set[str] | None = None  # None: every trace
    baseline_ids: Set[str] | None = None  # None: no baseline

    def stores(self, store: SpanStore) -> tuple[SpanStore, SpanStore | None]:
        baseline = None if self.baseline_ids is None else store.within(self.baseline_ids)
        return _within(store, self.trace_ids), baseline


def choose(store: SpanStore, choice: Choice) -> Groups:
    """With a condition and no baseline, the baseline is the traces that do not meet it."""
    pool, baseline = choice.trace_ids, choice.baseline_ids
    if choice.baseline_where:
        baseline = matching(_within(store, baseline or pool), choice.baseline_where)
    if baseline is not None or choice.where or (choice.since_ns, choice.until_ns) != (None, None):
        pool = between(_within(store, pool), choice.since_ns, choice.until_ns)
        if not pool:
            raise MidfoldError(
                "No trace starts in that time. A time with no zone is UTC, and a recording with "
                "no clock is in no time."
            )
    if pool is None:
        return Groups()
    if choice.where:  # A failed run has spans that passed too, so the condition has first pick.
        chosen = matching(store.within(pool), choice.where)
        others = (pool if baseline is None else baseline) - chosen
        return Groups(chosen, others or baseline)
    return Groups(pool - (baseline or set()) or pool, baseline)


def choose_again(store: SpanStore, choice: Choice, earlier: Groups) -> Groups:
    """Within earlier groups. Their baseline stays, unless a condition divides both anew."""
    pool, baseline = earlier.trace_ids, choice.baseline_ids or earlier.baseline_ids
    if pool and baseline and not choice.baseline_ids and (choice.where or choice.baseline_where):
        pool, baseline = pool | baseline, None
    return choose(store, replace(choice, trace_ids=pool, baseline_ids=baseline))


def matching(store: SpanStore, condition: str) -> set[str]:
    """The traces with a span that meets a SQL condition."""
    try:
        table = store.query(f"SELECT DISTINCT trace_id FROM spans WHERE (\n{condition}\n)")
    except QueryError as error:
        raise QueryError(f"The condition {quote(condition)} failed. {error}") from None
    if not table.rows:
        raise MidfoldError(f"No span meets the condition {quote(condition)}.")
    return {row[0] for row in table.rows}


def between(store: SpanStore, since_ns: int | None, until_ns: int | None) -> set[str]:
    """The traces that start from one time until before another. One with no clock never does."""
    bounds = [(">=", since_ns), ("<", until_ns)]
    conditions = [f"min(start_ns) {sign} {ns}" for sign, ns in bounds if ns is not None]
    having = " AND ".join([HAS_CLOCK, *conditions]) if conditions else "true"
    table = store.query(f"SELECT trace_id FROM spans GROUP BY trace_id HAVING {having}")
    return {row[0] for row in table.rows}


def newest(store: SpanStore, max_spans: int) -> SpanStore:
    """The newest traces, up to that many spans."""
    if store.totals().spans <= max_spans:
        return store
    traces = store.traces(order="newest", limit=max_spans)
    fitting = sum(total <= max_spans for total in accumulate(trace.spans for trace in traces))
    return store.within([trace.trace_id for trace in traces[: max(fitting, 1)]])


def _within(store: SpanStore, trace_ids: Set[str] | None) -> SpanStore:
    return store if trace_ids is None else store.within(trace_ids)
