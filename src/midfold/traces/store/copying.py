"""Copies one span store into another, and checks that everything arrived."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from midfold.errors import MidfoldError
from midfold.traces.log import LogRecord
from midfold.traces.span import Span
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore

_REPORT_EVERY = 10_000


@dataclass(frozen=True)
class Copied:
    spans: int
    annotations: int
    logs: int = 0


def copy_spans(
    origin: SpanStore, target: SpanStore, progress: Callable[[int], None] = lambda spans: None
) -> Copied:
    """Safe to repeat, and the target may hold other spans. `progress` is told of each step's size.

    The check is a second pass, in which the target must recognise every span as one that it has.
    """
    sources = origin.sources()
    labels = origin.annotations()

    def everything(name: str) -> Iterator[Span | LogRecord]:
        yield from origin.stream(Selection(source=name), fill=False)
        yield from origin.logs(source=name)

    for source in sources:
        target.add(_reported(everything(source.name), progress), source=source.name)
    target.add_repeats(origin.repeats())
    target.annotate(labels)

    again = [target.add(everything(source.name), source=source.name) for source in sources]
    arrived = Copied(
        sum(added.duplicates for added in again),
        len(set(labels) & set(target.annotations())),
        sum(added.duplicate_logs for added in again),
    )
    expected = Copied(
        origin.totals().spans, len(labels), sum(each.logs for each in origin.sources())
    )
    if arrived != expected:
        raise MidfoldError(
            f"The copy has {arrived.spans:,} of {expected.spans:,} spans, "
            f"{arrived.logs:,} of {expected.logs:,} log records and "
            f"{arrived.annotations:,} of {expected.annotations:,} annotations. "
            "Stop whatever writes to either store, and copy again."
        )
    return arrived


def _reported(
    spans: Iterable[Span | LogRecord], progress: Callable[[int], None]
) -> Iterator[Span | LogRecord]:
    count = 0
    for count, span in enumerate(spans, 1):
        yield span
        if count % _REPORT_EVERY == 0:
            progress(_REPORT_EVERY)
    progress(count % _REPORT_EVERY)
