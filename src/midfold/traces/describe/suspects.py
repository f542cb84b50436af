"""Suspects and the service map, as text for a model."""

from collections.abc import Iterator

from midfold.traces.analysis import Survey
from midfold.traces.analysis.changes import sentences
from midfold.traces.analysis.changes.diagnosis import Diagnosis
from midfold.traces.analysis.changes.service_map import Edge, Traffic, service_map
from midfold.traces.analysis.changes.suspects import Suspect
from midfold.traces.describe.lines import numbered
from midfold.traces.describe.pages import page_of
from midfold.traces.describe.sentences import Sentence
from midfold.traces.wording import counted, duration, word

CHANGES_SHOWN = 3
MAX_CALLERS = 3
_TOPICS = (
    *("suspect", "fault", "blame", "culprit", "responsible", "cause", "root cause", "caused"),
    *("causing", "wrong", "change", "changed", "incident", "baseline", "slower", "slowdown"),
)


def suspect_facts(diagnosis: Diagnosis | None, length: int) -> Iterator[Sentence]:
    """The first is a whole answer. Other suspects only mislead a small model, given `length` 1."""
    if diagnosis is None:
        return
    if not diagnosis.suspects:
        yield Sentence(sentences.no_suspect(diagnosis), _TOPICS)
    for place, suspect in enumerate(diagnosis.suspects[:length]):
        name, evidence = sentences.name(suspect), _evidence(suspect, 1 if place else length)
        if place:
            yield Sentence(f"A less likely suspect is {name}: {evidence}.")
        else:
            verdict = f"{_cleared_callers(diagnosis)}So the likeliest root cause is {name}."
            text = f"The service most likely at fault is {name}: {evidence}. {verdict}"
            yield Sentence(text, _TOPICS)
    yield Sentence(sentences.compared(diagnosis))
    if use := sentences.per_run(diagnosis):
        yield Sentence(use)


def _cleared_callers(diagnosis: Diagnosis) -> str:
    """The slow spans are the callers', so a small model would blame them."""
    first, *others = (suspect.service for suspect in diagnosis.suspects)
    callers = sorted({edge.caller for edge in diagnosis.edges if edge.callee == first} - {*others})
    names = ", ".join(map(word, callers[:MAX_CALLERS]))
    return f"Its callers ({names}) are not suspects. " if callers else ""


def changes(survey: Survey, offset: int = 0, *, max_tokens: int) -> str:
    if (diagnosis := survey.diagnosis) is None:
        return survey.failure or sentences.NO_ONSET
    head = [*filter(None, (sentences.compared(diagnosis), sentences.per_run(diagnosis)))]
    head.append(
        "Suspects, likeliest first:" if diagnosis.suspects else sentences.no_suspect(diagnosis)
    )
    rows = [f"{sentences.name(s)}: {_evidence(s, CHANGES_SHOWN)}." for s in diagnosis.suspects]
    return page_of(head, numbered(rows), offset, max_tokens)


def services(survey: Survey, offset: int = 0, *, max_tokens: int) -> str:
    edges = survey.edges if survey.baseline else service_map(survey.store)
    if not edges:
        return "No span has its parent in another service, so there is no service map."
    rows = [_edge_line(edge, is_compared=bool(survey.baseline)) for edge in edges]
    head = [f"The service map has {counted(len(edges), 'edge')}:"]
    return page_of(head, numbered(rows), offset, max_tokens)


def _evidence(suspect: Suspect, length: int) -> str:
    return "; ".join(
        sentences.sentence(change, suspect.service)
        + (f", as in span_id {word(change.span_id)}" if change.span_id else "")
        for change in suspect.changes[:length]
    )


def _edge_line(edge: Edge, is_compared: bool) -> str:
    line = f"{word(edge.caller, 60)} calls {word(edge.callee, 60)}: {_traffic(edge.traffic)}"
    if edge.traffic:
        line += f" longest span_id={word(edge.traffic.span_id)}"
    if is_compared:
        line += f"; baseline: {_traffic(edge.baseline)}{'; changed' * edge.has_changed}"
    return line


def _traffic(traffic: Traffic | None) -> str:
    if traffic is None:
        return "calls=0"
    times = f"median={duration(traffic.median_ns)} max={duration(traffic.longest_ns)}"
    return f"calls={traffic.calls} errors={traffic.errors} {times}"
