"""A span on one line."""

from collections.abc import Sequence

import orjson

from midfold.text.failures import gist
from midfold.text.lines import most_that_fit
from midfold.text.tokens import estimate
from midfold.traces.analysis.attributes import reason
from midfold.traces.span import Outline, Span, has_clock
from midfold.traces.wording import duration, quote, word

MAX_NAME_TOKENS = 40  # so that a line cut short still has its id, to look the span up by


def span_line(span: Span | Outline, marks: Sequence[str] = ()) -> str:
    limit = most_that_fit(lambda n: estimate(quote(span.name, n)), 80, MAX_NAME_TOKENS)
    parts = [quote(span.name, limit), f"span_id={word(span.span_id)}"]
    if span.service:
        parts.append(f"service={word(span.service, 60)}")
    if span.duration_ns is not None or has_clock(span.start_ns):
        parts.append(f"duration={duration(span.duration_ns)}")
    if span.is_error:
        recorded = orjson.loads(span.attributes) if isinstance(span, Span) else {}
        message = gist(span.status_message or reason(recorded))
        parts.append(f"ERROR={quote(message, 160)}" if message else "ERROR")
    if span.kind != "internal":
        parts.append(f"kind={word(span.kind, 20)}")
    if span.model:
        parts.append(f"model={word(span.model, 60)}")
    if span.input_tokens:
        parts.append(f"input_tokens={span.input_tokens}")
    if span.output_tokens:
        parts.append(f"output_tokens={span.output_tokens}")
    if marks:
        parts.append(f"({', '.join(marks)})")
    return " ".join(parts)


def numbered(lines: Sequence[str], offset: int = 0) -> list[str]:
    """So that "the second one" has a meaning."""
    return [f"{number}. {line}" for number, line in enumerate(lines, offset + 1)]
