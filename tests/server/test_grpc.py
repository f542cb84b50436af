"""OTLP over gRPC, and logs: the real command, with OpenTelemetry's own exporters."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
import pytest
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.exporter.otlp.proto.http import log_exporter as over_http
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from midfold.server.receiver_wire import MAX_BODY_BYTES
from midfold.traces.dialogue import messages_in, reply_in
from midfold.traces.store import open_spans
from midfold.traces.store.base import Selection
from tests.readers.test_logs import otlp
from tests.support.provider import Provider, call
from tests.support.server import field, llm_request, serving

AUTHORIZED = (("authorization", "Bearer sesame"),)
TRACES = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
LOGS = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
DIRECT = (("grpc.enable_http_proxy", 0),)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    running = serving("--token", "sesame", env={"MIDFOLD_HOME": home})
    with running as server, open_spans(home / "traces") as server.store:
        yield server
    assert "Traceback" not in "".join(server.log)


def send(server, method, body, metadata=AUTHORIZED, **options):
    """The reply, or the error."""
    with grpc.insecure_channel(server.grpc_address, DIRECT) as channel:
        try:
            return channel.unary_unary(method)(body, metadata=metadata, timeout=60, **options)
        except grpc.RpcError as error:
            return error


def providers(server, service, compression=None, log_exporter=None):
    options = {"insecure": True, "headers": AUTHORIZED, "timeout": 60, "compression": compression}
    options |= {"endpoint": server.grpc_address, "channel_options": DIRECT}
    resource = Resource({"service.name": service})
    traces, logs = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(**options)))
    log_exporter = log_exporter or OTLPLogExporter(**options)
    logs.add_log_record_processor(BatchLogRecordProcessor(log_exporter))
    return traces, logs


@pytest.mark.parametrize("compression", list(grpc.Compression))
def test_the_sdk_exports_spans_and_their_logs(server, compression):
    traces, logs = providers(server, compression.name, compression)
    with traces.get_tracer("test").start_as_current_span("pay", attributes={"a": "b" * 9999}):
        logs.get_logger("test").emit(body="card 7 declined", severity_text="warning")
    traces.shutdown(), logs.shutdown()
    [span] = server.store.find(Selection(service=compression.name))
    [line] = server.store.logs(trace_id=span.trace_id, span_id=span.span_id)
    assert (line.severity, line.pattern) == ("WARN", "card <*> declined")


@pytest.mark.parametrize("metadata", [(), (("authorization", "Bearer wrong"),)])
def test_it_needs_the_token(server, metadata):
    before = server.store.totals()
    refusal = send(server, TRACES, llm_request(1, 1).SerializeToString(), metadata)
    assert (refusal.code(), server.store.totals()) == (grpc.StatusCode.UNAUTHENTICATED, before)


def test_it_has_the_limits_of_http(server):
    expands = send(server, TRACES, bytes(20 * 2**20), compression=grpc.Compression.Gzip)
    assert expands.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert "unpacked bytes" in expands.details()
    large = send(server, TRACES, bytes(MAX_BODY_BYTES + 1))
    assert large.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    broken = send(server, LOGS, b"\n\xff")
    assert (broken.code(), "for logs" in broken.details()) == (
        grpc.StatusCode.INVALID_ARGUMENT,
        True,
    )


def test_many_senders_at_once_and_a_request_sent_twice(server):
    before = server.store.totals().spans
    bodies = [llm_request(100 + n % 20, 3).SerializeToString() for n in range(40)]
    with ThreadPoolExecutor(20) as senders:
        assert set(senders.map(partial(send, server, TRACES), bodies)) == {b""}
    assert server.store.totals().spans == before + 60


def test_invalid_records_are_counted(server):
    empty_record = field(1, field(2, field(2, b"")))
    reply = ExportLogsServiceResponse.FromString(send(server, LOGS, empty_record))
    assert reply.partial_success.rejected_log_records == 1


def test_logs_over_http_as_json(server):
    body = json.dumps(otlp(traceId="ab" * 16))
    headers = {"Content-Type": "application/json"}
    assert server.request("POST", "/v1/logs", body, headers).status == 401
    assert server.request("POST", "/v1/logs", body, headers | dict(AUTHORIZED)).status == 200
    assert [line.service for line in server.store.logs(trace_id="ab" * 16)] == ["shop"]


def test_openais_instrumentation_fills_input_and_output(server, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "EVENT_ONLY")
    exporter = over_http.OTLPLogExporter(f"{server.url}/v1/logs", headers=dict(AUTHORIZED))
    traces, logs = providers(server, "assistant-app", log_exporter=exporter)
    instrumentor = OpenAIInstrumentor()
    instrumentor.instrument(tracer_provider=traces, logger_provider=logs)
    tools = [{"type": "function", "function": {"name": "lookup", "parameters": {"type": "object"}}}]
    messages = [{"role": "user", "content": "Where is order 7?"}]
    try:
        with Provider([call("lookup", order=7), "It has shipped."]) as provider:
            client = OpenAI(base_url=provider.openai_url, api_key="test")
            create = partial(client.chat.completions.create, model="m", tools=tools)
            reply = create(messages=messages).choices[0].message
            result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "shipped"}
            create(messages=[*messages, reply, result])
    finally:
        instrumentor.uninstrument()
    traces.shutdown(), logs.shutdown()
    first, second = server.store.find(Selection(service="assistant-app"))
    assert messages_in(first.output)[0].calls[0].name == "lookup"
    asked, called, answered = messages_in(second.input)
    assert (asked.request, reply_in(second.output)) == ("Where is order 7?", "It has shipped.")
    assert (called.calls[0].id, answered.results[0].text) == (result["tool_call_id"], "shipped")


def test_a_taken_port_stops_grpc_alone():
    with (
        socket.create_server(("127.0.0.1", 0), reuse_port=hasattr(socket, "SO_REUSEPORT")) as taken,
        serving("--grpc-port", taken.getsockname()[1]) as server,
    ):
        assert server.export(llm_request(1, 1).SerializeToString()).status == 200
    assert "OTLP over gRPC is off" in "".join(server.log)
