"""A span's logs, as fields to show with its other contents."""

from midfold.traces.analysis.contents import Field
from midfold.traces.log import LogRecord
from midfold.traces.readers.log_messages import messages_of
from midfold.traces.readers.values import as_record
from midfold.traces.span import Span
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import duration

MAX_LINES = 200


def log_fields(store: SpanStore, span: Span) -> list[Field]:
    """Each under its time since the span's start. Messages are shown as the input and output."""
    logs = list(store.logs(trace_id=span.trace_id, span_id=span.span_id, limit=MAX_LINES + 1))
    fields = [
        Field("log", _label(log, span), _text(log))
        for log in logs[:MAX_LINES]
        if not any(messages_of(log))
    ]
    if len(logs) > MAX_LINES:
        fields.append(Field("log", "more", f"The table logs has those after these {MAX_LINES}."))
    return fields


def _label(log: LogRecord, span: Span) -> str:
    if log.time_ns is None:
        return log.severity or "undated"
    since = log.time_ns - span.start_ns
    return f"{'+' * (since >= 0)}{duration(since)} {log.severity or ''}".strip()


def _text(log: LogRecord) -> str:
    attributes = as_record(log.attributes).items()
    own = (f"{key}={value}" for key, value in attributes if not key.startswith("otel.scope."))
    return " ".join([log.body.rstrip(), *own]).strip()
