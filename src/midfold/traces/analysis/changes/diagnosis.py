"""Compares traces with a baseline, or with their own past, and names the suspects."""

from dataclasses import dataclass, replace

from midfold.traces.analysis.changes.choice import between, newest
from midfold.traces.analysis.changes.observations import Measure
from midfold.traces.analysis.changes.onset import onset
from midfold.traces.analysis.changes.profile import Profile, profile_of
from midfold.traces.analysis.changes.service_map import Edge, edges_of
from midfold.traces.analysis.changes.suspects import Suspect, suspects
from midfold.traces.store.base import Totals
from midfold.traces.store.span_store import SpanStore

MAX_SPANS = 1_000_000  # a side: the newest traces up to this many


@dataclass(frozen=True)
class Side:
    totals: Totals
    # The means of an agent's run, over the runs that record them.
    tokens: float | None
    cost: float | None
    steps: float | None


@dataclass(frozen=True)
class Diagnosis:
    before: Side
    after: Side
    onset_ns: int | None  # None if a baseline was given
    suspects: list[Suspect]
    edges: list[Edge]
    is_whole: bool = True  # False if a side had more than MAX_SPANS spans


def diagnose(store: SpanStore, baseline: SpanStore | None = None) -> Diagnosis | None:
    """None if there is no baseline, and no moment at which behaviour changed."""
    asked, onset_ns = (store, baseline), None
    store, baseline = newest(store, MAX_SPANS), baseline and newest(baseline, MAX_SPANS)
    is_whole = (store, baseline) == asked
    if baseline is None:
        if (onset_ns := onset(store)) is None:
            return None
        baseline = store.within(between(store, None, onset_ns))
        store = store.within(between(store, onset_ns, None))
    before, after = profile_of(baseline), profile_of(store)
    found = [_with_line(suspect, store) for suspect in suspects(before, after)]
    if onset_ns is not None and not found:
        return None
    edges = edges_of(after, before, [change for each in found for change in each.changes])
    sides = _side(baseline, before), _side(store, after)
    return Diagnosis(*sides, onset_ns, found, edges, is_whole)


def _with_line(suspect: Suspect, store: SpanStore) -> Suspect:
    """A pattern lacks the values that say what failed, so the worst error gets a real line."""
    worst = next((change for change in suspect.changes if change.kind == "error_log"), None)
    if worst is None:
        return suspect
    logs = store.logs(span_id=worst.span_id or None, pattern=worst.peer.name, limit=1)
    shown = replace(worst, line=next((log.body for log in logs), ""))
    return replace(suspect, changes=tuple(shown if c is worst else c for c in suspect.changes))


def _side(store: SpanStore, profile: Profile) -> Side:
    def mean(measure: Measure) -> float | None:
        samples = [sample for key, sample in profile.items() if key.measure is measure]
        return sum(samples[1:], samples[0]).mean if samples else None

    return Side(store.totals(), mean(Measure.TOKENS), mean(Measure.COST), mean(Measure.STEPS))
