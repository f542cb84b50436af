"""Tells an earlier state of a span from another record that shares its id."""

from collections.abc import Collection, Iterator

from midfold.traces.readers.values import as_record
from midfold.traces.span import PROVISIONAL, Span

# In these a span's id is a key, and the record under it can be updated.
_PLATFORM_FIELDS = ("langfuse.", "langsmith.")
_WARNINGS = "jaeger.warnings"


def superseded(records: Collection[Span]) -> Iterator[tuple[Span, Span]]:
    """Of records with one id and service, each that another replaces, and that other."""
    latest = max(records, key=_progress)
    for record in records:
        if record is not latest and _is_earlier_state(record, latest):
            yield record, latest


def _progress(span: Span) -> tuple[bool, bool, bool, int, int, str]:
    attributes = as_record(span.attributes)
    has_parent = "invalid parent" not in str(attributes.get(_WARNINGS))
    states = PROVISIONAL not in attributes, span.duration_ns is not None, has_parent
    size = sum(len(part or "") for part in (span.input, span.output, span.attributes, span.events))
    return *states, span.duration_ns or 0, size, repr(span)


def _is_earlier_state(record: Span, latest: Span) -> bool:
    """Zipkin's late tags have no end either, and they say what the span itself does not."""
    before, after = as_record(record.attributes), as_record(latest.attributes)
    if PROVISIONAL in before:
        return True
    if all(any(key.startswith(_PLATFORM_FIELDS) for key in keys) for keys in (before, after)):
        return True
    if before.pop(_WARNINGS, None) != after.pop(_WARNINGS, None):
        # Jaeger may also have moved the span to fit its parent, once that had arrived.
        is_alike = (record.name, record.duration_ns) == (latest.name, latest.duration_ns)
        return is_alike and before == after
    is_running = record.duration_ns is None and not record.is_error
    has_ended = latest.duration_ns is not None
    return (
        is_running
        and (record.name, record.start_ns) == (latest.name, latest.start_ns)
        and (before.keys() <= after.keys() if has_ended else before.items() <= after.items())
        and (has_ended or (latest.input or "").startswith(record.input or ""))
        and (has_ended or (latest.output or "").startswith(record.output or ""))
        and latest.events.startswith(record.events[:-1])
    )
