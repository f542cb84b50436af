"""Reads a store's traces once, and answers every question about them as a whole."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate

from midfold.traces.analysis.attributes import fill_in_reasons
from midfold.traces.analysis.errors import errors
from midfold.traces.analysis.finding import Finding, Incident, gather
from midfold.traces.analysis.growth import context_growth
from midfold.traces.analysis.loops import agent_loops
from midfold.traces.analysis.outliers import latency_outliers
from midfold.traces.analysis.repeats import repeated_calls, retry_storms, sibling_runs
from midfold.traces.analysis.timing import TimeSpent, time_by_operation
from midfold.traces.analysis.tree import Node, trees
from midfold.traces.analysis.usage import Call, ModelUsage, model_calls, usage_by_model
from midfold.traces.store.base import SpanStore

MOST_SPANS = 1_000_000  # about 1 GB


def scan(store: SpanStore) -> list[Finding]:
    """Everything that looks wrong, worst first."""
    return Survey(store).findings


class Survey:
    """Of a store with more than `most_spans` spans, only the newest traces are read."""

    def __init__(self, store: SpanStore, most_spans: int = MOST_SPANS) -> None:
        self.store = store
        self.totals = store.totals()
        if self.totals.spans > most_spans:
            newest = store.traces(order="newest", limit=most_spans)
            fitting = sum(total <= most_spans for total in accumulate(t.spans for t in newest))
            store = store.within([trace.trace_id for trace in newest[: max(fitting, 1)]])
        with collector_paused():
            # Stores may collate ids differently, and ties between findings follow this order.
            self.forest = sorted(trees(store.outlines()), key=lambda tree: tree.trace_id)
            fill_in_reasons(store, self.forest)

    @property
    def caveat(self) -> str | None:
        if len(self.forest) >= self.totals.traces:
            return None
        return f"Only the newest {len(self.forest):,} of {self.totals.traces:,} traces were read."

    @cached_property
    def findings(self) -> list[Finding]:
        """One fault makes one finding: each detector leaves alone what an earlier one explains."""
        with collector_paused():
            loops = [loop for tree in self.forest for loop in agent_loops(tree)]
            runs = _unclaimed((run for tree in self.forest for run in sibling_runs(tree)), loops)
            storms = [storm for run in runs for storm in retry_storms(run)]
            waste = [
                *loops,
                *storms,
                *repeated_calls(_unclaimed(runs, storms), self.store),
                *context_growth(self._calls, self.store),
            ]
            outliers = latency_outliers(self.forest, _slowed_by(waste), self.store)
            return gather([*_beyond_storms(self._errors, storms), *waste, *outliers])

    @cached_property
    def errors(self) -> list[Finding]:
        """Every error, those within retry storms too."""
        return gather(self._errors)

    @cached_property
    def time(self) -> list[TimeSpent]:
        with collector_paused():
            return time_by_operation(self.forest)

    @cached_property
    def usage(self) -> list[ModelUsage]:
        with collector_paused():
            return usage_by_model(call for calls in self._calls for call in calls)

    @cached_property
    def _errors(self) -> list[Incident]:
        return [error for tree in self.forest for error in errors(tree)]

    @cached_property
    def _calls(self) -> list[list[Call]]:
        return [model_calls(tree) for tree in self.forest]


def _unclaimed(runs: Iterable[list[Node]], incidents: list[Incident]) -> list[list[Node]]:
    claimed = {node for incident in incidents for node in incident.culprits}
    remainders = ([node for node in run if node not in claimed] for run in runs)
    return [run for run in remainders if run]


def _beyond_storms(failures: list[Incident], storms: list[Incident]) -> list[Incident]:
    """Without the errors that only ever occur within retry storms, and go no further."""
    attempts = {node for storm in storms for node in storm.culprits}
    escaped = {
        failure.signature
        for failure in failures
        if not all(
            attempts & {node, node.parent} for node in (*failure.culprits, *failure.affected)
        )
    }
    return [failure for failure in failures if failure.signature in escaped]


def _slowed_by(incidents: list[Incident]) -> set[Node]:
    slowed: set[Node] = set()
    for incident in incidents:
        for culprit in incident.culprits:
            node = culprit if incident.kind == "context_growth" else culprit.parent
            while node and node not in slowed:
                slowed.add(node)
                node = node.parent
    return slowed


@contextmanager
def collector_paused() -> Iterator[None]:
    """While many objects are made and none freed, looking for garbage doubles the time taken."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
