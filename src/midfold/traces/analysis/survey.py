"""Reads a store's traces once, and answers every question about them as a whole."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import filterfalse
from typing import TypeVar

from midfold.traces.analysis.changes.choice import newest
from midfold.traces.analysis.changes.diagnosis import Diagnosis, diagnose
from midfold.traces.analysis.changes.service_map import Edge, service_map
from midfold.traces.analysis.errors import errors
from midfold.traces.analysis.finding import KINDS, Finding, Incident, gather
from midfold.traces.analysis.growth import context_growth
from midfold.traces.analysis.lookup import load_forest
from midfold.traces.analysis.loops import agent_loops
from midfold.traces.analysis.outliers import latency_outliers, with_jitter_as_one
from midfold.traces.analysis.repeats import repeated_calls, retry_storms, sibling_runs
from midfold.traces.analysis.runs import Runs
from midfold.traces.analysis.slowdowns import slowdowns
from midfold.traces.analysis.timing import TimeSpent, time_by_operation
from midfold.traces.analysis.tree import Node, Tree
from midfold.traces.analysis.usage import ModelCall, ModelUsage, model_calls, usage_by_model
from midfold.traces.store.base import QueryError
from midfold.traces.store.span_store import SpanStore

MAX_SPANS = 1_000_000  # about 1 GB
T = TypeVar("T")


def scan(store: SpanStore) -> list[Finding]:
    """Everything that looks wrong, worst first."""
    return Survey(store).findings


class Survey:
    """Of a store with more than `max_spans` spans, only the newest traces are read."""

    def __init__(
        self, store: SpanStore, max_spans: int = MAX_SPANS, baseline: SpanStore | None = None
    ) -> None:
        self.store = store
        self.baseline = baseline
        self.failure: str | None = None
        self.totals = store.totals()
        self._max_spans = max_spans

    @cached_property
    def _read(self) -> SpanStore:
        return newest(self.store, self._max_spans)

    @cached_property
    def forest(self) -> list[Tree]:
        with collector_paused():
            return load_forest(self._read)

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
            storms = [storm for storm in storms if not self.runs.is_ordinary(storm)]
            waste = [
                *loops,
                *storms,
                *repeated_calls(_unclaimed(runs, storms), self.store),
                *context_growth(self._calls_by_trace),
                *slowdowns(self.diagnosis, self.forest),
            ]
            slow = latency_outliers(self.forest, _slowed_by(waste), self.store)
            outliers = with_jitter_as_one(filterfalse(self.runs.is_ordinary, slow))
            found = gather([*_beyond_storms(self._errors, storms), *waste, *outliers])
            found += self.runs.findings([*self._errors, *storms], loops)
            return sorted(found, key=lambda finding: KINDS.index(finding.kind))

    @cached_property
    def runs(self) -> Runs:
        with collector_paused():
            return Runs(self.store, self.forest)

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """A baseline is compared with all the traces, since that takes no memory here."""
        if self.baseline:
            return diagnose(self.store, self.baseline)
        return self._unasked(diagnose)

    @cached_property
    def edges(self) -> list[Edge]:
        return self.diagnosis.edges if self.diagnosis else self._unasked(service_map) or []

    def _unasked(self, analysis: Callable[[SpanStore], T]) -> T | None:
        """A query that passes its limits must not cost the user all the other results."""
        try:
            return None if self.failure else analysis(self._read)
        except QueryError as error:
            self.failure = f"The search for changes and the service map was given up. {error}"
            return None

    @cached_property
    def errors(self) -> list[Finding]:
        """Every error, those within retry storms too, but for the tools' that an agent saw."""
        return gather(self._errors)

    @cached_property
    def time(self) -> list[TimeSpent]:
        with collector_paused():
            return time_by_operation(tree for tree in self.forest if tree.root.has_clock)

    @cached_property
    def usage(self) -> list[ModelUsage]:
        with collector_paused():
            return usage_by_model(self.calls)

    @cached_property
    def calls(self) -> list[ModelCall]:
        return [call for calls in self._calls_by_trace for call in calls]

    @cached_property
    def _errors(self) -> list[Incident]:
        found = (error for tree in self.forest for error in errors(tree))
        return [error for error in found if not self.runs.explains(error)]

    @cached_property
    def _calls_by_trace(self) -> list[list[ModelCall]]:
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
            node = culprit if incident.kind in ("context_growth", "slowdown") else culprit.parent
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
