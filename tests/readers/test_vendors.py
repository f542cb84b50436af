"""One failed request, as each vendor exports it."""

import csv
import io
import json

import pytest

from midfold.traces.readers.values import flattened
from tests.readers.reading import PARENT, SPAN, START, TRACE, attributes, lines, one, spans_of

MS, SECONDS = 10**6, START // 10**9
REASON = "no such table"


def at(ms):
    return f"2025-06-15T15:06:40.{ms:03}Z"


def table(rows):
    rows, text = [flattened(row) for row in rows], io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in rows for key in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


QUERY = {"id": SPAN, "name": "load", "start_time": SECONDS + 0.01, "end_time": SECONDS + 0.03}
QUERY |= {"fault": True, "cause": {"exceptions": [{"id": "e1", "message": REASON}]}}
XRAY = {"trace_id": f"1-{TRACE[:8]}-{TRACE[8:]}", "id": PARENT, "name": "menu"}
XRAY |= {"start_time": SECONDS, "end_time": SECONDS + 0.05, "subsegments": [QUERY]}
TRACER = [
    {"trace_id": 9, "span_id": 1, "parent_id": 0, "name": "flask.request", "resource": "menu"}
    | {"service": "menu", "start": START, "duration": 50 * MS, "error": 0}
    | {"meta": {"error.message": "handled"}},
    {"trace_id": 9, "span_id": 2, "parent_id": 1, "name": "postgres.query", "resource": "load"}
    | {"service": "menu", "start": START + 10 * MS, "duration": 20 * MS, "error": 1}
    | {"meta": {"error.message": REASON}},
]
DATADOG_API = [
    {"trace_id": "9", "span_id": "1", "parent_id": "0", "resource_name": "menu", "service": "menu"}
    | {"start_timestamp": at(0), "end_timestamp": at(50), "status": "ok", "tags": ["env:prod"]},
    {"trace_id": "9", "span_id": "2", "parent_id": "1", "resource_name": "load", "service": "menu"}
    | {"start_timestamp": at(10), "end_timestamp": at(30), "status": "error"}
    | {"custom": {"duration": 20 * MS, "error": {"message": REASON}}},
]
DATADOG_LLM = [
    {"trace_id": "9", "span_id": "1", "parent_id": "undefined", "name": "menu"}
    | {"start_ns": START, "duration": 50 * MS, "meta": {"kind": "agent"}},
    {"trace_id": "9", "span_id": "2", "parent_id": "1", "name": "load", "status": "error"}
    | {"start_ns": START + 10 * MS, "duration": 20 * MS, "meta": {"error": {"message": REASON}}},
]
WEAVE = [
    {"project_id": "menu", "trace_id": "t", "id": "a", "op_name": "weave:///me/app/op/menu:Zx"}
    | {"started_at": at(0), "ended_at": at(50), "exception": None},
    {"project_id": "menu", "trace_id": "t", "id": "b", "op_name": "load", "parent_id": "a"}
    | {"started_at": at(10), "ended_at": at(30), "exception": json.dumps({"message": REASON})},
]
OPIK = [
    {"trace_id": "t", "id": "a", "name": "menu", "type": "general", "project_name": "menu"}
    | {"start_time": at(0), "end_time": at(50), "duration": 50.0},
    {"trace_id": "t", "id": "b", "name": "load", "type": "tool", "project_name": "menu"}
    | {"start_time": at(10), "end_time": at(30), "parent_span_id": "a", "duration": 20.0}
    | {"error_info": {"exception_type": "OperationalError", "message": REASON, "traceback": "..."}},
]
OPIK_TRACE = {"id": "t", "name": "menu", "start_time": at(0), "end_time": at(50)}
HONEYCOMB = [
    {"trace.trace_id": TRACE, "trace.parent_id": SPAN, "Timestamp": at(29), "name": "exception"}
    | {"meta.annotation_type": "span_event", "exception.message": REASON},
    {"trace.trace_id": TRACE, "trace.span_id": PARENT, "Timestamp": at(0), "name": "menu"}
    | {"service.name": "menu", "duration_ms": 50, "status_code": 0},
    {"trace.trace_id": TRACE, "trace.span_id": SPAN, "Timestamp": at(10), "name": "load"}
    | {"service.name": "menu", "duration_ms": 20, "trace.parent_id": PARENT, "error": True},
]
IN_TRACE = {"trace": {"id": TRACE}, "service": {"name": "menu"}, "transaction": {"id": PARENT}}
ELASTIC = [
    IN_TRACE
    | {"@timestamp": at(0), "event": {"outcome": "success"}}
    | {"transaction": {"id": PARENT, "name": "menu", "duration": {"us": 50_000}}},
    IN_TRACE
    | {"timestamp": {"us": START // 1000 + 10_000}, "event": {"outcome": "failure"}}
    | {"span": {"id": SPAN, "name": "load", "duration": {"us": 20_000}}, "parent": {"id": PARENT}},
    IN_TRACE
    | {"@timestamp": at(29), "parent": {"id": SPAN}, "error": {"exception": [{"message": REASON}]}},
]
KIBANA = f"""@timestamp,trace.id,transaction.id,span.id,parent.id,service.name,transaction.name,\
span.name,transaction.duration.us,span.duration.us,event.outcome,error.exception.message
"Jun 15, 2025 @ 15:06:40.000",{TRACE},{PARENT},{PARENT},-,menu,menu,-,"50,000",-,success,-
"Jun 15, 2025 @ 15:06:40.010",{TRACE},{PARENT},{SPAN},{PARENT},menu,-,load,-,"20,000",failure,-
"Jun 15, 2025 @ 15:06:40.029",{TRACE},{PARENT},-,{SPAN},menu,-,-,-,-,-,{REASON}
"""
EXPORTS = {
    "X-Ray": XRAY,
    "X-Ray API": {"Traces": [{"Segments": [{"Id": PARENT, "Document": json.dumps(XRAY)}]}]},
    "Datadog": [TRACER],
    "Datadog CSV": table(TRACER),
    "Datadog API": {"data": [{"type": "spans", "attributes": span} for span in DATADOG_API]},
    "Datadog LLM": {
        "data": {"type": "span", "attributes": {"ml_app": "menu", "spans": DATADOG_LLM}}
    },
    "Weave": lines(*WEAVE),
    "Weave CSV": table(WEAVE),
    "Opik": {"page": 1, "content": OPIK},
    "Opik CSV": table(OPIK),
    "Opik download": {"trace": OPIK_TRACE, "spans": [OPIK[1] | {"parent_span_id": None}]}
    | {"project_name": "menu"},
    "Honeycomb": [{"time": event["Timestamp"], "data": event} for event in HONEYCOMB],
    "Honeycomb CSV": table(HONEYCOMB),
    "Elastic": {"hits": {"hits": [{"_index": "apm", "_source": each} for each in ELASTIC]}},
    "Elastic CSV": KIBANA,
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_keeps_its_tree_its_times_and_its_error(name):
    root, child = sorted(spans_of(EXPORTS[name]), key=lambda span: span.start_ns)
    assert [(s.name, s.service, s.start_ns, s.duration_ns, s.is_error) for s in (root, child)] == [
        ("menu", "menu", START, 50 * MS, False),
        ("load", "menu", START + 10 * MS, 20 * MS, True),
    ]
    assert (root.parent_id, child.parent_id, child.trace_id) == (None, root.span_id, root.trace_id)
    assert child.status_message.endswith(REASON)


def test_an_xray_cause_may_be_the_id_of_an_exception_below():
    assert spans_of(XRAY | {"error": True, "cause": "e1"})[0].status_message == REASON


def test_an_error_document_whose_span_is_elsewhere_is_kept_under_it():
    span = one(ELASTIC[2])
    assert (span.parent_id, span.is_error, span.status_message) == (SPAN, True, REASON)


USAGE = {"prompt_tokens": 90, "completion_tokens": 5}


@pytest.mark.parametrize(
    "record",
    [
        WEAVE[0] | {"output": {"model": "m", "usage": USAGE}},
        OPIK[0] | {"type": "llm", "model": "m", "usage": USAGE},
        DATADOG_LLM[0]
        | {"meta": {"kind": "llm", "model_name": "m"}}
        | {"metrics": {"input_tokens": 90, "output_tokens": 5}},
    ],
    ids=["Weave", "Opik", "Datadog"],
)
def test_a_model_call_fills_its_columns(record):
    span = one(record)
    assert (span.kind, span.model, span.input_tokens, span.output_tokens) == ("llm", "m", 90, 5)


def test_a_weave_parent_does_not_repeat_the_tokens_under_it():
    span = one(WEAVE[0] | {"summary": {"usage": {"m": USAGE}}})
    assert (span.input_tokens, attributes(span)["weave.summary.usage.m.prompt_tokens"]) == (
        None,
        90,
    )
