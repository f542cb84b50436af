"""Facts about the spans of one service, name, model or kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from midfold.agent.briefing import sentences
from midfold.traces.span import Span
from midfold.traces.store.base import Group, GroupBy, Selection, SpanStore
from midfold.traces.wording import duration, word


@dataclass(frozen=True)
class Subject:
    column: GroupBy
    group: Group
    names: list[Group]
    slowest: list[Span]
    failed: list[Span]

    @classmethod
    def load(cls, store: SpanStore, column: GroupBy, group: Group) -> "Subject":
        condition: dict[str, Any] = {column: group.value}

        def members(errors_only: bool) -> list[Span]:
            selection = Selection(errors_only=errors_only, **condition)  # It matches parts too.
            spans = store.find(selection, order="slowest", limit=200)
            return [span for span in spans if getattr(span, column) == group.value]

        names = [] if column == "name" else store.groups("name", Selection(**condition), limit=500)
        return cls(column, group, names, members(False), members(True) if group.errors else [])

    def lines(self, length: int) -> Iterator[str]:
        group, title = self.group, f"{self.column} {word(self.group.value or '')}"
        if group.spans == 1:
            yield from (f"One span has {title}: {sentences.described(s)}." for s in self.slowest)
            return
        total, mean = duration(group.duration_ns), duration(group.duration_ns / group.spans)
        yield (
            f"Number of spans with {title}: {group.spans:,}, of which {group.errors:,} failed. "
            f"They took {total} in total, {mean} on average."
        )
        if self.names:
            yield f"Their names: {sentences.tally(self.names, length + 1)}."
        slowest = [sentences.timed(span) for span in self.slowest[:length]]
        yield from sentences.ranked(f"slowest span with {title}", slowest)
        # Of each sort of failure, the quickest: the others are likely to be waiting for it.
        failures = {sentences.failure(span): span for span in self.failed}
        for failure, span in islice(reversed(failures.items()), min(length, 2)):
            yield f"{sentences.named(span)} {failure}."
