"""Blames each change on a service, and ranks the services. Causes go before their consequences."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import isclose

from midfold.traces.analysis.changes.differences import Change, Kind, differences, is_failure
from midfold.traces.analysis.changes.observations import Key, Measure
from midfold.traces.analysis.changes.profile import NOTHING, Profile

MAX_SUSPECTS = 5
MIN_SHARE_OF_DELAY = 0.1
# These were set with `python benchmarks/incidents.py`, on the incidents that it tunes on.
MIN_SHARE_OF_FIRST = 0.2
CONSEQUENCE_WEIGHT = 0.4
_WEIGHTS: dict[Kind, float] = {
    "errors": 1.5,
    "error_log": 1.3,
    "missing_log": 0.8,
    "vanished_call": 0.8,
    "new_log": 0.3,
    "new_call": 0.3,
}
_FAILURES = ("errors", "error_log")
_PATHS = (  # The code took another.
    *("missing_log", "new_log", "fewer_lines"),
    *("vanished_call", "new_call", "more_calls", "fewer_calls"),
)


@dataclass(frozen=True)
class Suspect:
    service: str
    score: float  # comparable within one comparison
    changes: tuple[Change, ...]  # the most telling first

    @property
    def span_ids(self) -> list[str]:
        return list(dict.fromkeys(change.span_id for change in self.changes if change.span_id))


def suspects(before: Profile, after: Profile) -> list[Suspect]:
    """The likeliest first. There are none if nothing differs beyond noise."""
    changes = [c for c in differences(before, after) if not _is_recovery(c, before, after)]
    if not changes:
        return []
    blame = _Blame(changes, before, after)
    weighed = defaultdict(list)
    for change in changes:
        weighed[blame.service(change)].append((blame.weight(change), change))
    ranked = sorted(
        (_suspect(service, found) for service, found in weighed.items()),
        key=lambda suspect: (-suspect.score, suspect.service),
    )
    first, *others = ranked[:MAX_SUSPECTS]
    others = [each for each in others if each.score >= first.score * MIN_SHARE_OF_FIRST]
    return [first, *(each for each in others if not _only_waits(each, first, after))]


def _only_waits(suspect: Suspect, first: Suspect, after: Profile) -> bool:
    """Its slow spans have no child, and lose what calls to the first suspect lose.

    They are then such calls too, whose callee was not linked to the trace.
    """
    parents = {key.operation for key in after if key.measure is Measure.CALL}
    delays = [_delay(change) for change in first.changes if change.kind == "gap"]
    return all(
        change.kind == "self_time"
        and change.operation not in parents
        and any(isclose(_delay(change), delay, rel_tol=0.2) for delay in delays)
        for change in suspect.changes
    )


def _suspect(service: str, weighed: list[tuple[float, Change]]) -> Suspect:
    """Changes in one service tell much the same story, so each counts half as much as the last."""
    weighed.sort(key=lambda each: (-each[0], each[1].kind, each[1].operation, each[1].peer))
    score = sum(weight * 0.5**place for place, (weight, _) in enumerate(weighed))
    return Suspect(service, score, tuple(change for _, change in weighed))


def _is_recovery(change: Change, before: Profile, after: Profile) -> bool:
    """A service that has stopped failing takes other paths: it gets further, and handles less."""
    if change.kind not in _PATHS or change.statistic != "share":
        return False
    failures = (
        sum(
            sample.traces
            for key, sample in side.items()
            if key.operation.service == change.operation.service and is_failure(key)
        )
        / figure.traces
        for side, figure in ((before, change.before), (after, change.after))
    )
    return next(failures) - next(failures) >= abs(change.after.value - change.before.value) / 2


class _Blame:
    def __init__(self, changes: list[Change], before: Profile, after: Profile) -> None:
        self._edges = {_ends(key) for key in before.keys() & after if key.measure is Measure.GAP}
        self._troubles = [c for c in changes if _is_on_edge(c) or c.kind == "self_time"]
        self._silent = {
            change.operation: callee
            for change in changes
            if change.kind == "errors" and (callee := _silent_callee(change, before, after))
        }
        # Other requests reach these services, which is reason enough to take other paths.
        self._redirected = {
            change.peer.service
            for change in changes
            if change.kind in ("vanished_call", "new_call")
            and change.peer.service != change.operation.service
        }
        self._callers = defaultdict(set)
        for key in before.keys() | after:
            if key.measure is Measure.EDGE:
                self._callers[key.peer.service].add(key.operation.service)
        self._misbehaviour: dict[str, float] = defaultdict(float)
        for change in changes:
            if change.kind in (*_FAILURES, *_PATHS):
                service = self.service(change)
                self._misbehaviour[service] = max(self._misbehaviour[service], self._own(change))
        self._upstream = {service: self._above(service) for service in self._misbehaviour}

    def service(self, change: Change) -> str:
        caller, callee = _ends(change)
        if _is_on_edge(change):
            return caller if self._is_callers_fault(change) else callee
        if change.kind == "vanished_call" and callee in self._silent.values():
            return callee
        return self._silent.get(change.operation, caller)

    def weight(self, change: Change) -> float:
        """A service misbehaves when one that it depends on does."""
        own, service = self._own(change), self.service(change)
        is_consequence = change.kind in (*_FAILURES, *_PATHS) and any(
            service in self._upstream[other] and strength >= self._misbehaviour[service] / 2
            for other, strength in self._misbehaviour.items()
            if other not in self._upstream[service]
        )
        return own * CONSEQUENCE_WEIGHT if is_consequence else own

    def _own(self, change: Change) -> float:
        is_redirected = change.kind in _PATHS and change.operation.service in self._redirected
        weight = _WEIGHTS.get(change.kind, 1) * change.effect
        return weight * CONSEQUENCE_WEIGHT / 2 if is_redirected else weight

    def _is_callers_fault(self, change: Change) -> bool:
        """A stalled process or a slow link shows on a service's other edges too, in and out.

        Among many traces slight delays are significant too, but they do not explain a long one.
        """
        least = _delay(change) * MIN_SHARE_OF_DELAY
        alike = [each for each in self._troubles if each.kind == "errors" or _delay(each) >= least]
        troubled = {_ends(each) for each in alike if each.kind != "self_time"}
        slow = {each.operation.service for each in alike if each.kind == "self_time"}
        caller, callee = _ends(change)
        ours, theirs = (
            sum(service in edge for edge in troubled) + (service in slow)
            for service in (caller, callee)
        )
        calls = [edge in troubled for edge in self._edges if edge[0] == caller]
        return ours > theirs and 2 * sum(calls) >= len(calls)

    def _above(self, service: str) -> set[str]:
        found, pending = set[str](), [service]
        while pending:
            callers = self._callers[pending.pop()] - found
            found |= callers
            pending += callers
        return found


def _delay(change: Change) -> float:
    return change.after.value - change.before.value


def _ends(link: Key | Change) -> tuple[str, str]:
    return link.operation.service, link.peer.service


def _is_on_edge(change: Change) -> bool:
    return change.kind == "gap" or (change.kind == "errors" and bool(change.peer.name))


def _silent_callee(change: Change, before: Profile, after: Profile) -> str | None:
    """Calls fail, and as many spans of one callee are gone: it is down or out of reach."""

    def answers(side: Profile) -> Iterable[tuple[str, float]]:
        calls = side.get(Key(Measure.DURATION, change.operation), NOTHING).count
        for key, sample in side.items():
            if key.measure is Measure.GAP and key.operation == change.operation:
                yield key.peer.service, sample.count / calls

    lost: dict[str, float] = defaultdict(float)
    for side, sign in ((before, 1), (after, -1)):
        for callee, share in answers(side):
            lost[callee] += sign * share
    failed = after.get(Key(Measure.ERROR, change.operation), NOTHING).count
    calls = after.get(Key(Measure.DURATION, change.operation), NOTHING).count
    worst = max(sorted(lost), key=lost.__getitem__, default=None)
    return worst if worst and failed and lost[worst] * calls >= failed / 2 else None
