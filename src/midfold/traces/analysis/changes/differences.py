"""Tests each key of two profiles, and keeps what differs by more than noise and enough to matter.

The constants were set with `python benchmarks/incidents.py`, on the incidents that it tunes on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Literal

from midfold.traces.analysis.changes.observations import TIME_FLOOR_NS, Key, Measure
from midfold.traces.analysis.changes.profile import NOTHING, Profile, Sample
from midfold.traces.analysis.patterns import Operation

Kind = Literal[
    "self_time", "gap", "errors", "error_log", "missing_log", "new_log", "fewer_lines",
    "vanished_call", "new_call", "more_calls", "fewer_calls", "tokens", "cost", "steps",
]  # fmt: skip

# Standard errors. There are hundreds of keys, so chance alone reaches 3.
MIN_DEVIATIONS = 3.6
SMALL_SAMPLE_PENALTY = 4  # over the number of traces: times have heavier tails than a bell curve
PRIOR_VARIANCE, PRIOR_TRACES = 0.25, 2  # so that a few equal values do not pass for a steady one
MIN_RATIO = 1.25
MIN_DELAY_NS = 10_000_000  # A shorter delay matters only if it multiplies the time.
MIN_RATIO_OF_SHORT_DELAYS = 2
MIN_SHARE_RATIO = 2
MAX_SHARE_EFFECT = 4.0
TRACES_FOR_FULL_WEIGHT = 3
FAILURE_SEVERITIES = ("WARN", "ERROR", "FATAL")

_SHIFTS: dict[Measure, Kind] = {
    Measure.SELF_TIME: "self_time",
    Measure.GAP: "gap",
    Measure.CALL: "more_calls",
    Measure.TOKENS: "tokens",
    Measure.COST: "cost",
    Measure.STEPS: "steps",
}


@dataclass(frozen=True)
class Figure:
    value: float  # nanoseconds, a share of traces, a count or dollars
    traces: int  # that the value rests on


@dataclass(frozen=True)
class Change:
    kind: Kind
    operation: Operation
    peer: Operation  # the callee, or a log line's severity and pattern
    statistic: Literal["median", "mean", "share"]
    before: Figure
    after: Figure
    effect: float  # the logarithm of the ratio, which makes kinds comparable
    deviations: float  # how many standard errors beyond the least that counts
    span_id: str  # an example, from after
    line: str = ""  # an example of a log pattern

    @property
    def is_harm(self) -> bool:
        return self.kind in ("self_time", "gap", "errors")


def differences(before: Profile, after: Profile) -> Iterator[Change]:
    """Only changes for the worse, or in what is done. What got quicker is no suspect."""
    both_log = all(any(key.measure is Measure.LOG for key in side) for side in (before, after))
    for key in before.keys() | after.keys():
        old, new = before.get(key, NOTHING), after.get(key, NOTHING)
        if key.measure in _SHIFTS and old.count and new.count and (found := _shift(key, old, new)):
            yield found
        is_event = key.measure in (Measure.ERROR, Measure.CALL_ERROR, Measure.CALL)
        if is_event or (key.measure is Measure.LOG and both_log):
            yield from _share(key, before, after)
            yield from _fewer(key, old, new)


def is_failure(key: Key) -> bool:
    if key.measure is Measure.LOG:
        return key.peer.service in FAILURE_SEVERITIES
    return key.measure in (Measure.ERROR, Measure.CALL_ERROR)


def _shift(key: Key, old: Sample, new: Sample) -> Change | None:
    """Welch's test on logarithms."""
    rise = new.level - old.level
    if rise <= 0 or new.mean <= old.mean:
        return None
    needed = MIN_DEVIATIONS + SMALL_SAMPLE_PENALTY / min(old.traces, new.traces)
    deviations = rise / sqrt(_squared_error(old) + _squared_error(new)) - needed
    floor = TIME_FLOOR_NS if key.measure in (Measure.SELF_TIME, Measure.GAP) else 0
    # When only a few calls suffer, the mean shows it. It is the noisier, and counts half.
    effect = max(rise, log((new.mean + floor) / (old.mean + floor)) / 2)
    is_short = floor and new.mean - old.mean < MIN_DELAY_NS
    if deviations < 0 or effect < log(MIN_RATIO_OF_SHORT_DELAYS if is_short else MIN_RATIO):
        return None
    by_median = floor and new.median - old.median >= (new.mean - old.mean) / 2
    figures = (Figure(each.median if by_median else each.mean, each.traces) for each in (old, new))
    return Change(
        _SHIFTS.get(key.measure, "more_calls"),
        key.operation,
        key.peer,
        "median" if by_median else "mean",
        next(figures),
        next(figures),
        effect * min(1, new.traces / TRACES_FOR_FULL_WEIGHT),
        deviations,
        new.largest_id,
    )


