"""Which service calls which: how often, how long it takes, and how often it fails."""

from collections.abc import Iterable
from dataclasses import dataclass

from midfold.traces.analysis.changes.differences import Change
from midfold.traces.analysis.changes.observations import Key, Measure
from midfold.traces.analysis.changes.profile import NOTHING, Profile, profile_of
from midfold.traces.store.span_store import SpanStore


@dataclass(frozen=True)
class Traffic:
    calls: int
    errors: int
    median_ns: float  # as the caller saw it, where it recorded a span for the call
    longest_ns: float
    span_id: str  # the callee's, of the longest call


@dataclass(frozen=True)
class Edge:
    caller: str
    callee: str
    traffic: Traffic | None  # None if only the baseline has this edge
    baseline: Traffic | None
    has_changed: bool  # in itself: an edge above a slow service is slower, but has not changed


def service_map(store: SpanStore) -> list[Edge]:
    if len(store.groups("service", limit=2)) < 2:
        return []
    return edges_of(profile_of(store, only=(Measure.EDGE, Measure.EDGE_ERROR)), {}, ())


def edges_of(profile: Profile, baseline: Profile, changes: Iterable[Change]) -> list[Edge]:
    """Those that changed come first, then those that fail, then the busiest."""
    changed = {(change.operation.service, change.peer.service) for change in changes}

    def edge(key: Key) -> Edge:
        ends = key.operation.service, key.peer.service
        return Edge(*ends, _traffic(profile, key), _traffic(baseline, key), ends in changed)

    def rank(edge: Edge) -> tuple[bool, int, int, str, str]:
        errors, calls = (edge.traffic.errors, edge.traffic.calls) if edge.traffic else (0, 0)
        return not edge.has_changed, -errors, -calls, edge.caller, edge.callee

    keys = (key for key in profile.keys() | baseline if key.measure is Measure.EDGE)
    return sorted(map(edge, keys), key=rank)


def _traffic(profile: Profile, key: Key) -> Traffic | None:
    if (calls := profile.get(key)) is None:
        return None
    errors = profile.get(key._replace(measure=Measure.EDGE_ERROR), NOTHING).count
    return Traffic(calls.count, errors, calls.median, calls.largest, calls.largest_id)
