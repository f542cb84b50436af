"""Opik: spans and traces from its API, its SDK and `opik export`."""

from collections.abc import Iterator

from midfold.files.problems import Record, Skip, each
from midfold.traces.readers import flat
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.usage import usage_attributes
from midfold.traces.readers.values import flattened
from midfold.traces.span import Span

_TYPES = ("llm", "tool", "guardrail")
_SPAN_FIELDS = ("projectname", "projectid", "parentspanid", "usage")
_MARKS = ("errorinfo", "lastupdatedat", "totalestimatedcost", "feedbackscores", "spancount")


def matches(record: Record) -> bool:
    is_download = isinstance(record.get("trace"), dict) and "spans" in record
    fields = Fields(record["trace"] if is_download else record)
    if fields.has("spanid") or not (fields.has("id") and fields.has("starttime")):
        return False
    is_typed = fields.get("type") in _TYPES and fields.has(*_SPAN_FIELDS)
    is_marked = fields.has(*_MARKS) or fields.get("type") == "general" or is_typed
    is_foreign = fields.has("parentid", "status", "statuscode", "attributes", "service")
    is_foreign = is_foreign or fields.has("error", "iserror", "durationms", "children")
    return (is_marked or is_download) and not is_foreign


def read(record: Record, skip: Skip) -> Iterator[Span]:
    """A trace has its own times, content and error, so it is the root of the spans beside it."""
    if "trace" not in record:
        return each([record], _span, skip)
    trace, project = record["trace"], {"project_name": record.get("project_name")}
    spans = (
        {"trace_id": trace["id"]}
        | span
        | {"parent_span_id": span.get("parent_span_id") or trace["id"]}
        for span in record["spans"]
    )
    named = (item if item.get("project_name") else item | project for item in (trace, *spans))
    return each(named, _span, skip)


def _span(item: Record) -> Span:
    fields = Fields(item)
    kind, span_id = fields.take("type"), fields.take("id")
    # A trace repeats the usage and cost of its spans.
    usage = fields.take_object("usage") if kind == "llm" else {}
    return flat.read_span(
        {
            "trace_id": fields.take("traceid") or span_id,
            "span_id": span_id,
            "parent_id": fields.take("parentspanid"),
            "name": fields.take("name"),
            "service": fields.take("projectname"),
            "kind": None if kind == "general" else kind,
            "start_time": fields.take("starttime"),
            "end_time": fields.take("endtime"),
            "error_info": fields.take_value("errorinfo"),
            "model": fields.take("model"),
            "input": fields.take_value("input"),
            "output": fields.take_value("output"),
            "session.id": fields.take("threadid"),
            "gen_ai.usage.cost": fields.take("totalestimatedcost") if kind == "llm" else None,
            "attributes": flattened(fields.take_object("metadata"), "metadata.")
            | fields.rest("opik.")
            | flattened(usage, "opik.usage.")
            | usage_attributes(_with_cache(usage)),
        }
    )


def _with_cache(usage: Record) -> Record:
    """The totals include the cache, whose share is given only in the provider's own words."""
    names = ("cached_tokens", "cache_read_input_tokens", "cached_content_token_count")
    cached = next((value for key, value in usage.items() if key.endswith(names)), None)
    return usage | {"cached_tokens": cached}
