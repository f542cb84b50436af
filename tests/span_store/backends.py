"""Sample spans, and a way to put them into a table shaped like the Collector's."""

import json
import sqlite3
from contextlib import closing

import duckdb

from midfold.traces.span import Span

# The columns and key of the exporter's default table, as of its traces_table.sql template.
COLLECTOR_TABLE = """
    CREATE TABLE {name} (
        Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String,
        TraceState String, SpanName LowCardinality(String), SpanKind LowCardinality(String),
        ServiceName LowCardinality(String), ResourceAttributes Map(LowCardinality(String), String),
        ScopeName String, ScopeVersion String, SpanAttributes Map(LowCardinality(String), String),
        Duration UInt64, StatusCode LowCardinality(String), StatusMessage String,
        Events Nested (
            Timestamp DateTime64(9), Name LowCardinality(String),
            Attributes Map(LowCardinality(String), String)),
        Links Nested (
            TraceId String, SpanId String, TraceState String,
            Attributes Map(LowCardinality(String), String)),
        INDEX idx_trace_id TraceId TYPE bloom_filter(0.001) GRANULARITY 1
    ) ENGINE = MergeTree PARTITION BY toDate(Timestamp)
    ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))
"""
T0 = 1_750_000_000_123_456_789


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def span(trace_id="t", span_id="s", parent_id=None, name="work", service="api", **fields):
    defaults = {"kind": "internal", "start_ns": T0, "duration_ns": 10}
    return Span(trace_id, span_id, parent_id, name, service, **defaults | fields)


QUESTION = "Où est ma commande? " * 20
SAMPLE = [
    span("aa11", "a1", None, "GET /cart", kind="server", start_ns=T0 + 5, duration_ns=100),
    span(
        *("aa11", "a2", "a1", "chat", "Agent"),
        kind="llm",
        duration_ns=60,
        model="gpt-4o",
        input_tokens=30,
        output_tokens=4,
        input=QUESTION,
        output="token=x12345",
        attributes=compact(
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": "gpt-4o",
                "gen_ai.usage.input_tokens": "30",
                "gen_ai.usage.output_tokens": "4",
                "input.value": QUESTION,
                "output.value": "token=x12345",
            }
        ),
    ),
    span(
        *("bb22", "b1", "gone", "query", None),
        kind="client",
        start_ns=T0 + 1000,
        duration_ns=500,
        is_error=True,
        status_message="100% it's \\ down",
        attributes=compact({"db.statement": "INSERT INTO carts", "url": "/v1/pay"}),
        events=compact([{"name": "retry", "time_ns": T0 + 1001, "attributes": {"try": "2"}}]),
        resource=compact({"host.name": "web-1"}),
    ),
    span("cc33", "c1", start_ns=T0 + 2000, duration_ns=None),
]


ADDED_COLUMNS = Span._fields[Span._fields.index("cached_tokens") :]


def as_first_release(folder):
    """Turn an embedded store into one of version 1, which had other fingerprints too."""
    for file in (folder / "segments").glob("*.parquet"):
        old = f"* EXCLUDE ({', '.join(ADDED_COLUMNS)}) REPLACE (fingerprint // 2 AS fingerprint)"
        with duckdb.connect() as duck:
            duck.read_parquet(str(file)).select(old).write_parquet(str(file))
    with closing(sqlite3.connect(folder / "manifest.db")) as manifest:
        manifest.executescript(
            "DROP TABLE repeats; ALTER TABLE fingerprints DROP COLUMN source_hash;"
            "ALTER TABLE fingerprints DROP COLUMN is_log;"
            "UPDATE fingerprints SET fingerprint = fingerprint / 2;"
            "ALTER TABLE segments DROP COLUMN version; UPDATE midfold_format SET version = 1"
        )


def fill_collector_table(clickhouse, database, spans, **overrides):
    def text(values):
        return {
            key: value if isinstance(value, str) else compact(value)
            for key, value in values.items()
        }

    def moment(ns):
        return f"{ns // 10**9}.{ns % 10**9:09}"

    def row(span):
        events = json.loads(span.events)
        return {
            "Timestamp": moment(span.start_ns),
            "TraceId": span.trace_id,
            "SpanId": span.span_id,
            "ParentSpanId": span.parent_id or "",
            "SpanName": span.name,
            "SpanKind": span.kind.title() if span.kind in ("server", "client") else "Internal",
            "ServiceName": span.service or "",
            "ResourceAttributes": text(json.loads(span.resource)),
            "SpanAttributes": text(json.loads(span.attributes)),
            "Duration": (-span.start_ns if span.duration_ns is None else span.duration_ns) % 2**64,
            "StatusCode": "Error" if span.is_error else "Unset",
            "StatusMessage": span.status_message or "",
            "Events.Timestamp": [moment(event["time_ns"]) for event in events],
            "Events.Name": [event["name"] for event in events],
            "Events.Attributes": [text(event["attributes"]) for event in events],
        } | overrides

    table = f"{database}.otel_traces"
    clickhouse.run(f"CREATE DATABASE {database}")
    clickhouse.run(COLLECTOR_TABLE.format(name=table))
    rows = "\n".join(json.dumps(row(span)) for span in spans)
    clickhouse.run(f"INSERT INTO {table} FORMAT JSONEachRow {rows}")
    return f"{clickhouse.url(database)}?table=otel_traces"
