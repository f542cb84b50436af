"""Changes in words, each with its figures from both sides."""

from collections.abc import Callable

from midfold.text.lines import clip_middle
from midfold.traces.analysis.changes.diagnosis import Diagnosis, Side
from midfold.traces.analysis.changes.differences import Change, Figure, Kind
from midfold.traces.analysis.changes.onset import MIN_TRACES
from midfold.traces.analysis.changes.suspects import Suspect
from midfold.traces.analysis.patterns import Operation
from midfold.traces.wording import counted, dollars, duration, mean, moment, quote, word

PATTERN_CHARACTERS = 160
NO_ONSET = "There is no baseline, and no moment at which behaviour changed beyond noise."

_PHRASES: dict[Kind, str] = {
    "self_time": "{operation} takes {after} of its own time, up from {before}",
    "gap": "{calls} lose {after} between caller and callee, up from {before}",
    "errors": "{failing} failed in {after}, up from {before}",
    "error_log": "it logs {line}{during} in {after}, up from {before}",
    "new_log": "it logs the new line {line}{during} in {after}, up from {before}",
    "missing_log": "its line {line}{during} has gone missing: in {after}, down from {before}",
    "fewer_lines": "it logs {line}{during} {after} times, down from {before}",
    "fewer_calls": "{operation} calls {peer} {after} times, down from {before}",
    "vanished_call": "{operation} calls {peer} in {after}, down from {before}",
    "new_call": "{operation} calls {peer} in {after}, up from {before}",
    "more_calls": "{operation} calls {peer} {after} times, up from {before}",
    "tokens": "a run uses {after} tokens, up from {before}",
    "cost": "a run costs {after}, up from {before}",
    "steps": "a run takes {after} steps, up from {before}",
}
_UNITS: dict[Kind, Callable[[float], str]] = {
    "self_time": duration,
    "gap": duration,
    "cost": dollars,
    "tokens": lambda count: f"{count:,.0f}",
}


def title(suspect: Suspect) -> str:
    return sentence(suspect.changes[0], suspect.service)


def name(suspect: Suspect) -> str:
    return word(suspect.service, 60) if suspect.service else "(no service name)"


def sentence(change: Change, service: str) -> str:
    """About `service`, which it calls "it". Other services are named."""

    def named(operation: Operation) -> str:
        return quote(operation.name) if operation.service == service else str(operation)

    operation, peer = change.operation, change.peer
    if operation.service == service:
        calls = f"its calls to {named(peer)}"
    else:
        calls = f"calls to its {named(peer)} from {word(operation.service, 60)}"
    text = _PHRASES[change.kind].format(
        operation=named(operation),
        peer=named(peer),
        calls=calls,
        failing=calls if peer.name else _unanswered(operation, service) or named(operation),
        line=_line(change),
        during=f" during {named(operation)}" if operation.name else "",
        before=_figure(change, change.before),
        after=_figure(change, change.after),
    )
    if change.statistic == "share":
        return text
    return f"{text} ({change.statistic} of {counted(change.after.traces, 'trace')})"


def _line(change: Change) -> str:
    pattern, example = change.peer.name, change.line.strip().partition("\n")[0]
    shown = quote(clip_middle(example or pattern, PATTERN_CHARACTERS), None)
    return shown if example in ("", pattern) else f"lines like {shown}"


def _unanswered(operation: Operation, service: str) -> str | None:
    return f"calls to it got no answer: {operation}" if operation.service != service else None


def _figure(change: Change, figure: Figure) -> str:
    if change.statistic == "share":
        return f"{round(figure.value * figure.traces):,} of {counted(figure.traces, 'trace')}"
    return _UNITS.get(change.kind, mean)(figure.value)


def compared(diagnosis: Diagnosis) -> str:
    """What was compared with what."""
    moments = (("changed", diagnosis.onset_ns), ("recovered", diagnosis.recovery_ns))
    when = " and ".join(f"{verb} at {moment(ns)}" for verb, ns in moments if ns)
    return f"Behaviour {when}: {sides(diagnosis)}" if when else sides(diagnosis)


def sides(diagnosis: Diagnosis) -> str:
    """With no time in it, for a reader who is given times in another zone."""
    these = counted(diagnosis.after.totals.traces, "trace")
    those = f"{diagnosis.before.totals.traces:,}"
    caveat = "" if diagnosis.is_whole else " Older traces were left out."
    if diagnosis.onset_ns:
        span = "in between" if diagnosis.recovery_ns else "since then"
        return f"{these} {span} compared with the {those} before.{caveat}"
    if diagnosis.recovery_ns:
        return f"{these} until then compared with the {those} after.{caveat}"
    return f"{these} compared with a baseline of {those}.{caveat}"


def no_suspect(diagnosis: Diagnosis) -> str:
    if min(diagnosis.before.totals.traces, diagnosis.after.totals.traces) < MIN_TRACES:
        return f"With under {MIN_TRACES} traces on a side, a change cannot be told from noise."
    return "Nothing differs from the baseline beyond noise, so there is no suspect."


def per_run(diagnosis: Diagnosis) -> str | None:
    """An agent's use on both sides. At a moment that something else made, it would mislead."""
    kinds = {change.kind for suspect in diagnosis.suspects for change in suspect.changes}
    if (diagnosis.onset_ns or diagnosis.recovery_ns) and not kinds & {"tokens", "cost", "steps"}:
        return None

    def use(side: Side) -> str:
        parts = (
            f"{mean(side.steps)} steps" if side.steps else "",
            f"{side.tokens:,.0f} tokens" if side.tokens else "",
            dollars(side.cost) if side.cost else "",
        )
        return ", ".join(filter(None, parts))

    now, then = use(diagnosis.after), use(diagnosis.before)
    return f"The mean run: {now}, against {then} in the baseline." if now and then else None
