"""AWS X-Ray: segment documents, as the SDKs send them and as `batch-get-traces` returns them."""

import re
from collections.abc import Iterator
from typing import Any

from midfold.files.problems import Record, Skip, Unreadable, each
from midfold.traces.readers import flat
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.literals import structured
from midfold.traces.readers.values import as_record, first
from midfold.traces.span import Span

_TRACE_ID = re.compile(r"1-[0-9a-f]{8}-[0-9a-f]{24}")


def matches(record: Record) -> bool:
    if "Document" in record:
        return "Id" in record
    return "id" in record and bool(_TRACE_ID.fullmatch(str(record.get("trace_id"))))


def read(record: Record, skip: Skip) -> Iterator[Span]:
    segment = as_record(record["Document"]) if "Document" in record else record
    if not segment:
        raise Unreadable(f"the document of segment {record['Id']} is not a JSON object")
    family = [segment]
    for member in family:  # It grows as subsegments are found.
        lineage = {"trace_id": member["trace_id"], "parent_id": member["id"]}
        family += (lineage | child for child in structured(member.get("subsegments")) or ())
    # A segment is named after its service. A subsegment that is sent alone does not say its own.
    service = None if segment.get("type") == "subsegment" else segment.get("name")
    thrown = {e.get("id"): e for member in family for e in _exceptions(member.get("cause"))}
    role = "server" if service else None
    return each(
        family, lambda part: _span(part, service, role if part is segment else None, thrown), skip
    )


def _span(segment: Record, service: Any, role: str | None, thrown: dict[Any, Record]) -> Span:
    """X-Ray's `error` is a 4xx, its `fault` a 5xx, and its `throttle` a 429."""
    fields = Fields(segment)
    fields.take("subsegments")
    flags = [
        flag for flag in ("throttle", "fault", "error") if str(fields.get(flag)).lower() == "true"
    ]
    cause, http = fields.get("cause"), as_record(structured(fields.get("http")))
    # An exception that was passed on is given by its id.
    exceptions = _exceptions(cause) or [thrown.get(str(cause), {})]
    request, status = http.get("request") or {}, (http.get("response") or {}).get("status")
    reason = first(exceptions[0], ("message", "type")) or (status and f"HTTP {status}")
    name, is_call = fields.take("name"), fields.get("namespace") in ("aws", "remote")
    return flat.read_span(
        {
            "trace_id": fields.take("traceid"),
            "span_id": fields.take("id"),
            "parent_id": fields.take("parentid"),
            "name": name,
            "service": service,
            "kind": role or ("client" if is_call else None),
            "start_time": fields.take("starttime"),
            "end_time": fields.take("endtime"),
            "is_error": bool(flags),
            "status_message": (reason or flags[0]) if flags else None,
            "http.request.method": request.get("method"),
            "http.response.status_code": status,
            "url.full": request.get("url"),
            "user.id": fields.take("user"),
            "attributes": fields.rest("xray."),
        }
    )


def _exceptions(cause: Any) -> list[Record]:
    return as_record(structured(cause)).get("exceptions") or []