def _fewer(key: Key, old: Sample, new: Sample) -> Iterator[Change]:
    """A span logs a line less often, or makes fewer of a fixed number of calls: it stops early."""
    is_telling = (key.measure is Measure.LOG or old.variance < 1e-9) and not is_failure(key)
    if is_telling and new.count and (change := _shift(key, new, old)):
        kind: Kind = "fewer_lines" if key.measure is Measure.LOG else "fewer_calls"
        yield replace(
            change, kind=kind, before=change.after, after=change.before, span_id=new.smallest_id
        )


def _squared_error(sample: Sample) -> float:
    spread = sample.variance * sample.traces + PRIOR_VARIANCE * PRIOR_TRACES
    return spread / (sample.traces + PRIOR_TRACES) / sample.traces


def _share(key: Key, before: Profile, after: Profile) -> Iterator[Change]:
    """A G-test on the traces in which an operation ran, so that the mix of requests cancels out."""
    old, new = before.get(key, NOTHING), after.get(key, NOTHING)
    ran_before, ran_after = _chances(key, before, after), _chances(key, after, before)
    was, tried = min(old.traces, ran_before.traces), ran_before.traces
    now, tries = min(new.traces, ran_after.traces), ran_after.traces
    if not (tried and tries):
        return
    ratio = (now + 0.5) / (tries + 1) / ((was + 0.5) / (tried + 1))
    kind = _kind_of_share(key, was / tried, now / tries)
    if not kind:
        return
    gain = _likelihood(was, tried) + _likelihood(now, tries) - _likelihood(was + now, tried + tries)
    deviations = sqrt(max(2 * gain, 0)) - MIN_DEVIATIONS
    if deviations >= 0:
        is_loss = kind in ("missing_log", "vanished_call")
        yield Change(
            kind,
            key.operation,
            key.peer,
            "share",
            Figure(was / tried, tried),
            Figure(now / tries, tries),
            min(abs(log(ratio)), MAX_SHARE_EFFECT),
            deviations,
            ran_after.smallest_id if is_loss else new.largest_id,  # The quickest skipped the most.
        )


def _chances(key: Key, side: Profile, other: Profile) -> Sample:
    """The spans in which it could have happened.

    A log line outside any span, or a failure in an operation that is new, is held against its
    service as a whole.
    """
    if key.measure is Measure.CALL_ERROR:
        return side.get(key._replace(measure=Measure.GAP), NOTHING)
    operation = Key(Measure.DURATION, key.operation)
    if (operation in side and operation in other) or (key.operation.name and not is_failure(key)):
        return side.get(operation, NOTHING)
    return side.get(Key(Measure.SERVICE, Operation(key.operation.service, "")), NOTHING)


def _kind_of_share(key: Key, before: float, after: float) -> Kind | None:
    is_log = key.measure is Measure.LOG
    if is_failure(key):
        has_risen = after > before * MIN_SHARE_RATIO
        return ("error_log" if is_log else "errors") if has_risen else None
    if before > after * MIN_SHARE_RATIO and (key.operation.name or not after):  # not a heartbeat
        return "missing_log" if is_log else "vanished_call"
    return None if before else "new_log" if is_log else "new_call"


def _likelihood(hits: int, tries: int) -> float:
    return sum(count * log(count / tries) for count in (hits, tries - hits) if count)
