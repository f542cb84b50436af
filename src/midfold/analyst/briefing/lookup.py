"""Looks up whatever a question names: an id, a service, a span name, a kind, an attribute.

It knows the data's own words and no question's wording. It saves the model a call or two, and
a small model the chance to get them wrong.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from midfold.analyst.briefing import LOOKUP, Briefing
from midfold.analyst.briefing.groups import NamedGroup
from midfold.analyst.briefing.matching import keys_asked_for, occurs
from midfold.analyst.briefing.runs import RunLookup
from midfold.analyst.briefing.summary import SAMPLED_SPANS, Summary
from midfold.analyst.checking.ids import Mention, find_span, find_trace, mentions
from midfold.traces.analysis.attributes import values_of
from midfold.traces.describe import sentences
from midfold.traces.describe.facts import BRIEF_LENGTH, facts, models
from midfold.traces.describe.pages import with_longest_lists
from midfold.traces.describe.suspects import suspect_facts
from midfold.traces.span import Span
from midfold.traces.store.base import GroupBy, Selection
from midfold.traces.wording import counted, pair, quote, word

MAX_LIST_LENGTH = 3
MAX_NAMED = 3
_COLUMNS: tuple[GroupBy, ...] = ("service", "name", "model", "kind")
_TERM = re.compile(
    r'"([^"]{3,80})"|`([^`]{3,80})`'
    r"|\b((?:[^\W_]+[_./-])+\w{2,}|[A-Z][a-z]+[A-Z]\w+|[A-Z]{5,})"  # a_b, CamelCase, CAPITALS
)
_COMMON_NOUNS = (*_COLUMNS, "span", "trace", "error")  # Some spans have such a name.
_TOKENS = ("input_tokens", "output_tokens")
# The summary has these right. An attribute of the same name is on some spans only.
_SUMMARISED = ("error", "model", "input", "output", "duration", "agent", "tool")


class Lookup:
    def __init__(self, summary: Summary, question: str, cited: Sequence[str]) -> None:
        """`cited` is the spans of the last answer, which a follow-up calls "it"."""
        self._summary = summary
        self._store = summary.store
        self._question = question[:2_000]
        self._cited = cited

    def briefing(self, max_tokens: int) -> Briefing:
        return Briefing(LOOKUP, tuple(with_longest_lists(self._lines, MAX_LIST_LENGTH, max_tokens)))

    def _lines(self, length: int) -> Iterator[str]:
        if not self._ids and (
            lines := RunLookup(self._summary.survey, self._question).lines(length)
        ):
            for group in self._groups:
                yield from group.lines(1) if group.value not in ("tool", "agent") else ()
            yield from lines
            return
        for mention, span in self._ids:
            yield from self._span(span, length) if span else self._other_id(mention, length)
        if not self._ids:
            for group in self._groups:
                yield from group.lines(length)
            yield from self._attributes(length)
        if not self._ids and not self._groups:
            # With no other topic, a question about an incident is about its cause.
            suspect = islice(suspect_facts(self._summary.survey.diagnosis, 1), 1)
            yield from self._reminders()[:length] or (fact.text for fact in suspect)

    @cached_property
    def _ids(self) -> list[tuple[Mention, Span | None]]:
        found = {each.id: each for each in islice(mentions(self._question), 8)}
        spans = ((each, find_span(self._store, each)) for each in found.values())
        return [(each, span) for each, span in spans if span or self._is_id(each)][:MAX_NAMED]

    def _is_id(self, mention: Mention) -> bool:
        """A model's or a service's name can look like an id too."""
        values = (group.value or "" for by in _COLUMNS for group in self._summary.groups(by))
        return mention.looks_like_id and not any(mention.word in value for value in values)

    @cached_property
    def _groups(self) -> list[NamedGroup]:
        """Where one value is part of another that the question names, the longer is meant."""
        lower = self._question.lower()
        found = [
            (set(range(*match.span())), column, group)
            for column in _COLUMNS
            for group in self._summary.groups(column)
            if len(value := group.value or "") > 1 and value.lower() not in _COMMON_NOUNS
            if (match := occurs(value, lower))
        ]
        found.sort(key=lambda each: -len(each[0]))
        named = [each[1:] for each in found if not any(each[0] < other[0] for other in found)]
        return [NamedGroup(self._store, *each) for each in named[:MAX_NAMED]]

    @cached_property
    def _rest(self) -> str:
        """The question without the names in it: "tool calls" asks for no attribute of a tool."""
        rest = self._question
        for group in self._groups:
            if found := occurs(group.value, rest.lower()):
                rest = rest[: found.start()] + rest[found.end() :]
        return rest

    def _span(self, span: Span, length: int) -> Iterator[str]:
        halves = self._store.find(Selection([span.trace_id], [span.span_id]), order="slowest")[:3]
        yield from (f"{sentences.described(half)}." for half in halves)
        family = list(self._store.outlines(Selection([span.trace_id])))
        parent = next((each for each in family if each.span_id == span.parent_id), None)
        if parent or not span.parent_id:
            yield f"Its parent is {sentences.named(parent)}." if parent else "It has no parent."
        else:
            yield "Its parent is missing from the recorded spans."
        children = {each.span_id: each.name for each in family if each.parent_id == span.span_id}
        names = Counter(children.values()).most_common(length)
        listed = "".join(f"; {count} named {quote(name)}" for name, count in names)
        yield f"It has {counted(len(children), 'child span')}{listed}."
        yield f"It has kind={word(span.kind)} trace_id={word(span.trace_id)}"
        values = {key: value for half in reversed(halves) for key, value in values_of(half).items()}
        if asked := keys_asked_for(self._question, values, loosely=True)[:length]:
            yield from (pair(key, values[key], 150 * length) for key in asked)
        else:
            yield from (pair(key, value, 80) for key, value in islice(values.items(), 4 * length))

    def _other_id(self, mention: Mention, length: int) -> Iterator[str]:
        if trace_id := find_trace(self._store, mention):
            yield f"About trace {word(trace_id)} alone:"
            alone = Summary(self._store.within([trace_id]))
            yield from alone.briefing(200 * length).lines
            yield from RunLookup(alone.survey, self._question).lines(length)
        elif holders := list(self._holders(mention.word, length)):
            yield from holders
        else:
            yield f"There is no span or trace with the id {mention.word}."

    def _reminders(self) -> list[str]:
        """The summary's facts on the question's topic. A small model prefers the near."""
        lower = self._question.lower()
        scores = {
            fact.text: len(words)
            for fact in facts(self._summary, BRIEF_LENGTH)
            for words in map(str.split, fact.topics)
            if all(occurs(each, lower) for each in words)
        }
        return [line for line, score in scores.items() if score == max(scores.values())]

    def _attributes(self, length: int) -> Iterator[str]:
        if self._keys and self._keys[0] in _TOKENS:  # The summary counts each call only once.
            yield from (fact.text for fact in models(self._summary.survey, length))
            return
        yield from self._attributes_in_focus(length)
        yield from self._attributes_overall(length)
        for term in self._terms:
            yield from self._holders(term, length)

    @cached_property
    def _terms(self) -> list[str]:
        """Quoted phrases and technical words that are not a name or a key."""
        known = [*self._keys, *(group.value for group in self._groups)]
        terms = (next(filter(None, groups)) for groups in _TERM.findall(self._question))
        return [each for each in terms if not any(each.lower() in k.lower() for k in known)][:2]

    def _holders(self, term: str, length: int) -> Iterator[str]:
        selection = Selection(text=term)
        if spans := self._store.find(selection, limit=length):
            count = self._store.totals(selection).spans
            yield f"Number of spans that contain {word(term)}: {count:,}."
            yield from (f"{sentences.named(span)} contains it." for span in spans)

    def _attributes_in_focus(self, length: int) -> Iterator[str]:
        lines: dict[tuple[str, str], str] = {}
        focus = [(label, span, values_of(span)) for label, span in self._focus]
        known = dict.fromkeys([*(key for _, _, values in focus for key in values), *self._keys])
        asked = keys_asked_for(self._rest, known, loosely=True)
        for label, span, values in focus:
            if keys := [key for key in asked if key in values][:2]:
                pairs = " ".join(pair(key, values[key], 100 * length) for key in keys)
                line = f"{label}{sentences.named(span)} has {pairs}"
                lines.setdefault((span.span_id, pairs), line)
        return islice(lines.values(), length + 1)

    @cached_property
    def _focus(self) -> list[tuple[str, Span]]:
        """The spans that a question with no id is likely to be about."""
        named = [("", span) for group in self._groups for span in group.slowest[:2]]
        cited = self._store.find(Selection(span_ids=self._cited[:1]), order="slowest", limit=2)
        worst = self._summary.survey.errors[:1]
        return named or [
            *(("The span of the last answer, ", span) for span in cited),
            *(("The slowest span, ", span) for span in self._summary.slowest[:1]),
            *(("The failed span, ", self._summary.cause(each).origin) for each in worst),
        ]

    def _attributes_overall(self, length: int) -> Iterator[str]:
        is_all = self._summary.totals.spans <= SAMPLED_SPANS
        scope = "all spans" if is_all else f"the newest {SAMPLED_SPANS:,} spans"
        for key in self._keys:
            holders = self._summary.values[key]
            counts = Counter(pair(key, value, 80) for value, _ in holders)
            if len(counts) > length and all(type(value) in (int, float) for value, _ in holders):
                value, span = max(holders, key=lambda holder: holder[0])
                highest = pair(key, value, 80)
                yield f"Over {scope}, the highest {highest} is on {sentences.named(span)}."
            if len(counts) < len(holders) or len(holders) <= length:
                common = counts.most_common(length + 1)
                listed = ", ".join(f"{text} on {counted(n, 'span')}" for text, n in common)
                rest = len(counts) - len(common)
                yield f"Over {scope}: {listed}" + (f", and {rest} more." if rest else ".")

    @cached_property
    def _keys(self) -> list[str]:
        """The attribute that the question asks for, among those of all spans."""
        keys = sorted(sorted(self._summary.values.keys() - _SUMMARISED), key=len)
        return keys_asked_for(self._rest, keys)[:1]
