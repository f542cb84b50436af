"""Copies one span store into another, and checks that everything arrived."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from midfold.errors import MidfoldError
from midfold.traces.span import Span
from midfold.traces.store.base import Selection, SpanStore

_REPORT_EVERY = 10_000


@dataclass(frozen=True)
class Copied:
    spans: int
    annotations: int


def copy_spans(
    origin: SpanStore, target: SpanStore, progress: Callable[[int], None] = lambda spans: None
) -> Copied:
    """Safe to repeat, and the target may hold other spans. `progress` is told of each step's size.

    The check is a second pass, in which the target must recognise every span as one that it has.
    """
    sources = [source.name for source in origin.sources()]
    labels = origin.annotations()
    for name in sources:
        target.add(_reported(origin.stream(Selection(source=name)), progress), source=name)
    target.annotate(labels)

    found = sum(
        target.add(origin.stream(Selection(source=name)), source=name).duplicates
        for name in sources
    )
    arrived = Copied(found, len(set(labels) & set(target.annotations())))
    expected = Copied(origin.totals().spans, len(labels))
    if arrived != expected:
        raise MidfoldError(
            f"The copy has {arrived.spans:,} of {expected.spans:,} spans and "
            f"{arrived.annotations:,} of {expected.annotations:,} annotations. "
            "Stop whatever writes to either store, and copy again."
        )
    return arrived


def _reported(spans: Iterable[Span], progress: Callable[[int], None]) -> Iterator[Span]:
    count = 0
    for count, span in enumerate(spans, 1):
        yield span
        if count % _REPORT_EVERY == 0:
            progress(_REPORT_EVERY)
    progress(count % _REPORT_EVERY)
