"""The real command, with the real OpenTelemetry SDK."""

import resource
import socket

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from typer.testing import CliRunner

from midfold.cli.main import app
from midfold.traces.store import open_spans
from tests.support.cli import midfold_json
from tests.support.server import llm_request, serving


def test_the_sdk_exports_and_its_spans_outlive_a_kill():
    with serving(env={"MIDFOLD_TOKEN": "sesame"}) as server:
        assert server.export(b"").status == 401
        exporter = OTLPSpanExporter(
            f"{server.url}/v1/traces",
            headers={"Authorization": "Bearer sesame"},
            compression=Compression.Gzip,
            timeout=60,
        )
        provider = TracerProvider(resource=Resource({"service.name": "shop"}))
        provider.add_span_processor(BatchSpanProcessor(exporter))
        attributes = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 12}
        span = provider.get_tracer("test").start_as_current_span("chat", attributes=attributes)
        with pytest.raises(TimeoutError), span:
            raise TimeoutError("too slow")
        provider.shutdown()

        assert midfold_json("sql", "SELECT service, kind, input_tokens, is_error FROM spans") == [
            {"service": "shop", "kind": "llm", "input_tokens": 12, "is_error": True}
        ]
        server.process.kill()
    with open_spans() as store:
        assert "too slow" in store.find()[0].status_message


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_write_that_finds_no_room_is_refused_and_can_be_sent_again():
    small, large = (llm_request(spans, spans).SerializeToString() for spans in (1, 200))
    with serving() as server, open_spans() as store:
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (300_000, unlimited))
        assert server.export(small).status == 200
        refusal = server.export(large)
        assert (refusal.status, refusal.headers["Retry-After"]) == (503, "5")
        assert store.totals().spans == 1

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        assert server.export(large).status == 200
        assert store.totals().spans == 201
    assert "File too large" in "".join(server.log)


def test_an_address_beyond_loopback_needs_a_token():
    result = CliRunner().invoke(app, ["serve", "--host", "0.0.0.0", "--port", "0"])
    assert result.exit_code == 2
    assert "MIDFOLD_TOKEN" in result.stderr


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"port {port}" in str(CliRunner().invoke(app, ["serve", "--port", port]).exception)
