"""One failed model call, as each format writes it."""

import base64
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.readers.reading import PARENT, SPAN, START, TRACE

END = START + 1_500_000_000
STARTED, ENDED = "2025-06-15T15:06:40Z", "2025-06-15T15:06:41.5Z"
GENAI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.usage.input_tokens": 12,
    "gen_ai.usage.output_tokens": 5,
    "gen_ai.input.messages": "Où?",
    "gen_ai.output.messages": "Here",
    "plan": "gold",
}
OPENINFERENCE = {
    "llm.model_name": "gpt-4o",
    "llm.token_count.prompt": 12,
    "llm.token_count.completion": 5,
    "input.value": "Où?",
    "output.value": "Here",
    "plan": "gold",
}


def b64(hex_id):
    return base64.b64encode(bytes.fromhex(hex_id)).decode()


def pairs(attributes):
    return [{"key": key, "value": wrapped(value)} for key, value in attributes.items()]


def wrapped(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [wrapped(item) for item in value]}}
    field = {str: "stringValue", int: "intValue", bool: "boolValue", float: "doubleValue"}
    return {field[type(value)]: str(value) if type(value) is int else value}


def otlp_span(attributes=GENAI, spell=str, **changes):
    return {
        "traceId": spell(TRACE),
        "spanId": spell(SPAN),
        "parentSpanId": spell(PARENT),
        "name": "chat",
        "startTimeUnixNano": str(START),
        "endTimeUnixNano": str(END),
        "attributes": pairs(attributes),
        "status": {"code": 2, "message": "boom"},
    } | changes


def otlp(*spans, resources="resourceSpans", scopes="scopeSpans"):
    resource = {"attributes": pairs({"service.name": "shop"})}
    return {resources: [{"resource": resource, scopes: [{"spans": list(spans or [otlp_span()])}]}]}


def protobuf(*spans):
    return ParseDict(otlp(*spans or [otlp_span(spell=b64)]), TracesData()).SerializeToString()


def numbered(count):
    return [otlp(otlp_span(spanId=f"{number + 1:016x}")) for number in range(count)]


def jaeger(**changes):
    tags = GENAI | {"error": True, "otel.status_description": "boom"}
    span = {
        "traceID": TRACE,
        "spanID": SPAN,
        "operationName": "chat",
        "references": [{"refType": "CHILD_OF", "traceID": TRACE, "spanID": PARENT}],
        "startTime": START // 1000,
        "duration": 1_500_000,
        "tags": [{"key": key, "value": value} for key, value in tags.items()],
        "processID": "p1",
    } | changes
    processes = {"p1": {"serviceName": "shop"}}
    return {"traceID": span["traceID"], "spans": [span], "processes": processes}


def zipkin(**changes):
    return {
        "traceId": TRACE,
        "id": SPAN,
        "parentId": PARENT,
        "name": "chat",
        "timestamp": START // 1000,
        "duration": 1_500_000,
        "localEndpoint": {"serviceName": "shop"},
        "tags": {key: str(value) for key, value in GENAI.items()} | {"error": "boom"},
    } | changes


def flat(**changes):
    return {
        "trace_id": TRACE,
        "span_id": SPAN,
        "parent_span_id": PARENT,
        "name": "chat",
        "start_time": START,
        "end_time": END,
        "attributes": GENAI,
        "status": {"code": "ERROR", "message": "boom"},
    } | changes


def console(**changes):
    return {
        "name": "chat",
        "context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{SPAN}"},
        "kind": "SpanKind.CLIENT",
        "parent_id": f"0x{PARENT}",
        "start_time": STARTED,
        "end_time": ENDED,
        "status": {"status_code": "ERROR", "description": "boom"},
        "attributes": GENAI,
    } | changes


def phoenix(**changes):
    return {
        "id": "U3Bhbjox",
        "name": "chat",
        "context": {"trace_id": TRACE, "span_id": SPAN},
        "span_kind": "LLM",
        "parent_id": PARENT,
        "start_time": STARTED,
        "end_time": ENDED,
        "status_code": "ERROR",
        "status_message": "boom",
        "attributes": OPENINFERENCE,
        "events": [],
    } | changes


def phoenix_row(**changes):
    row = {k: v for k, v in phoenix().items() if k not in ("id", "context", "attributes")}
    row |= {"context.span_id": SPAN, "context.trace_id": TRACE}
    return row | {f"attributes.{key}": value for key, value in OPENINFERENCE.items()} | changes


def observation(**changes):
    return {
        "id": SPAN,
        "traceId": TRACE,
        "parentObservationId": PARENT,
        "type": "GENERATION",
        "name": "chat",
        "startTime": STARTED,
        "endTime": ENDED,
        "level": "ERROR",
        "statusMessage": "boom",
        "model": "gpt-4o",
        "usageDetails": {"input": 10, "input_cached_tokens": 2, "output": 5},
        "input": "Où?",
        "output": '"Here"',
        "metadata": {"plan": "gold"},
    } | changes


def langsmith(**changes):
    return {
        "id": SPAN,
        "trace_id": TRACE,
        "parent_run_id": PARENT,
        "name": "chat",
        "run_type": "llm",
        "start_time": "2025-06-15T15:06:40",
        "end_time": "2025-06-15 15:06:41.500000",
        "error": "boom",
        "inputs": {"prompt": "Où?"},
        "outputs": {"text": "Here", "usage": {"prompt_tokens": 12, "completion_tokens": 5}},
        "extra": {"metadata": {"ls_model_name": "gpt-4o", "plan": "gold"}},
    } | changes


MLFLOW = {
    "mlflow.traceRequestId": f"tr-{TRACE}",
    "mlflow.spanType": "CHAT_MODEL",
    "mlflow.spanInputs": {"model": "gpt-4o", "prompt": "Où?"},
    "mlflow.spanOutputs": "Here",
    "mlflow.chat.tokenUsage": {"input_tokens": 12, "output_tokens": 5},
    "plan": "gold",
}
MLFLOW_ENCODED = {key: json.dumps(value) for key, value in MLFLOW.items()}


def mlflow_span(**changes):
    return {
        "trace_id": b64(TRACE),
        "span_id": b64(SPAN),
        "parent_span_id": b64(PARENT),
        "name": "chat",
        "start_time_unix_nano": START,
        "end_time_unix_nano": END,
        "status": {"code": "STATUS_CODE_ERROR", "message": "boom"},
        "attributes": MLFLOW_ENCODED,
    } | changes
