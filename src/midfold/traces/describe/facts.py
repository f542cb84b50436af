"""The overview in sentences: the analyst's briefing, and with longer lists the `overview` tool."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from midfold.text.lines import cost
from midfold.traces.analysis.errors import is_pause
from midfold.traces.analysis.overview import MAX_RANKED, MAX_SURVEYED_SPANS, Cause, Overview
from midfold.traces.analysis.survey import Survey
from midfold.traces.analysis.usage import ModelCall, ModelUsage, total_usage
from midfold.traces.describe import run_facts, sentences
from midfold.traces.describe.pages import with_longest_lists
from midfold.traces.describe.sentences import Sentence
from midfold.traces.describe.suspects import suspect_facts
from midfold.traces.span import has_clock
from midfold.traces.wording import counted, dollars, duration, moment, quote, share, tokens, word

# Lists up to this long are for a small model, which is also spared the period and lesser traces.
BRIEF_LENGTH = 5
WAITING = "What is slowest may only be waiting for a suspect, or may have been as slow before."
FOOTER = "[For the rest, analyse problems or costs, find spans or use SQL.]"


def overview(traces: Overview, *, max_tokens: int) -> str:
    """It must be quick, so of a large store it tells only what the store itself can count."""
    if not traces.totals.spans:
        return "There are no traces yet. `midfold import PATH` adds some."
    is_surveyed = traces.totals.spans <= MAX_SURVEYED_SPANS

    def lines(length: int) -> Iterator[str]:
        return (fact.text for fact in facts(traces, length, is_surveyed))

    return "\n".join([*with_longest_lists(lines, MAX_RANKED, max_tokens - cost([FOOTER])), FOOTER])


def facts(traces: Overview, length: int, is_surveyed: bool = True) -> Iterator[Sentence]:
    """`length` is that of the lists. Errors come last, and so nearest to the first question."""
    totals, is_brief = traces.totals, length <= BRIEF_LENGTH
    diagnosis = traces.survey.diagnosis if is_surveyed else None
    yield from suspect_facts(diagnosis, 1 if is_brief else 3)
    runs = traces.survey.runs if is_surveyed else None
    yield Sentence(
        f"Total number of traces: {totals.traces:,}. Total number of spans: {totals.spans:,}. "
        + run_facts.error_count(runs, totals.errors),
        ("traces", "spans", "errors"),
    )
    if totals.first_ns is None or totals.last_ns is None:
        return
    is_timed = any(span.duration_ns is not None for span in traces.slowest)
    if not is_timed:
        yield Sentence(
            "No span has a recorded duration.", ("slowest", "bottleneck", "longest trace")
        )
    elif has_clock(totals.first_ns) and not (is_brief and is_surveyed):
        yield Sentence(f"From {moment(totals.first_ns)} to {moment(totals.last_ns)}.")
    if is_surveyed and (caveat := traces.survey.caveat):
        yield Sentence(f"{caveat} Error causes, the bottleneck and tokens come from those.")
    # Beside a suspect, a model would blame the slowest or busiest service, which often only waits.
    has_rivals = bool(diagnosis and diagnosis.suspects and traces.groups("service")[1:])
    if has_rivals and not is_brief:
        yield Sentence(WAITING)
    yield from _aside(has_rivals, _services(traces, length))
    yield from _aside(has_rivals, _slowest(traces, length, is_surveyed) if is_timed else ())
    if is_surveyed:
        yield from _aside(has_rivals, _whole(traces, 1 if is_brief else length // 2))
        yield from _work(traces, length)
        yield from _aside(has_rivals, _frequent_names(traces, length))
        yield from _problems(traces.survey, length - 1)
    if runs:
        yield from run_facts.summary_facts(runs, min(length, 3) if is_brief else length // 2)
    if not totals.errors:
        yield Sentence(run_facts.no_status(runs) if runs else "No span has an error status.")
    elif not is_surveyed or traces.survey.caveat:
        failed = sentences.tally([(each.value, each.spans) for each in traces.failed_names], length)
        yield Sentence(f"Failed spans in all traces, by name: {failed}.")
    if runs:
        yield from run_facts.failure_facts(runs, min(length, 3) if is_brief else length // 2)
        yield from _errors(traces, min(length, 3) if is_brief else length)


def models(survey: Survey, length: int) -> Iterator[Sentence]:
    for row in survey.usage[:length]:
        price = "" if row.cost is None else f", cost {dollars(row.cost)}"
        totals = f"{counted(row.calls, 'call')}, {_tokens(row)}{price}"
        yield Sentence(
            f"Model used: {word(row.model or 'unknown')}. Its totals: {totals}.", ("model",)
        )
    if len(survey.usage) > 1:
        total = total_usage(survey.usage)
        price = "" if total.cost is None else f", cost {dollars(total.cost)}"
        yield Sentence(f"Total of all models: {_tokens(total)}{price}.", ("all models",))
    if len(survey.calls) > 1:
        call = max(survey.calls, key=lambda each: each.input_tokens + each.output_tokens)
        yield Sentence(
            f"The largest single call is {sentences.named(call.node.span)}: {_tokens(call)}."
        )


def _aside(is_aside: bool, told: Iterable[Sentence]) -> Iterator[Sentence]:
    return (replace(fact, is_aside=is_aside) for fact in told)


def _slowest(traces: Overview, length: int, is_surveyed: bool) -> Iterator[Sentence]:
    if is_surveyed:
        yield _bottleneck(traces)
    slowest = [sentences.timed(span) for span in traces.slowest[:length]]
    yield from sentences.ranked("slowest span", slowest, "slowest")


def _bottleneck(traces: Overview) -> Sentence:
    (node, ns), rows = traces.bottleneck, traces.survey.time
    callee = f", a call to {node.callee.operation}," if node.callee else ""
    text = f"The bottleneck: {sentences.named(node.span)}{callee} has {duration(ns)} of the"
    whole = share(rows[0].critical_ns, sum(row.critical_ns for row in rows))
    alike = f" All {rows[0].calls:,} such spans have {whole} of it." if rows[0].calls > 1 else ""
    return Sentence(f"{text} critical path.{alike}", ("bottleneck",))


def _services(traces: Overview, length: int) -> Iterator[Sentence]:
    if services := traces.groups("service"):
        listed = sentences.tally([(each.value, each.spans) for each in services], 2 * length)
        text = f"Number of services: {len(services):,}. All services, by most spans: {listed}."
        yield Sentence(text, ("services",))
    failing = sorted((each for each in services if each.errors), key=lambda each: -each.errors)
    if failing and len(services) > 1:
        counts = [f"{word(each.value or '')} with {each.errors:,}" for each in failing[:length]]
        text = f"The service with the most errors: {', then '.join(counts)}."
        yield Sentence(text, ("service most errors",))


def _whole(traces: Overview, length: int) -> Iterator[Sentence]:
    """The longest of many traces, or what the only one is about."""
    if traces.totals.traces > 1:
        longest = [
            f"{quote(t.name)} (trace_id {word(t.trace_id)}) took {duration(t.duration_ns)}."
            for t in traces.longest_traces[:length]
            if t.duration_ns
        ]
        yield from sentences.ranked("longest trace", longest, "longest trace")
        return
    yield Sentence(f"Root span: {sentences.timed(traces.survey.forest[0].root.span)}.", ("root",))
    if traces.request:
        yield Sentence(f"The application's user asked: {sentences.both_ends(traces.request)}")
    if traces.reply:
        yield Sentence(f"Its last LLM call replied: {quote(traces.reply, 160)}")


def _work(traces: Overview, length: int) -> Iterator[Sentence]:
    if kinds := [each for each in traces.groups("kind") if each.value in ("llm", "tool", "agent")]:
        text = " ".join(f"Number of {each.value} spans: {each.spans:,}." for each in kinds)
        yield Sentence(text, tuple(f"{each.value} spans" for each in kinds))
    yield from models(traces.survey, length)


def _frequent_names(traces: Overview, length: int) -> Iterator[Sentence]:
    frequent = traces.groups("name")[: min(length, 3)]
    if names := [(each.value, each.spans) for each in frequent if each.spans > 1]:
        text = f"Most frequent span names: {sentences.tally(names, len(names))}."
        yield Sentence(text, ("most frequent names",))


def _problems(survey: Survey, length: int) -> Iterator[Sentence]:
    told = ("error", "tool_error", *(("slowdown", "jitter") if survey.diagnosis else ()))
    for finding in [each for each in survey.findings if each.kind not in told][:length]:
        kind, span_id = finding.kind.replace("_", " "), word(finding.span_ids[0])
        yield Sentence(f"Problem ({kind}): {finding.title} (span_id {span_id}).", ("problem",))


def _errors(traces: Overview, length: int) -> Iterator[Sentence]:
    errors = traces.survey.errors
    flagged = (node.span for tree in traces.survey.forest for node in tree.nodes)
    if pauses := sum(span.is_error and is_pause(span.status_message) for span in flagged):
        yield Sentence(f"Of the spans with an error status, {pauses:,} only paused for a person.")
    lines = [_cause(traces.cause(error)) for error in errors[:length]]
    yield from sentences.ranked(
        "worst error and its root cause", lines, "worst error", "root cause"
    )
    if rest := len(errors) - len(lines):
        yield Sentence(f"Not shown: {counted(rest, 'more sort')} of error.")


def _cause(cause: Cause) -> str:
    """With the nearest span that failed in turn, whose message matters if the origin has none."""
    origin, later, count = cause.origin, cause.consequences, cause.finding.count
    text = sentences.described(origin) + (f", {count:,} times." if count > 1 else ".")
    if not later:
        return text
    if origin.status_message and len(later) > 1:
        return f"{text} That made {len(later):,} more spans fail."
    nearest = next((span for span in later if span.status_message), later[0])
    others = f" and {counted(len(later) - 1, 'more span')}" if len(later) > 1 else ""
    says_why = nearest.status_message and not origin.status_message
    outcome = sentences.failure(nearest) if says_why else "failed"
    return f"{text} Then {sentences.named(nearest)}{others} {outcome}."


def _tokens(usage: ModelUsage | ModelCall) -> str:
    sent, received = usage.input_tokens, usage.output_tokens
    if not (sent and received):
        return tokens(sent, received)
    return f"{sent:,} input tokens, {received:,} output tokens, {sent + received:,} in total"
