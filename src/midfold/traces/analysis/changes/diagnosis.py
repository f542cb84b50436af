"""Compares traces with a baseline, or with their own past, and names the suspects."""

from dataclasses import dataclass, replace

from midfold.traces.analysis.changes.choice import between, newest
from midfold.traces.analysis.changes.observations import Measure
from midfold.traces.analysis.changes.onset import MIN_TRACES, Moments
from midfold.traces.analysis.changes.profile import Profile, profile_of
from midfold.traces.analysis.changes.service_map import Edge, edges_of
from midfold.traces.analysis.changes.suspects import Suspect, suspects
from midfold.traces.store.base import Totals
from midfold.traces.store.span_store import SpanStore

MAX_SPANS = 1_000_000  # a side: the newest traces up to this many
# Systems warm up, so a trouble at the start needs this score, and this many times a later one's.
RECOVERY_HANDICAP = 2


@dataclass(frozen=True)
class Side:
    totals: Totals
    # The means of an agent's run, over the runs that record them.
    tokens: float | None
    cost: float | None
    steps: float | None


@dataclass(frozen=True)
class Diagnosis:
    before: Side  # the baseline, which may be later in time
    after: Side
    suspects: list[Suspect]
    edges: list[Edge]
    # With no baseline given, the trouble lasted from one moment to the other. Either may lie
    # outside the traces.
    onset_ns: int | None = None
    recovery_ns: int | None = None
    is_whole: bool = True  # False if a side had more than MAX_SPANS spans

    @property
    def culprit(self) -> str | None:
        return self.suspects[0].service if self.suspects else None


def diagnose(store: SpanStore, baseline: SpanStore | None = None) -> Diagnosis | None:
    """None if there is no baseline, and no moment at which behaviour changed."""
    asked = store, baseline
    store, baseline = newest(store, MAX_SPANS), baseline and newest(baseline, MAX_SPANS)
    found = _compare(store, baseline) if baseline else _with_own_past(store)
    return found and replace(found, is_whole=(store, baseline) == asked)


def _with_own_past(store: SpanStore) -> Diagnosis | None:
    moments = Moments(store)
    begun, ended = _begun(store, moments), _ended(store, moments)
    least = RECOVERY_HANDICAP * max(1, begun.suspects[0].score if begun else 0)
    return ended if ended and ended.suspects[0].score > least else begun


def _begun(store: SpanStore, moments: Moments) -> Diagnosis | None:
    """A trouble that began among the traces. It has ended only if what follows clears it."""
    if (onset_ns := moments.onset()) is None:
        return None
    earlier = _during(store, None, onset_ns)
    lasting = replace(_compare(_during(store, onset_ns, None), earlier), onset_ns=onset_ns)
    if not lasting.suspects:
        return None
    if recovery_ns := moments.recovery_after(onset_ns):
        later = _compare(_during(store, recovery_ns, None), earlier)
        if all(suspect.service != lasting.culprit for suspect in later.suspects):
            passing = _compare(_during(store, onset_ns, recovery_ns), earlier)
            if passing.culprit == lasting.culprit:
                return replace(passing, onset_ns=onset_ns, recovery_ns=recovery_ns)
    return lasting


def _ended(store: SpanStore, moments: Moments) -> Diagnosis | None:
    """A trouble that was there from the start."""
    if (recovery_ns := moments.recovery()) is None:
        return None
    found = _compare(_during(store, None, recovery_ns), _during(store, recovery_ns, None))
    worst = found.suspects[0].changes[0] if found.suspects else None
    is_trouble = worst and worst.is_harm and worst.after.traces >= MIN_TRACES
    return replace(found, recovery_ns=recovery_ns) if is_trouble else None


def _during(store: SpanStore, since_ns: int | None, until_ns: int | None) -> SpanStore:
    return store.within(between(store, since_ns, until_ns))


def _compare(store: SpanStore, baseline: SpanStore) -> Diagnosis:
    before, after = profile_of(baseline), profile_of(store)
    found = [_with_line(suspect, store) for suspect in suspects(before, after)]
    edges = edges_of(after, before, [change for each in found for change in each.changes])
    return Diagnosis(_side(baseline, before), _side(store, after), found, edges)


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
