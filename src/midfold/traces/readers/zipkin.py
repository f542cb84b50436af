"""Zipkin's JSON, v2 and v1."""

from collections.abc import Iterator
from typing import Any

from midfold.files.problems import Record, Skip, each
from midfold.traces.readers import flat, ids
from midfold.traces.readers.build import Resource, build_span, event, is_error_code, limited
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.times import MICROSECOND, nanoseconds
from midfold.traces.readers.values import first, flattened, other_fields
from midfold.traces.span import Span

_REMEMBERED = 200_000
_FIELDS = {"localEndpoint", "remoteEndpoint", "annotations", "binaryAnnotations", "tags"}
_FIELDS |= {"traceId", "id", "parentId", "name", "kind", "timestamp", "duration"}
# Flat span lists and Langfuse's scores may spell their ids as Zipkin does.
_FOREIGN = ("attributes", "spanid", "endtime", "durationms", "datatype")
# In v1, a span's kind and times are told by the annotations that open and close it.
_V1_HALVES = {
    "CLIENT": ("cs", "cr"),
    "SERVER": ("sr", "ss"),
    "PRODUCER": ("ms", "ms"),
    "CONSUMER": ("mr", "mr"),
}
_V1_MARKS = {mark for marks in _V1_HALVES.values() for mark in marks}
_V1_ADDRESSES = {"CLIENT": "sa", "SERVER": "ca", "PRODUCER": "ma", "CONSUMER": "ma"}


def matches(record: Record) -> bool:
    if "traceId" not in record or "id" not in record:
        return False
    fields = Fields(record)
    return not (flat.names_its_start(fields) or fields.has(*_FOREIGN))


class Spans:
    """Dates each fragment, such as a late tag, by the span whose id it shares."""

    def __init__(self) -> None:
        self._starts: dict[tuple[str, str], int] = {}
        self._undated: list[Span] = []

    def read(self, record: Record, skip: Skip) -> Iterator[Span]:
        notes = record.get("annotations") or ()
        is_v1 = "binaryAnnotations" in record or any("endpoint" in note for note in notes)
        for span in each(_upgraded(record) if is_v1 else [record], _span, skip):
            if not span.start_ns:
                self._undated.append(span)
                continue
            for key in ((span.trace_id, span.span_id), (span.trace_id, "")):
                self._starts[key] = min(span.start_ns, self._starts.get(key, span.start_ns))
            yield span
        if len(self._starts) + len(self._undated) > _REMEMBERED:
            yield from self.finish()

    def finish(self) -> Iterator[Span]:
        for span in self._undated:
            keys = ((span.trace_id, near) for near in (span.span_id, span.parent_id or "", ""))
            yield span._replace(start_ns=next(filter(None, map(self._starts.get, keys)), 0))
        self._starts, self._undated = {}, []


def _span(span: Record) -> Span:
    tags = span.get("tags") or {}
    local = dict(span.get("localEndpoint") or {})
    local["service.name"] = local.pop("serviceName", None)
    events = [
        event(note.get("value"), nanoseconds(note.get("timestamp"), MICROSECOND), {})
        for note in limited(span.get("annotations"))
    ]
    start_ns = nanoseconds(span.get("timestamp"), MICROSECOND)
    if not start_ns:
        start_ns = min((item["time_ns"] or 0 for item in events), default=0)
    duration_ns = nanoseconds(span.get("duration"), MICROSECOND)
    remote = flattened(span.get("remoteEndpoint") or {}, "peer.")
    if "peer.serviceName" in remote:
        remote["peer.service"] = remote.pop("peer.serviceName")
    has_error_tag = str(tags.get("error", "false")).lower() != "false"
    error_text = tags["error"] if has_error_tag and str(tags["error"]).lower() != "true" else None
    return build_span(
        trace_id=ids.trace_id(span["traceId"]),
        span_id=ids.span_id(span["id"]),
        parent_id=ids.span_id(span.get("parentId")),
        name=span.get("name"),
        role=span.get("kind"),
        start_ns=start_ns,
        end_ns=None if duration_ns is None else start_ns + duration_ns,
        is_error=has_error_tag or is_error_code(tags.get("otel.status_code")),
        message=error_text or first(tags, ("otel.status_description", "error.message")),
        attributes=other_fields(span, _FIELDS, "zipkin.") | remote | tags,
        events=events,
        resource=Resource.of(flattened(local)),
    )


def _upgraded(span: Record) -> list[Record]:
    """A v1 span as v2 spans: one for each side of a call that it records."""
    notes, tags = span.get("annotations") or [], span.get("binaryAnnotations") or []
    marks = {note["value"]: note for note in notes if note["value"] in _V1_MARKS}
    addresses = {tag["key"]: tag.get("endpoint") for tag in tags if _is_address(tag)}
    halves = [
        _half(span, kind, marks.get(opens), marks.get(closes))
        | {"remoteEndpoint": addresses.get(_V1_ADDRESSES[kind])}
        for kind, (opens, closes) in _V1_HALVES.items()
        if opens in marks or closes in marks
    ]
    if not halves:
        endpoints = (item.get("endpoint") for item in [*notes, *tags] if not _is_address(item))
        local = next(filter(None, endpoints), None)
        halves = [span | {"localEndpoint": local, "remoteEndpoint": addresses.get("sa")}]
    halves[0] |= {key: span[key] for key in ("timestamp", "duration") if span.get(key)}
    for half in halves:
        half |= {"annotations": [], "tags": {}}
    for half in halves[1:]:
        half["shared"] = True
    for note in notes:
        if note["value"] not in marks:
            _owner(halves, note)["annotations"].append(note)
    for tag in tags:
        if not _is_address(tag):
            _owner(halves, tag)["tags"][tag["key"]] = tag.get("value", "")
    return halves


def _half(span: Record, kind: str, opening: Any, closing: Any) -> Record:
    start = opening or closing
    is_timed = opening and closing and opening is not closing
    return span | {
        "kind": kind,
        "localEndpoint": start.get("endpoint"),
        "timestamp": start["timestamp"],
        "duration": closing["timestamp"] - opening["timestamp"] if is_timed else None,
    }


def _is_address(tag: Record) -> bool:
    return tag.get("key") in ("sa", "ca", "ma") and tag.get("value") in (True, "true", "1")


def _owner(halves: list[Record], note: Record) -> Record:
    return next((h for h in halves if h["localEndpoint"] == note.get("endpoint")), halves[0])
