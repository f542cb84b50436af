"""The overview of its traces, with which a conversation begins."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from midfold.analyst.briefing import SUMMARY, Briefing
from midfold.traces.analysis import Finding
from midfold.traces.analysis.attributes import values_of
from midfold.traces.analysis.overview import Overview
from midfold.traces.describe.facts import BRIEF_LENGTH, facts
from midfold.traces.describe.pages import with_longest_lists
from midfold.traces.span import Span

SAMPLED_SPANS = 3_000


class Summary(Overview):
    @property
    def counts(self) -> tuple[int, int, int]:
        return self.totals.traces, self.totals.spans, self.totals.errors

    @property
    def problems(self) -> list[Finding]:
        return self.survey.findings

    def briefing(self, max_tokens: int) -> Briefing:
        def told(length: int) -> Iterator[str]:
            return (fact.text for fact in facts(self, length) if not fact.is_aside)

        lines = with_longest_lists(told, BRIEF_LENGTH, max_tokens)
        return Briefing(SUMMARY, tuple(lines), self.counts)

    @cached_property
    def values(self) -> dict[str, list[tuple[Any, Span]]]:
        """For each key in the newest spans, its values and the spans that have them."""
        holders = defaultdict(list)
        for span in self.store.find(order="newest", limit=SAMPLED_SPANS):
            for key, value in values_of(span).items():
                holders[key].append((value, span))
        return holders
