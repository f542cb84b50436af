"""OTLP's logs, as JSON and as protobuf."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from opentelemetry.proto.logs.v1 import logs_pb2

from midfold.files.problems import Record, Skip, each, refuse
from midfold.traces.log import LogRecord
from midfold.traces.readers import ids, otlp, otlp_protobuf
from midfold.traces.readers.build import Resource
from midfold.traces.readers.log_build import (
    EVENT_NAME,
    build_log,
    severity_named,
    severity_numbered,
)
from midfold.traces.readers.times import nanoseconds
from midfold.traces.readers.values import first

_RESOURCES = ("resourceLogs", "resource_logs")
_SCOPES = ("scopeLogs", "scope_logs")
_TIMES = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_time_unix_nano")


def read_json(document: Any, skip: Skip = refuse) -> Iterator[LogRecord]:
    return otlp.read_request(document, _RESOURCES, partial(read, skip=skip))


def matches(record: Record) -> bool:
    return not record.keys().isdisjoint(_SCOPES)


def read(batch: Record, skip: Skip) -> Iterator[LogRecord]:
    for group, resource, shared in otlp.scopes(batch, _SCOPES):
        records = first(group, ("logRecords", "log_records")) or ()
        yield from each(records, partial(_from_json, resource, shared), skip)


def read_protobuf(data: bytes, skip: Skip = refuse) -> Iterator[LogRecord]:
    for group, resource, shared in otlp_protobuf.scopes(data, logs_pb2.LogsData, "logs"):
        yield from each(group.log_records, partial(_from_protobuf, resource, shared), skip)


def _from_json(resource: Resource, shared: Record, record: Record) -> LogRecord:
    name = first(record, ("eventName", "event_name"))
    return build_log(
        time_ns=next(filter(None, (nanoseconds(record.get(key)) for key in _TIMES)), None),
        trace_id=ids.trace_id(first(record, ("traceId", "trace_id"))),
        span_id=ids.span_id(first(record, ("spanId", "span_id"))),
        severity=severity_numbered(first(record, ("severityNumber", "severity_number")))
        or severity_named(first(record, ("severityText", "severity_text"))),
        body=otlp.to_value(record.get("body")),
        attributes=shared | _named(name) | otlp.to_attributes(record.get("attributes")),
        resource=resource,
    )


def _from_protobuf(resource: Resource, shared: Record, record: logs_pb2.LogRecord) -> LogRecord:
    attributes = otlp_protobuf.to_attributes(record.attributes)
    return build_log(
        time_ns=record.time_unix_nano or record.observed_time_unix_nano,
        trace_id=record.trace_id.hex(),
        span_id=record.span_id.hex(),
        severity=severity_numbered(record.severity_number) or severity_named(record.severity_text),
        body=record.body.string_value or otlp_protobuf.to_value(record.body),
        attributes=shared | _named(record.event_name) | attributes,
        resource=resource,
    )


def _named(event_name: Any) -> Record:
    """Older senders write the name as this attribute."""
    return {EVENT_NAME: event_name} if event_name else {}
