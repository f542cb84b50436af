"""Facts about the spans of one service, name, model or kind."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from midfold.traces.describe import sentences
from midfold.traces.span import Span
from midfold.traces.store.base import Group, GroupBy, Selection
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import duration, word


class NamedGroup:
    """A store matches any part of a value, so the spans of `cart-db` are sifted from `cart`'s."""

    def __init__(self, store: SpanStore, column: GroupBy, group: Group) -> None:
        self._column, self._group, self.value = column, group, group.value or ""
        condition: dict[str, Any] = {column: group.value}
        selection, errors = Selection(**condition), Selection(errors_only=True, **condition)
        self.slowest = self._own(store.find(selection, order="slowest", limit=200))
        self._failed = self._own(store.find(errors, order="slowest", limit=200))
        groups = [] if column == "name" else store.groups("name", selection)
        self._names = [(each.value, each.spans) for each in groups]
        if sum(each.spans for each in groups) > group.spans:
            own = (s.name for s in store.outlines(selection) if getattr(s, column) == self.value)
            self._names = [*Counter(own).most_common()]

    def _own(self, spans: list[Span]) -> list[Span]:
        return [span for span in spans if getattr(span, self._column) == self.value]

    def lines(self, length: int) -> Iterator[str]:
        group, title = self._group, f"{self._column} {word(self.value)}"
        if group.spans == 1:
            yield from (f"One span has {title}: {sentences.described(s)}." for s in self.slowest)
            return
        total, mean = duration(group.duration_ns), duration(group.duration_ns / group.spans)
        yield (
            f"Number of spans with {title}: {group.spans:,}, of which {group.errors:,} failed. "
            + (f"They took {total} in total, {mean} on average." if group.duration_ns else "")
        )
        if self._names:
            yield f"Their names: {sentences.tally(self._names, length + 1)}."
        slowest = [sentences.timed(span) for span in self.slowest[:length]]
        yield from (fact.text for fact in sentences.ranked(f"slowest span with {title}", slowest))
        # Of each sort of failure, the quickest: the others are likely to be waiting for it.
        failures = {sentences.failure(span): span for span in self._failed}
        for failure, span in islice(reversed(failures.items()), min(length, 2)):
            yield f"{sentences.named(span)} {failure}."
