"""What a small body may expand to. benchmarks/server_memory.py measures the memory."""

import gzip
import json

import pytest
from starlette.testclient import TestClient

from midfold.files import limits
from midfold.server.app import create_app
from midfold.traces.store import open_spans
from tests.support.server import field, llm_request

PROTOBUF, JSON = "application/x-protobuf", "application/json"
IDS = field(1, b"t" * 16) + field(2, b"s" * 8)
RESOURCE = field(1, field(1, field(1, b"key") + field(2, field(1, b"x" * 50_000))))


@pytest.fixture
def store(home, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BODY", 2000)  # 256,000 bytes, and 20,000 values
    with open_spans() as store:
        yield store


@pytest.fixture
def send(store):
    def send(path, content_type, data):
        headers = {"Content-Type": content_type, "Content-Encoding": "gzip"}
        return client.post(path, content=gzip.compress(data), headers=headers)

    with TestClient(create_app(store), base_url="http://localhost") as client:
        yield send


@pytest.mark.parametrize("path", ["/v1/traces", "/api/import?name=a"])
@pytest.mark.parametrize(
    ("content_type", "data", "limit"),
    [
        (JSON, b"{" + b" " * 256_000 + b"}", b"256,000 unpacked bytes"),
        (JSON, b'{"x":[' + b"[]," * 20_000 + b"1]}", b"20,000 values"),
        (PROTOBUF, field(1, field(2, field(2, b"") * 10_000)), b"20,000 values"),
        (PROTOBUF, field(1, field(2, b"\x92\x00\x00" * 10_000)), b"20,000 values"),
        (PROTOBUF, field(1, RESOURCE + field(2, field(2, IDS) * 20)), b"800,000 bytes of spans"),
        (PROTOBUF, field(1, field(2, field(2, field(5, bytes(50_000))))), b"unpacked bytes"),
    ],
    ids=[
        "bytes",
        "JSON values",
        "messages",
        "messages with long tags",
        "shared resource",
        "controls",
    ],
)
def test_a_body_that_expands_too_far_is_refused(send, path, content_type, data, limit):
    response = send(path, content_type, data)
    assert response.status_code in (400, 413)
    assert limit in response.content


def test_json_within_a_prompt_does_not_count_as_values(send, store):
    prompt = json.dumps([{"j": "z"}] * 9_000)
    request = llm_request(0, 1)
    request.resource_spans[0].scope_spans[0].spans[0].name = prompt
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": prompt}
    as_json = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    assert send("/v1/traces", PROTOBUF, request.SerializeToString()).status_code == 200
    assert send("/v1/traces", JSON, as_json.encode()).status_code == 200
    assert [span.name for span in store.find()] == [prompt] * 2
