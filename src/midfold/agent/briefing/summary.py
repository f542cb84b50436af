"""What nearly every conversation needs to know about its traces."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from midfold.agent.briefing import sentences
from midfold.agent.briefing.attributes import values_of
from midfold.agent.briefing.dialogue import reply_in, request_in
from midfold.traces.analysis import Finding, Survey
from midfold.traces.analysis.timing import self_time
from midfold.traces.analysis.usage import model_calls
from midfold.traces.span import Span
from midfold.traces.store.base import Group, GroupBy, Selection, SpanStore, Totals
from midfold.traces.wording import counted, dollars, duration, quote, word

LONGEST_LIST = 5
SURVEYED_SPANS = 100_000  # about 2 s
MOST_GROUPS = 5_000
LLM_CALLS_READ = 5
SAMPLED_SPANS = 3_000


def headline(totals: Totals) -> str:
    return (
        f"Total number of traces: {totals.traces:,}. Total number of spans: {totals.spans:,}. "
        f"Total number of errors (failed spans): {totals.errors:,}."
    )


class Summary:
    def __init__(self, store: SpanStore) -> None:
        self.store = store
        self.totals = store.totals()
        self._groups: dict[GroupBy, list[Group]] = {}

    def text(self, max_tokens: int) -> str:
        return sentences.within(max_tokens, self.lines, LONGEST_LIST)

    def groups(self, by: GroupBy) -> list[Group]:
        if by not in self._groups:
            found = self.store.groups(by, limit=MOST_GROUPS)
            self._groups[by] = [group for group in found if (group.value or "").strip()]
        return self._groups[by]

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.store, SURVEYED_SPANS)

    @cached_property
    def slowest(self) -> list[Span]:
        return self.store.find(order="slowest", limit=LONGEST_LIST)

    @cached_property
    def causes(self) -> list[tuple[Finding, Span]]:
        """The worst errors, each with the span in which it began."""
        return [(error, self._origin(error)) for error in self.survey.errors[:LONGEST_LIST]]

    @property
    def problems(self) -> list[Finding]:
        return self.survey.findings

    @cached_property
    def values(self) -> dict[str, list[tuple[Any, Span]]]:
        """For each key in the newest spans, its values and the spans that have them."""
        holders = defaultdict(list)
        for span in self.store.find(order="newest", limit=SAMPLED_SPANS):
            for key, value in values_of(span).items():
                holders[key].append((value, span))
        return holders

    def _origin(self, error: Finding) -> Span:
        selection = Selection(error.trace_ids[:1], error.span_ids[:1], errors_only=True)
        spans = self.store.find(selection)  # The two halves of a call can share an id.
        return max(spans, key=lambda span: span.start_ns)

    def lines(self, length: int = LONGEST_LIST) -> Iterator[str]:
        yield headline(self.totals)
        if not self.totals.spans:
            return
        if caveat := self.survey.caveat:
            yield f"{caveat} Error causes, the bottleneck and tokens come from those."
        yield from self._services(length)
        yield from self._bottleneck
        slowest = [sentences.timed(span) for span in self.slowest[:length]]
        yield from sentences.ranked("slowest span", slowest)
        yield from self._whole
        yield from self._kinds()
        yield from self.models(length)
        if names := [each for each in self.groups("name")[: min(length, 3)] if each.spans > 1]:
            yield f"Most frequent span names: {sentences.tally(names, len(names))}."
        others = [finding for finding in self.problems if finding.kind != "error"]
        for finding in others[: length - 1]:
            kind = finding.kind.replace("_", " ")
            yield f"Problem ({kind}): {finding.title} (span_id {word(finding.span_ids[0])})."
        yield from self._errors(min(length, 3))  # Last, and so nearest to the first question.

    def _services(self, length: int) -> Iterator[str]:
        if services := self.groups("service"):
            listed = sentences.tally(services, 2 * length)
            yield f"Number of services: {len(services):,}. All services, by most spans: {listed}."
        failing = sorted((each for each in services if each.errors), key=lambda each: -each.errors)
        if failing and len(services) > 1:
            counts = [f"{word(each.value or '')} with {each.errors:,}" for each in failing[:length]]
            yield f"The service with the most errors: {', then '.join(counts)}."

    def _errors(self, length: int) -> Iterator[str]:
        if not self.totals.errors:
            yield "No span failed, and there are no errors."
            return
        lines = []
        for error, span in self.causes[:length]:
            times = f", {error.count:,} times" if error.count > 1 else ""
            cause = f"{sentences.described(span)}{times}."
            lines.append(cause + self._consequence(error, span))
        yield from sentences.ranked("worst error and its root cause", lines)
        if rest := len(self.survey.errors) - len(lines):
            yield f"Not shown: {counted(rest, 'more sort')} of error."

    def _consequence(self, error: Finding, origin: Span) -> str:
        """The nearest span that failed in turn. Its message matters if the origin has none."""
        ids = {origin.span_id, *error.span_ids[error.count :]}
        spans = self.store.find(Selection([origin.trace_id], ids, errors_only=True), limit=50)
        victims = [span for span in reversed(spans) if span != origin]
        if not victims:
            return ""
        if origin.status_message and len(victims) > 1:
            return f" That made {len(victims):,} more spans fail."
        victim = next((span for span in victims if span.status_message), victims[0])
        others = f" and {counted(len(victims) - 1, 'more span')}" if len(victims) > 1 else ""
        why = victim.status_message and not origin.status_message
        outcome = sentences.failure(victim) if why else "failed"
        return f" Then {sentences.named(victim)}{others} {outcome}."

    @cached_property
    def _bottleneck(self) -> list[str]:
        nodes = (node for tree in self.survey.forest for node in tree.nodes)
        node = max(nodes, key=self_time)
        own = f"{sentences.named(node.span)} has {duration(self_time(node))} of self time"
        return [f"The bottleneck: {own}, so that is where the most time goes."]

    @cached_property
    def _whole(self) -> list[str]:
        """The slowest of many traces, or what the only one is about."""
        if self.totals.traces > 1:
            [trace] = self.store.traces(order="slowest", limit=1)
            name, took = quote(trace.name), duration(trace.duration_ns)
            return [f"The longest trace: {name} (trace_id {word(trace.trace_id)}) took {took}."]
        root = self.survey.forest[0].root.span
        lines = [f"Root span: {sentences.timed(root)}."]
        calls = self.store.find(Selection(kind="llm"), limit=LLM_CALLS_READ)
        spans = [*self.store.find(Selection(span_ids=[root.span_id]), limit=1), *calls]
        if request := next(filter(None, (request_in(span.input) for span in spans)), None):
            lines.append(f"The application's user asked: {sentences.both_ends(request)}")
        last = self.store.find(Selection(kind="llm"), order="newest", limit=1)
        if reply := next(filter(None, (reply_in(span.output) for span in last)), None):
            lines.append(f"Its last LLM call replied: {quote(reply, 160)}")
        return lines

    def _kinds(self) -> Iterator[str]:
        kinds = [each for each in self.groups("kind") if each.value in ("llm", "tool", "agent")]
        if kinds:
            yield " ".join(f"Number of {each.value} spans: {each.spans:,}." for each in kinds)

    def models(self, length: int) -> Iterator[str]:
        usage = self.survey.usage
        for row in usage[:length]:
            cost = "" if row.cost is None else f", cost {dollars(row.cost)}"
            calls = f"{counted(row.calls, 'call')}, {_tokens(row.input_tokens, row.output_tokens)}"
            yield f"Model used: {word(row.model or 'unknown')}. Its totals: {calls}{cost}."
        if len(usage) > 1:
            sent, received = sum(r.input_tokens for r in usage), sum(r.output_tokens for r in usage)
            yield f"Total of all models: {_tokens(sent, received)}."
        if self._largest_call:
            yield self._largest_call

    @cached_property
    def _largest_call(self) -> str | None:
        calls = [call for tree in self.survey.forest for call in model_calls(tree)]
        if len(calls) < 2:
            return None
        call = max(calls, key=lambda each: each.input_tokens + each.output_tokens)
        tokens = _tokens(call.input_tokens, call.output_tokens)
        return f"The largest single call is {sentences.named(call.node.span)}: {tokens}."


def _tokens(sent: int, received: int) -> str:
    return f"{sent:,} input tokens, {received:,} output tokens, {sent + received:,} in total"
