"""The one place where what a reader found becomes a valid row."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from midfold.traces.readers.conventions import Meaning, interpret
from midfold.traces.readers.problems import Record, Unreadable
from midfold.traces.readers.values import first, to_json, to_text, well_formed
from midfold.traces.span import Span

_ROLES = ("internal", "internal", "server", "client", "producer", "consumer")  # by OTLP's numbers
_FAILED = re.compile(r"(?i)(?<!no)(?<!no[_ ])error$|^fail(?:ed|ure)?$")
_YEAR_2001 = 10**18
_END_OF_TIME = 2**63


class Resource(NamedTuple):
    """The process that made some spans, encoded once for them all."""

    service: str | None = None
    json: str = "{}"

    @classmethod
    def of(cls, attributes: Record) -> "Resource":
        return cls(to_text(attributes.get("service.name")), to_json(attributes))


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
    meaning = interpret(attributes, events)
    if stated:
        pairs = zip(stated, meaning, strict=True)
        meaning = Meaning._make(found if given is None else given for given, found in pairs)
    role = _role_named(role)
    if meaning.kind and role != "internal":
        attributes.setdefault("span.kind", role)
    return Span(
        well_formed(trace_id),
        well_formed(span_id),
        well_formed(parent_id) if parent_id.strip("0") else None,
        to_text(name) or "",
        resource.service,
        meaning.kind or role,
        start_ns,
        None if end_ns is None else end_ns - start_ns,
        is_error,
        to_text(message or (_exception_message(events) if is_error else None)),
        *meaning[1:],
        to_json(attributes),
        to_json(events) if events else "[]",
        resource.json,
    )


def event(name: Any, time_ns: int | None, attributes: Record) -> Record:
    return {"name": to_text(name) or "", "time_ns": time_ns, "attributes": attributes}


def is_error_code(code: Any) -> bool:
    """OpenTelemetry's status as a number, or a word: STATUS_CODE_ERROR, Error, failed."""
    return code in (2, "2") or (isinstance(code, str) and bool(_FAILED.search(code)))


def scope_attributes(name: Any, version: Any, attributes: Record) -> Record:
    """The instrumentation scope, under the names that OpenTelemetry gives it outside OTLP."""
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
