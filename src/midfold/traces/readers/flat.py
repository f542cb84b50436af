"""One record a span: console exporters, SDK objects dumped as JSON, and rows of a span table."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from midfold.files.problems import MALFORMED, Record, Skip, Unreadable, explain, quoted
from midfold.recordings.run import stable_id
from midfold.traces.readers import ids
from midfold.traces.readers.build import (
    Resource,
    build_span,
    event,
    limited,
    scope_attributes,
)
from midfold.traces.readers.conventions import Meaning, kind_named
from midfold.traces.readers.failures import failure_in
from midfold.traces.readers.fields import Fields, plain
from midfold.traces.readers.literals import structured
from midfold.traces.readers.otlp import to_attributes
from midfold.traces.readers.times import (
    MICROSECOND,
    MILLISECOND,
    SECOND,
    instant,
    nanoseconds,
    unit_of,
)
from midfold.traces.readers.usage import count
from midfold.traces.readers.values import first, flattened, to_text
from midfold.traces.span import Span

_CONTEXT = ("context", "spancontext")
_SCOPE = ("instrumentationscope", "instrumentationlibrary", "scope")
_TRACE_ID = ("traceid", "contexttraceid")
_SPAN_ID = ("spanid", "contextspanid", "id")
_START_NS = ("starttimeunixnano", "startns", "starttimens")
_START = ("starttime", "starttimestamp", "startedat", "start")
_END_NS = ("endtimeunixnano", "endns", "endtimens")
_END = ("endtime", "endtimestamp", "endedat", "end")
_DURATIONS = {
    ("durationns", "durationnano", "durationnanos"): 1,
    ("durationus",): MICROSECOND,
    ("durationms", "latencyms"): MILLISECOND,
    ("durations", "durationseconds"): SECOND,
}
_ISO_DURATION = re.compile(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_CHILDREN = ("childspans", "children", "subspans", "subsegments")
_NOT_CHILDREN = ("events", "spanevents", "links", "input", "inputs", "output", "outputs")
_NAME = ("name", "spanname", "operationname")
_PARENT = ("parentspanid", "parentid", "parent", "parentspancontext")
_SERVICE = ("servicename", "service")
_EXTENT = (*_END, *_END_NS, "duration", *chain(*_DURATIONS))


def matches(record: Record) -> bool:
    fields = Fields(record)
    has_ids = fields.has(*_CONTEXT) or (fields.has(*_TRACE_ID) and fields.has(*_SPAN_ID))
    return has_ids and _has_start(fields)


def _has_start(fields: Fields) -> bool:
    """A log record has ids and a timestamp too, but no extent."""
    return names_its_start(fields) or (fields.has("timestamp") and fields.has(*_EXTENT))


def names_its_start(fields: Fields) -> bool:
    return fields.has(*_START, *_START_NS)


def read(
    record: Record, skip: Skip, convert: Callable[[Record], Record] = lambda record: record
) -> Iterator[Span]:
    """A span and those nested in it. `convert` makes a flat record of one in another format."""
    family: list[tuple[Record, Span | None, int]] = [(record, None, 0)]
    for member, parent, number in family:  # It grows as children are found.
        lists = (
            (key, value)
            for key, value in member.items()
            if type(value) is list or (type(value) is str and value[:2] == "[{")
        )
        nested = {key: found for key, value in lists if (found := _children(key, value))}
        own = {key: member[key] for key in member if key not in nested} if nested else member
        span = None
        try:
            row = convert(own)
            span = read_span(_adopted(row, parent, number) if parent else row)
        except MALFORMED as error:
            skip(explain(error))
        if span:
            yield span
        family += ((child, span, at) for at, child in enumerate(chain(*nested.values())))


def _children(key: str, value: Any) -> list[Record]:
    """Under a key of the user's own, only what has a span's id or name and its times."""
    items = None if plain(key) in _NOT_CHILDREN else structured(value)
    if not (items and isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        return []
    head = Fields(items[0])
    is_span = head.has(*_SPAN_ID) or (head.has(*_NAME) and head.has(*_EXTENT))
    return items if plain(key) in _CHILDREN or (is_span and _has_start(head)) else []


def _adopted(child: Record, parent: Span, number: int) -> Record:
    """What nesting leaves unsaid."""
    fields = Fields(child)
    implied = {
        (*_TRACE_ID, *_CONTEXT): parent.trace_id,
        (*_SPAN_ID, *_CONTEXT): stable_id(parent.trace_id, parent.span_id, number)[:16],
        _PARENT: parent.span_id,
        (*_SERVICE, "resource"): parent.service,
    }
    return child | {names[0]: value for names, value in implied.items() if not fields.get(*names)}


def read_span(record: Record) -> Span:
    fields = Fields(record)
    context = _take_object(fields, _CONTEXT, holding=("traceid", "spanid"))
    start_ns, end_ns = _times(fields)
    is_error, message = failure_in(fields)
    role, kind = _role_and_kind(fields)
    return build_span(
        trace_id=ids.trace_id(context.get("traceid") or fields.take(*_TRACE_ID)),
        span_id=ids.span_id(context.get("spanid") or fields.take(*_SPAN_ID)),
        parent_id=_parent_id(fields),
        name=fields.take(*_NAME),
        role=role,
        start_ns=start_ns,
        end_ns=end_ns,
        is_error=is_error,
        message=message,
        events=[_event(item) for item in limited(_take_records(fields, "events", "spanevents"))],
        resource=_resource(fields),
        stated=Meaning(
            kind,
            to_text(fields.take("model")),
            count(fields.take("inputtokens", "prompttokens")),
            count(fields.take("outputtokens", "completiontokens")),
            to_text(fields.take("input", "inputs")),
            to_text(fields.take("output", "outputs")),
        ),
        attributes=_all_attributes(fields),  # Last, since it takes whatever is left.
    )


def _take_object(fields: Fields, names: tuple[str, ...], holding: tuple[str, ...]) -> Fields:
    """A field of the user's own that has such a name is left, to be an attribute."""
    value = structured(fields.get(*names))
    if not (isinstance(value, dict) and Fields(value).has(*holding)):
        return Fields({})
    fields.take(*names)
    return Fields(value)


