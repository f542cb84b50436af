"""The sample call in every shape that a file may have."""

import csv
import io
import json

from tests.readers import samples as s
from tests.readers.reading import PARENT, SPAN, START, TRACE, lines


def table(*rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def snake_case(value):
    if isinstance(value, list):
        return [snake_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        "".join(f"_{c.lower()}" if c.isupper() else c for c in key): snake_case(item)
        for key, item in value.items()
    }


def json_cells(record):
    return {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in record.items()}


NODE_CONSOLE = f"""Listening on 8080
{{
  resource: {{ attributes: {{ 'service.name': 'shop', args: [Array] }} }},
  instrumentationScope: {{ name: 'app', version: undefined }},
  traceId: '{TRACE}',
  parentSpanContext: {{ traceId: '{TRACE}', spanId: '{PARENT}', traceState: undefined }},
  name: 'chat',
  id: '{SPAN}',
  kind: 2,
  timestamp: {START // 1000},
  duration: 1500000.0,
  attributes: {{
    'gen_ai.request.model': 'gpt-4o',
    'gen_ai.usage.input_tokens': 12,
    'gen_ai.usage.output_tokens': 5,
    'gen_ai.prompt': "it's: undefined\\n" +
      'Où?',
    'gen_ai.completion': `Here "it's"`,
    plan: 'gold'
  }},
  status: {{ code: 2, message: 'boom' }},
  events: [ {{ name: 'sent', attributes: {{}}, time: [ 1750000000, 5 ] }} ],
  links: []
}}
"""
GO_CONSOLE = {
    "Name": "chat",
    "SpanContext": {"TraceID": TRACE, "SpanID": SPAN},
    "Parent": {"TraceID": TRACE, "SpanID": PARENT},
    "SpanKind": 3,
    "StartTime": "2025-06-15T17:06:40+02:00",
    "EndTime": "2025-06-15T17:06:41.500000000+02:00",
    "Attributes": [{"Key": k, "Value": {"Type": "ANY", "Value": v}} for k, v in s.GENAI.items()],
    "Events": None,
    "Status": {"Code": "Error", "Description": "boom"},
    "Resource": [{"Key": "service.name", "Value": {"Type": "STRING", "Value": "shop"}}],
}
CLICKHOUSE_ROW = {
    "Timestamp": "2025-06-15 15:06:40.000000000",
    "TraceId": TRACE,
    "SpanId": SPAN,
    "ParentSpanId": PARENT,
    "SpanName": "chat",
    "SpanKind": "Client",
    "SpanAttributes": s.GENAI,
    "Duration": "1500000000",
    "StatusCode": "Error",
    "StatusMessage": "boom",
}
MLFLOW_2_SPAN = {
    "name": "chat",
    "context": {"span_id": f"0x{SPAN}", "trace_id": f"0x{TRACE}"},
    "parent_id": f"0x{PARENT}",
    "start_time": START,
    "end_time": s.END,
    "status_code": "ERROR",
    "status_message": "boom",
    "attributes": s.MLFLOW_ENCODED,
}
MLFLOW_3 = {"info": {"state": "ERROR"}, "data": {"spans": [s.mlflow_span()]}}
LANGFUSE_TRACE = {"id": TRACE, "timestamp": s.STARTED, "name": "ask", "htmlPath": "/t"}
GRPC_JAEGER = s.jaeger(startTime=s.STARTED, duration="1.500s", process={"serviceName": "shop"})

EXPORTS = {
    "OTLP JSON": s.otlp(),
    "OTLP with upper-case ids": s.otlp(s.otlp_span(spell=str.upper)),
    "OTLP in snake case": snake_case(s.otlp(s.otlp_span(spell=s.b64))),
    "OTLP before scopes": s.otlp(scopes="instrumentationLibrarySpans"),
    "OTLP protobuf": s.protobuf(),
    "OTLP from the Collector, framed": len(s.protobuf()).to_bytes(4) + s.protobuf(),
    "Tempo": s.otlp(s.otlp_span(spell=s.b64), resources="batches"),
    "Tempo v2": {"trace": s.otlp(s.otlp_span(spell=s.b64)), "metrics": {}},
    "Jaeger API": {"data": [s.jaeger()], "errors": None},
    "Jaeger trace": s.jaeger(),
    "Jaeger gRPC span": GRPC_JAEGER["spans"][0],
    "Jaeger v3": {"result": s.otlp()},
    "Zipkin": [s.zipkin()],
    "Zipkin search": [[s.zipkin()]],
    "flat list": [s.flat()],
    "flat with integer ids": {
        "spans": [s.flat(trace_id=int(TRACE, 16), span_id=int(SPAN, 16) - 2**64)]
    },
    "flat in seconds": s.flat(start_time=1_750_000_000, end_time=1_750_000_001.5),
    "flat with a duration": s.flat(end_time=None, duration="PT1.5S"),
    "flat CSV": table(json_cells(s.flat(end_time=None, duration_ms=1500))),
    "ClickHouse row": CLICKHOUSE_ROW,
    "Python console": json.dumps(s.console(), indent=4),
    "Go console": json.dumps(GO_CONSOLE, indent="\t"),
    "Node.js console": NODE_CONSOLE.partition("\n")[2],
    "Phoenix REST": {"data": [s.phoenix()], "next_cursor": None},
    "Phoenix OTLP page": {"data": [snake_case(s.otlp_span(s.OPENINFERENCE))]},
    "Phoenix JSON Lines": lines(s.phoenix_row(start_time=START // 10**6)),
    "Phoenix by column": {column: {SPAN: value} for column, value in s.phoenix_row().items()},
    "Phoenix CSV": table(s.phoenix_row()),
    "Langfuse download": {"trace": LANGFUSE_TRACE, "observations": [s.observation()]},
    "Langfuse trace": LANGFUSE_TRACE | {"observations": [s.observation()]},
    "Langfuse page": {"data": [s.observation()], "meta": {}},
    "Langfuse v2 usage": s.observation(usageDetails=None, usage={"input": 12, "output": 5}),
    "Langfuse blob storage": snake_case(s.observation(model=None, providedModelName="gpt-4o")),
    "Langfuse CSV": table(json_cells(s.observation(startTime=json.dumps(s.STARTED)))),
    "LangSmith API": {"runs": [s.langsmith()], "cursors": {}},
    "LangSmith CSV": table(json_cells(s.langsmith())),
    "LangSmith by dotted order": s.langsmith(
        trace_id=None, parent_run_id=None, dotted_order=f"1Z{TRACE}.2Z{PARENT}.3Z{SPAN}"
    ),
    "MLflow 2": {"info": {"request_id": "a"}, "data": {"spans": [MLFLOW_2_SPAN]}},
    "MLflow 3": MLFLOW_3,
    "MLflow 3.5.0": {"spans": [s.mlflow_span(trace_id=f"tr-{TRACE}", span_id=SPAN)]},
    "MLflow REST": {
        "trace": {"trace_info": {}, "spans": [s.mlflow_span(attributes=s.pairs(s.MLFLOW))]}
    },
    "MLflow search as CSV": table(
        {"trace": json.dumps(MLFLOW_3), "request_time": 1, "spans": [s.mlflow_span()]}
    ),
}
