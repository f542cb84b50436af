"""One line for each sort of thing."""

from collections.abc import Sequence

import orjson

from midfold.traces.analysis.attributes import reason
from midfold.traces.analysis.finding import Finding
from midfold.traces.analysis.patterns import gist
from midfold.traces.analysis.usage import ModelUsage
from midfold.traces.span import Outline, Span
from midfold.traces.store.base import TraceSummary
from midfold.traces.wording import dollars, duration, quote, word


def span_line(span: Span | Outline, marks: Sequence[str] = ()) -> str:
    parts = [quote(span.name), f"span_id={word(span.span_id)}"]
    if span.service:
        parts.append(f"service={word(span.service, 60)}")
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


def trace_line(trace: TraceSummary) -> str:
    service = f" service={word(trace.service, 60)}" if trace.service else ""
    return (
        f"{quote(trace.name)} trace_id={word(trace.trace_id)}{service} "
        f"duration={duration(trace.duration_ns)} spans={trace.spans} errors={trace.errors}"
    )


def finding_line(finding: Finding) -> str:
    role = "origin" if finding.kind == "error" else "see"
    return f"{finding.title}, {role} span_id={word(finding.span_ids[0])}."


def usage_line(usage: ModelUsage) -> str:
    return (
        f"{word(usage.model or 'unnamed', 60)}: calls={usage.calls} "
        f"input_tokens={usage.input_tokens} output_tokens={usage.output_tokens} "
        f"cost={'unknown' if usage.cost is None else dollars(usage.cost)}"
    )


def numbered(lines: Sequence[str], offset: int = 0) -> list[str]:
    """So that "the second one" has a meaning."""
    return [f"{number}. {line}" for number, line in enumerate(lines, offset + 1)]
