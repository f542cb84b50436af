"""The one place where what a reader found becomes a valid row."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from midfold.files.limits import Quota
from midfold.files.problems import Record, Unreadable
from midfold.traces.log import LogRecord
from midfold.traces.readers.conventions import SESSION, USER, Meaning, interpret, label
from midfold.traces.readers.values import as_record, decoded, first, to_json, to_text
from midfold.traces.span import Span, valid_text

_ROLES = ("internal", "internal", "server", "client", "producer", "consumer")  # by OTLP's numbers
_FAILED = re.compile(r"(?i)(?<!no)(?<!no[_ ])error$|^fail(?:ed|ure)?$")
MAX_SCOPE_ATTRIBUTES = 1_000  # Each span gets a copy.
MAX_EVENTS = 100_000  # of one span; so too its links
_SPAN_OVERHEAD = 600  # bytes, for the objects that hold a span
_YEAR_2001 = 10**18
_END_OF_TIME = 2**63


class Resource(NamedTuple):
    """The process that made some spans, encoded once for them all."""

    service: str | None = None
    json: str = "{}"
    session_id: str | None = None
    user_id: str | None = None

    @classmethod
    def of(cls, attributes: Record) -> "Resource":
        names = label(first(attributes, SESSION)), label(first(attributes, USER))
        return cls(to_text(attributes.get("service.name")), to_json(attributes), *names)


NO_RESOURCE = Resource()


def build_span(
    *,
    trace_id: str,
    span_id: str,
    parent_id: str,
    name: Any,
    start_ns: int | None,
    end_ns: int | None,
    attributes: Record,
    role: Any = None,
    is_error: bool = False,
    message: Any = None,
    events: Sequence[Record] = (),
    resource: Resource = NO_RESOURCE,
    stated: Meaning | None = None,
) -> Span:
    """`role` is OpenTelemetry's span kind. What a format has `stated` outranks the attributes."""
    if not trace_id or not span_id:
        raise Unreadable(f"a span has no {'trace' if span_id else 'span'} id")
    if start_ns is None or (start_ns == 0 and (end_ns or 0) > _YEAR_2001):  # Protobuf omits 0.
        raise Unreadable(f"span {span_id} has no start time")
    if not (0 <= start_ns < _END_OF_TIME and 0 <= (end_ns or 0) < _END_OF_TIME):
        raise Unreadable(f"span {span_id} has a time outside the years 1970 to 2262")
    kind, model, given, returned, used, session, user, response = interpret(
        attributes, events, stated
    )
    sent, received, cached, written, written_1h, cost = used
    role = _role_named(role)
    if kind and role != "internal":
        attributes.setdefault("span.kind", role)
    return Span(
        valid_text(trace_id),
        valid_text(span_id),
        valid_text(parent_id) if parent_id.strip("0") else None,
        to_text(name) or "",
        resource.service,
        kind or role,
        start_ns,
        None if end_ns is None else end_ns - start_ns,
        is_error,
        to_text(message or (_exception_message(events) if is_error else None)),
        model,
        sent,
        received,
        given,
        returned,
        to_json(attributes),
        to_json(events) if events else "[]",
        resource.json,
        cached,
        written,
        written_1h,
        cost,
        session or resource.session_id,
        user or resource.user_id,
        response,
    )


def reinterpreted(span: Span) -> Span:
    """A span that an earlier release stored, with the columns that it would be given today."""
    attributes, events = as_record(span.attributes), decoded(span.events)
    resource = Resource.of(as_record(span.resource))
    kind = None if span.kind in _ROLES else span.kind
    stated = Meaning(
        kind, span.model, span.input_tokens, span.output_tokens, span.input, span.output
    )
    meaning = interpret(attributes, events, stated)
    if meaning.kind and not kind and span.kind != "internal":
        span = span._replace(attributes=to_json({"span.kind": span.kind} | attributes))
    return span._replace(
        kind=meaning.kind or span.kind,
        model=meaning.model,
        input=meaning.input or span.input,
        output=meaning.output or span.output,
        session_id=meaning.session_id or resource.session_id,
        user_id=meaning.user_id or resource.user_id,
        response_id=meaning.response_id,
        **meaning.usage._asdict(),
    )


def metered(spans: Iterable[Span | LogRecord], quota: Quota) -> Iterator[Span | LogRecord]:
    """Each span repeats its resource and scope, so the spans can far outgrow their source."""
    for span in spans:
        quota.spend(_SPAN_OVERHEAD + sum([len(part) for part in span if type(part) is str]))
        yield span


def limited(items: Any) -> Any:
    """A span's events or links, if any, checked before each takes a kilobyte of memory."""
    if items and len(items) > MAX_EVENTS:
        raise Unreadable(f"a span has over {MAX_EVENTS:,} events or links")
    return items or ()


def event(name: Any, time_ns: int | None, attributes: Record) -> Record:
    return {"name": to_text(name) or "", "time_ns": time_ns, "attributes": attributes}


def is_error_code(code: Any) -> bool:
    """OpenTelemetry's status as a number, or a word: STATUS_CODE_ERROR, Error, failed."""
    return code in (2, "2") or (isinstance(code, str) and bool(_FAILED.search(code)))


def scope_attributes(name: Any, version: Any, attributes: Record) -> Record:
    """The instrumentation scope, under the names that OpenTelemetry gives it outside OTLP."""
    if len(attributes) > MAX_SCOPE_ATTRIBUTES:
        raise Unreadable(f"a scope has over {MAX_SCOPE_ATTRIBUTES:,} attributes")
    scope = {**attributes, "name": name or None, "version": version or None}
    return {f"otel.scope.{key}": value for key, value in scope.items() if value is not None}


def _role_named(role: Any) -> str:
    if isinstance(role, str):
        word = role.lower().removeprefix("span_kind_").removeprefix("spankind.")
        if word in _ROLES:
            return word
        role = int(word) if word.isdecimal() else 0
    return _ROLES[role] if isinstance(role, int) and 0 <= role < len(_ROLES) else "internal"


def _exception_message(events: Sequence[Record]) -> Any:
    keys = ("exception.message", "exception.type", "error.object")
    for candidate in reversed(events):
        details = candidate["attributes"]
        is_failure = candidate["name"] in ("error", "exception")
        if message := first(details, (*keys, "message") if is_failure else keys):
            return message
    return None
