"""The briefing with which any look at a set of traces begins."""

from midfold.traces.analysis import Survey
from midfold.traces.describe.lines import finding_line, numbered, span_line, trace_line, usage_line
from midfold.traces.describe.pages import Section, sections
from midfold.traces.store.base import Group, SpanStore
from midfold.traces.wording import counted, moment, word

MOST_ROWS = 10
SURVEYED_SPANS = 100_000  # so that a briefing takes a second or two, however large the store
EMPTY = "There are no traces yet. `midfold import PATH` adds some."


def overview(store: SpanStore, *, max_tokens: int) -> str:
    survey = Survey(store, SURVEYED_SPANS)
    totals = survey.totals
    if totals.first_ns is None or totals.last_ns is None:
        return EMPTY
    services = store.groups("service")
    head = [
        f"{counted(totals.traces, 'trace')}, {counted(totals.spans, 'span')}, "
        f"{counted(totals.errors, 'span')} with an error, "
        f"{counted(sum(group.value is not None for group in services), 'service')}.",
        f"From {moment(totals.first_ns)} to {moment(totals.last_ns)}.",
    ]
    if survey.caveat:
        head.append(f"For errors, problems and models: {survey.caveat}")
    errors = [finding_line(finding) for finding in survey.errors]
    slowest = [span_line(span) for span in store.find(order="slowest", limit=MOST_ROWS)]
    problems = [finding_line(finding) for finding in survey.findings if finding.kind != "error"]
    traces = [trace_line(trace) for trace in store.traces(order="slowest", limit=MOST_ROWS // 2)]
    parts = [
        _section("Errors, by where they began", errors),
        Section("Slowest spans", numbered(slowest), totals.spans),
        _section("Other problems", problems),
        _section("Models", [usage_line(usage) for usage in survey.usage]),
        _section("Services", [_service_line(group) for group in services]),
        Section("Slowest traces", numbered(traces), totals.traces),
    ]
    return sections(head, parts, "[For the rest, scan, find spans or use SQL.]", max_tokens)


def _section(title: str, lines: list[str]) -> Section:
    return Section(title, numbered(lines[:MOST_ROWS]), len(lines))


def _service_line(group: Group) -> str:
    return f"{word(group.value or 'unnamed', 60)}: spans={group.spans} errors={group.errors}"
