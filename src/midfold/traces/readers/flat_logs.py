"""One record a log line: rows of a log table, loggers' JSON, and console exporters."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from midfold.files.problems import Record, Skip
from midfold.traces.log import LogRecord
from midfold.traces.readers import flat, ids
from midfold.traces.readers.build import NO_RESOURCE, Resource
from midfold.traces.readers.fields import Fields, plain
from midfold.traces.readers.log_build import (
    EVENT_NAME,
    build_log,
    severity_named,
    severity_numbered,
)
from midfold.traces.readers.times import instant, nanoseconds
from midfold.traces.readers.values import flattened, is_blank, to_text


class _Keys(NamedTuple):
    """For each part of a record, the keys that may hold it, the likeliest first."""

    time_ns: tuple[str, ...]
    time: tuple[str, ...]
    body: tuple[str, ...]
    trace_id: tuple[str, ...]
    span_id: tuple[str, ...]
    service: tuple[str, ...]
    severity: tuple[str, ...]
    severity_number: tuple[str, ...]
    event_name: tuple[str, ...]
    attributes: tuple[str, ...]
    resource: tuple[str, ...]


_NAMES = _Keys(
    time_ns=("timeunixnano", "timens", "timestampns", "observedtimeunixnano"),
    time=("timestamp", "time", "ts", "t", "datetime", "asctime", "observedtimestamp", "date"),
    body=("body", "message", "msg", "log", "line", "logmessage", "textpayload", "mt", "event"),
    trace_id=("traceid", "oteltraceid"),
    span_id=("spanid", "otelspanid"),
    service=("servicename", "service", "otelservicename", "app", "application", "containername"),
    severity=("severitytext", "severity", "level", "levelname", "loglevel", "lvl", "l"),
    severity_number=("severitynumber",),
    event_name=("eventname",),
    attributes=("attributes", "logattributes"),
    resource=("resource", "resourceattributes"),
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
# pino and bunyan write their levels as these numbers.
_LEVELS = {"10": "TRACE", "20": "DEBUG", "30": "INFO", "40": "WARN", "50": "ERROR", "60": "FATAL"}


def matches(record: Record) -> bool:
    """A time and a text. An object may stand for the text only where more tells of a log."""
    keys = _keys_in(tuple(record))
    if not (keys and keys.body):
        return False
    return bool(keys.severity or keys.severity_number or keys.event_name or keys.span_id) or (
        not isinstance(record[keys.body[0]], dict | list)
    )


def read(record: Record, skip: Skip) -> Iterator[LogRecord]:
    keys, rest = _keys_in(tuple(record)), dict(record)
    assert keys
    level, number = _take(rest, keys.severity), _take(rest, keys.severity_number)
    severity = severity_numbered(number) or severity_named(level) or _LEVELS.get(str(level))
    time_ns = nanoseconds(_take(rest, keys.time_ns)) or _time(rest, keys.time)
    trace_id, span_id = _take(rest, keys.trace_id), _take(rest, keys.span_id)
    body = _take(rest, keys.body)
    resource = _resource(_take(rest, keys.resource), _take(rest, keys.service))
    if level is not None and not severity:
        rest["level"] = level
    attributes = _attributes(rest, keys) if rest else {}
    yield build_log(
        time_ns=time_ns,
        # Elastic's schema nests these three.
        trace_id=ids.trace_id(trace_id or attributes.pop("trace.id", None)),
        span_id=ids.span_id(span_id or attributes.pop("span.id", None)),
        severity=severity or severity_named(attributes.get("log.level")),
        body=body,
        resource=resource,
        attributes=attributes,
    )


@lru_cache(maxsize=256)
def _keys_in(record_keys: tuple[str, ...]) -> _Keys | None:
    """None if they are no log's. A file has few shapes, so each is worked out once."""
    spelled = {plain(key): key for key in record_keys}
    keys = _Keys._make(
        tuple(spelled[name] for name in names if name in spelled) for names in _NAMES
    )
    fields = Fields(dict.fromkeys(record_keys))
    is_span = flat.matches(dict.fromkeys(record_keys)) and (
        flat.names_its_start(fields) or not (keys.severity or keys.severity_number)
    )
    return keys if (keys.time or keys.time_ns) and not is_span else None


def _take(rest: Record, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if not is_blank(value := rest.pop(key)):
            return value
    return None


def _time(rest: Record, keys: tuple[str, ...]) -> int | None:
    """A table may have the date in one column, and the time of day in another."""
    time = _take(rest, keys)
    if len(keys) > 1 and keys[-1] in rest and _TIME_OF_DAY.match(str(time)):
        time = f"{rest.pop(keys[-1])} {time}"
    return instant(time)


def _attributes(rest: Record, keys: _Keys) -> Record:
    name, given = _take(rest, keys.event_name), flat.attributes_in(_take(rest, keys.attributes))
    return flattened(rest) | ({EVENT_NAME: name} if name else {}) | given


def _resource(resource: Any, service: Any) -> Resource:
    if isinstance(service, dict):  # as in Elastic's schema
        resource, service = flat.resource_attributes(resource) | flattened(service, "service."), ""
    if resource is None:
        return _service(to_text(service))
    named = {"service.name": service} if service else {}
    return Resource.of(flat.resource_attributes(resource) | named)


@lru_cache(maxsize=256)
def _service(name: str | None) -> Resource:
    return Resource.of({"service.name": name}) if name else NO_RESOURCE