def _take_records(fields: Fields, *names: str) -> list[Record]:
    """Anything but a list of objects, one that was cut short too, is left to be an attribute."""
    value = structured(fields.get(*names))
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        return []
    fields.take(*names)
    return value


def _parent_id(fields: Fields) -> str:
    parent = structured(fields.take(*_PARENT))
    if isinstance(parent, dict):
        parent = Fields(parent).get("spanid")
    return ids.span_id(parent)


def _times(fields: Fields) -> tuple[int | None, int | None]:
    start, exact_start = fields.take(*_START, "timestamp"), nanoseconds(fields.take(*_START_NS))
    start_ns = instant(start) if exact_start is None else exact_start
    end_ns = nanoseconds(fields.take(*_END_NS)) or instant(fields.take(*_END))
    if start_ns is None or (end_ns and end_ns > 0):  # Go writes "never" as the year 1.
        return start_ns, end_ns
    duration_ns = _duration(fields, start)
    return start_ns, None if duration_ns is None else start_ns + duration_ns


def _duration(fields: Fields, start: Any) -> int | None:
    for names, unit in _DURATIONS.items():
        if (amount := fields.take(*names)) is not None:
            return nanoseconds(amount, unit)
    amount = fields.take("duration")
    if amount is None or isinstance(amount, list):
        return instant(amount)
    if found := _ISO_DURATION.fullmatch(str(amount)):
        parts = zip(found.groups(), (3600 * SECOND, 60 * SECOND, SECOND), strict=True)
        return sum(nanoseconds(part, unit) or 0 for part, unit in parts)
    # The Collector's tables count nanoseconds. Elsewhere the start's unit holds.
    if known_unit := 1 if fields.has("spanattributes", "datastream") else unit_of(start):
        return nanoseconds(amount, known_unit)
    raise Unreadable(
        f"the duration {quoted(amount)} has no unit; rename it duration_ms or duration_ns"
    )


def _role_and_kind(fields: Fields) -> tuple[Any, str | None]:
    """The one field holds OpenTelemetry's kinds in some exports, and LLM kinds in others."""
    kind = fields.take("spankind", "kind", "spantype")
    if isinstance(kind, int):  # JavaScript's SDK counts from 0, where OTLP and Go count from 1.
        is_javascript = fields.has("duration") and not fields.has(*_END_NS, *_END)
        return kind + is_javascript, None
    is_role = re.search(r"(?i)internal|server|client|producer|consumer|unspec|^\d$", str(kind))
    return (kind, None) if is_role else (None, kind_named(kind))


def _event(item: Record) -> Record:
    fields = Fields(item)
    name, attributes = fields.take("name", "eventname"), attributes_in(fields.take("attributes"))
    time_ns = nanoseconds(fields.take("timeunixnano", "timens"))
    time_ns = time_ns or instant(fields.take("timestamp", "time"))
    fields.take("droppedattributescount", "droppedattributecount")
    return event(name, time_ns, fields.rest() | attributes)


def _resource(fields: Fields) -> Resource:
    attributes = resource_attributes(fields.take("resource", "resourceattributes"))
    if service := fields.take(*_SERVICE):
        attributes["service.name"] = service
    return Resource.of(attributes)


def resource_attributes(given: Any) -> Record:
    resource = structured(given)
    if isinstance(resource, dict):
        resource = first(resource, ("attributes", "_attributes"), resource)
    return attributes_in(resource)


def _all_attributes(fields: Fields) -> Record:
    scope = _take_object(fields, _SCOPE, holding=("name",))
    attributes = scope_attributes(
        scope.get("name") or fields.take("scopename"),
        scope.get("version") or fields.take("scopeversion"),
        attributes_in(scope.get("attributes")),
    )
    if links := structured(fields.take("links")):
        attributes["otel.links"] = links
    given = attributes_in(fields.take("attributes", "spanattributes", "tags"))
    return fields.rest() | attributes | given


def attributes_in(given: Any) -> Record:
    """From an object, OTLP's pairs or Go's. An object under a bare word is a namespace."""
    given = structured(given) or {}
    if isinstance(given, list) and all(isinstance(pair, dict) for pair in given):
        if "Key" in given[0]:
            return {str(pair["Key"]): pair["Value"].get("Value") for pair in given}
        return to_attributes(given)
    if not isinstance(given, dict):  # Cut short by a length limit, or a list of labels.
        return {"attributes": given}
    attributes: Record = {}
    for key, value in given.items():
        is_namespace = isinstance(value, dict) and value and "." not in key
        attributes |= flattened(value, f"{key}.") if is_namespace else {key: value}
    return attributes
