"""Langfuse: UI downloads, API pages, and table and blob storage exports."""

from collections.abc import Iterator
from typing import Any

from midfold.files.problems import Record, Skip, each
from midfold.traces.readers import ids
from midfold.traces.readers.build import Resource, build_span
from midfold.traces.readers.conventions import Meaning, kind_named
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.literals import structured
from midfold.traces.readers.times import SECOND, instant, nanoseconds
from midfold.traces.readers.usage import count, usage_of
from midfold.traces.readers.values import as_record, decoded, other_fields, to_text
from midfold.traces.span import Span

_PARENT = "parentobservationid"
# A flat span may have an id and a type too, but an observation has none of these.
_FOREIGN = (
    *("spanid", "parent", "parentid", "parentspanid", "attributes", "service", "servicename"),
    *("status", "statuscode", "error", "iserror", "duration", "durationms", "durationns"),
)


def matches(record: Record) -> bool:
    trace = record.get("trace")
    is_download = isinstance(trace, dict) and ("observations" in record or _is_trace(trace))
    return is_download or _is_observation(record) or _is_trace(record)


def _is_observation(record: Record) -> bool:
    fields = Fields(record)
    is_typed = fields.has("type") and not fields.has(*_FOREIGN)
    has_ids = fields.has("id") and fields.has("traceid")
    return has_ids and fields.has("starttime") and (is_typed or fields.has(_PARENT))


def _is_trace(record: Record) -> bool:
    fields = Fields(record)
    is_marked = fields.has("bookmarked", "htmlpath", "observations", "release")
    return is_marked and fields.has("id") and fields.has("timestamp") and not fields.has("traceid")


def read(record: Record, skip: Skip) -> Iterator[Span]:
    if _is_observation(record):
        return each([record], _span, skip)
    trace = record.get("trace") or record
    observations = _merged(trace.get("observations"), record.get("observations"))
    if not observations:
        return each([trace], _whole_trace, skip)
    root = min(observations, key=_root_first)
    root.update(_inherited(trace, root))
    return each(({"traceId": trace.get("id")} | item for item in observations), _span, skip)


def _merged(*listings: Any) -> list[Record]:
    """A download lists each observation twice, and only one of the two has its content."""
    merged: dict[Any, Record] = {}
    for listing in listings:
        for item in listing if isinstance(listing, list) else ():
            if isinstance(item, dict):  # The list of traces gives their observations' ids only.
                filled = {key: value for key, value in item.items() if value not in (None, "{}")}
                merged.setdefault(item.get("id"), {}).update(filled)
    return list(merged.values())


def _root_first(observation: Record) -> tuple[bool, str]:
    fields = Fields(observation)
    return bool(fields.get(_PARENT)), str(fields.get("starttime"))


def _inherited(trace: Record, root: Record) -> Record:
    """A trace is not a span, so its user, tags, scores and content go to its root."""
    about = {key: value for key, value in trace.items() if key not in ("id", "observations")}
    about["metadata"] = _unquoted(about.get("metadata"), as_object=True)
    content = {key: about.pop(key, None) for key in ("input", "output") if not root.get(key)}
    return {"trace": about, **content}


def _whole_trace(trace: Record) -> Span:
    """A row of the traces table has no observations, and so stands as its trace's only span."""
    fields = Fields(trace)
    span = _span({"traceId": fields.get("id"), "startTime": fields.get("timestamp")} | trace)
    latency_ns = nanoseconds(fields.get("latency"), SECOND)
    return span._replace(duration_ns=latency_ns if 0 <= (latency_ns or 0) < 2**60 else None)


def _span(observation: Record) -> Span:
    fields = Fields(observation)
    metadata = _unquoted(fields.take("metadata"), as_object=True)
    if not isinstance(metadata, dict):
        metadata = {"value": metadata}
    start_ns, end_ns = (instant(_unquoted(fields.take(n))) for n in ("starttime", "endtime"))
    kind = kind_named(fields.get("type"))
    return build_span(
        trace_id=ids.trace_id(fields.take("traceid")),
        span_id=ids.span_id(fields.take("id")),
        parent_id=ids.span_id(fields.take(_PARENT)),
        name=fields.take("name"),
        start_ns=start_ns,
        end_ns=start_ns if kind == "event" and end_ns is None else end_ns,
        is_error=str(fields.get("level")).upper() == "ERROR",
        message=fields.take("statusmessage"),
        resource=Resource.of(_part(metadata, "resourceAttributes")),
        stated=Meaning(
            kind,
            to_text(fields.take("model", "providedmodelname")),
            *_tokens(fields),
            to_text(_unquoted(fields.take("input"))),
            to_text(_unquoted(fields.take("output"))),
        ),
        attributes=fields.rest("langfuse.") | _from_metadata(metadata),
    )


def _part(metadata: Record, name: str) -> Record:
    """What came by OTLP is kept in the metadata: nested, or under dotted keys in version 4."""
    prefix = f"{name}."
    dotted = {k.removeprefix(prefix): v for k, v in metadata.items() if k.startswith(prefix)}
    return as_record(metadata.get(name)) | dotted


def _from_metadata(metadata: Record) -> Record:
    parts = [name for name in ("attributes", "resourceAttributes") if _part(metadata, name)]
    moved = {key for key in metadata if key.partition(".")[0] in parts}
    return other_fields(metadata, moved, "metadata.") | _part(metadata, "attributes")


def _tokens(fields: Fields) -> tuple[int | None, int | None]:
    """The totals. Langfuse writes 0 for unknown, and its details are read from the attributes."""
    older = usage_of(structured(fields.get("usage")))
    return (
        count(fields.get("inputusage", "prompttokens")) or older.input_tokens or None,
        count(fields.get("outputusage", "completiontokens")) or older.output_tokens or None,
    )


def _unquoted(value: Any, as_object: bool = False) -> Any:
    """Downloads encode text as JSON once or twice over."""
    for _ in range(2):
        if isinstance(value, str) and value.startswith('"'):
            value = decoded(value)
    return structured(value) if as_object else value
