"""Runs the real `midfold serve` on a free loopback port, and makes OTLP requests for it."""

import http.client
import os
import re
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from random import Random

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.cli import MIDFOLD

PROTOBUF = {"Content-Type": "application/x-protobuf"}
_LETTERS = Random(0)
WORDS = ["".join(_LETTERS.choices("etaoinshrdlu", k=_LETTERS.randint(2, 9))) for _ in range(3000)]


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    log: list[str]
    timeout: float = 60

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def grpc_address(self):
        """It is announced before the first request is answered."""
        while not (found := re.search(r"OTLP/gRPC to (\S+)\.", "".join(self.log))):
            time.sleep(0.01)
        return found[1]

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=self.timeout)
        with closing(connection):
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.read()
            return response

    def export(self, body):
        return self.request("POST", "/v1/traces", body, PROTOBUF)


@contextmanager
def serving(*arguments, env=None, **options):
    """`env` is added to this process's environment."""
    command = [*MIDFOLD, "serve", "--port", "0", "--grpc-port", "0", *map(str, arguments)]
    env = os.environ | {name: str(value) for name, value in (env or {}).items()}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=env, **options
    ) as process:
        log = []
        reader = threading.Thread(target=log.extend, args=[process.stderr])
        try:
            first_line = process.stderr.readline()
            reader.start()
            address = re.search(r"http://\S+:(\d+)", first_line)
            assert address, first_line
            server = Server(process, int(address[1]), log)
            assert server.request("GET", "/healthz").status == 200
            yield server
        finally:
            process.terminate()
            reader.join()


def llm_request(seed, spans):
    """LLM spans of about 4 KB each, eight to a trace."""
    rng = Random(seed)
    request = ExportTraceServiceRequest()
    batch = request.resource_spans.add()
    batch.resource.attributes.add(key="service.name").value.string_value = "assistant"
    scope = batch.scope_spans.add()
    for number in range(spans):
        if number % 8 == 0:
            trace_id = rng.randbytes(16)
        span = scope.spans.add(trace_id=trace_id, span_id=rng.randbytes(8), name="chat")
        span.start_time_unix_nano = 1_750_000_000 * 10**9 + rng.randrange(10**14)
        span.end_time_unix_nano = span.start_time_unix_nano + rng.randrange(10**10)
        texts = {
            "openinference.span.kind": "LLM",
            "llm.provider": "openai",
            "llm.model_name": rng.choice(["gpt-4o", "gpt-4o-mini"]),
            "llm.invocation_parameters": '{"temperature": 0.2}',
            "session.id": rng.randbytes(8).hex(),
            "input.value": " ".join(rng.choices(WORDS, k=430)),
            "output.value": " ".join(rng.choices(WORDS, k=130)),
        }
        for key, text in texts.items():
            span.attributes.add(key=key).value.string_value = text
        for key in ("llm.token_count.prompt", "llm.token_count.completion"):
            span.attributes.add(key=key).value.int_value = rng.randrange(100, 1000)
    return request


def span_ids(request):
    return {span.span_id.hex() for span in request.resource_spans[0].scope_spans[0].spans}


def field(number, content):
    """A protobuf field with a length, for messages too large to build as objects."""
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content
