"""The briefing with which any look at a set of traces begins."""

from midfold.traces.analysis import Survey
from midfold.traces.describe.lines import finding_line, numbered, span_line, trace_line, usage_line
from midfold.traces.describe.pages import Section, sections
from midfold.traces.store.base import Group, Selection, SpanStore
from midfold.traces.wording import counted, moment, quote, word

MOST_ROWS = 10
LARGE_STORE = 100_000  # spans
EMPTY = "There are no traces yet. `midfold import PATH` adds some."


def overview(store: SpanStore, *, max_tokens: int) -> str:
    """It must be quick, so of a large store it tells only what the store itself can count."""
    totals = store.totals()
    if totals.first_ns is None or totals.last_ns is None:
        return EMPTY
    services = store.groups("service")
    head = [
        f"{counted(totals.traces, 'trace')}, {counted(totals.spans, 'span')}, "
        f"{counted(totals.errors, 'span')} with an error, "
        f"{counted(sum(group.value is not None for group in services), 'service')}.",
        f"From {moment(totals.first_ns)} to {moment(totals.last_ns)}.",
    ]
    slowest = [span_line(span) for span in store.find(order="slowest", limit=MOST_ROWS)]
    errors, *others = _counted(store) if totals.spans > LARGE_STORE else _surveyed(store)
    parts = [
        errors,
        Section("Slowest spans", numbered(slowest), totals.spans),
        *others,
        _section("Services", [_service_line(group) for group in services]),
    ]
    footer = "[For the rest, analyse problems or costs, find spans or use SQL.]"
    return sections(head, parts, footer, max_tokens)


def _surveyed(store: SpanStore) -> list[Section]:
    survey = Survey(store)
    problems = [finding_line(finding) for finding in survey.findings if finding.kind != "error"]
    traces = [trace_line(trace) for trace in store.traces(order="slowest", limit=MOST_ROWS // 2)]
    return [
        _section("Errors, by where they began", [finding_line(each) for each in survey.errors]),
        _section("Other problems", problems),
        _section("Models", [usage_line(usage) for usage in survey.usage]),
        Section("Slowest traces", numbered(traces), survey.totals.traces),
    ]


def _counted(store: SpanStore) -> list[Section]:
    failed = store.groups("name", Selection(errors_only=True))
    lines = [f"{quote(group.value or '')}: errors={group.errors}" for group in failed]
    return [_section("Errors, by span name", lines)]


def _section(title: str, lines: list[str]) -> Section:
    return Section(title, numbered(lines[:MOST_ROWS]), len(lines))


def _service_line(group: Group) -> str:
    return f"{word(group.value or 'unnamed', 60)}: spans={group.spans} errors={group.errors}"
