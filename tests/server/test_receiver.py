import gzip
import json
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.testclient import TestClient

from midfold.server import receiver, receiver_wire
from midfold.server.app import create_app
from midfold.traces.store import open_spans
from tests.support.server import PROTOBUF, llm_request

JSON = {"Content-Type": "application/json; charset=utf-8"}
BODY = llm_request(0, 3).SerializeToString()
SPAN = {"traceId": "AB" * 16, "spanId": "cd" * 8, "name": "chat", "startTimeUnixNano": "17"}


def as_json(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}], "unknown": 1})


@pytest.fixture
def store(home):
    with open_spans() as store:
        yield store


@pytest.fixture
def post(store):
    with TestClient(create_app(store), base_url="http://localhost") as client:
        yield lambda body, headers: client.post("/v1/traces", content=body, headers=headers)


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("identity", BODY),
        ("gzip", gzip.compress(BODY[:99]) + gzip.compress(BODY[99:])),
        ("deflate", zlib.compress(BODY)),
    ],
    ids=["plain", "gzip", "deflate"],
)
def test_protobuf_is_stored_once_however_often_it_is_sent(post, store, encoding, body):
    for _ in range(2):
        response = post(body, PROTOBUF | {"Content-Encoding": encoding})
        assert (response.status_code, response.content) == (200, b"")
        assert response.headers["Content-Type"] == "application/x-protobuf"
        assert store.totals().spans == 3


def test_json_with_half_a_surrogate_pair_can_be_queried(post, store):
    attributes = [{"key": "cut", "value": {"stringValue": "a\ud83d"}}]
    assert post(as_json(SPAN | {"attributes": attributes}), JSON).json() == {}
    assert store.query("SELECT trace_id, attributes->>'cut' FROM spans").rows == [("ab" * 16, "a�")]


@pytest.mark.parametrize(("body", "headers"), [(b"", PROTOBUF), (b"{}", JSON), (b"", JSON)])
def test_an_empty_request_succeeds(post, body, headers):
    assert post(body, headers).status_code == 200


def test_invalid_spans_are_a_partial_success(post, store):
    request = llm_request(0, 3)
    request.resource_spans[0].scope_spans[0].spans[1].trace_id = b"short"
    response = post(request.SerializeToString(), PROTOBUF)
    partial = ExportTraceServiceResponse.FromString(response.content).partial_success
    assert (response.status_code, partial.rejected_spans) == (200, 1)
    assert "trace id" in partial.error_message
    assert post(as_json(SPAN, {}, 7), JSON).json()["partialSuccess"]["rejectedSpans"] == "2"
    assert store.totals().spans == 3


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"\xff\xff", PROTOBUF, 400, "protobuf"),
        (gzip.compress(BODY)[:-20], PROTOBUF | {"Content-Encoding": "gzip"}, 400, "gzip"),
        (zlib.compress(BODY)[:-20], PROTOBUF | {"Content-Encoding": "deflate"}, 400, "deflate"),
        (b"{", JSON, 400, "not valid JSON"),
        (b"[1]", JSON, 400, "OTLP JSON"),
        (b"[" * 100_000, JSON, 400, "nested"),
        (as_json({}, {}, {}), JSON, 400, "spans are invalid"),
        (BODY, {"Content-Type": "text/plain"}, 415, "Content-Type"),
        (BODY, PROTOBUF | {"Content-Encoding": "br"}, 415, "gzip"),
        (bytes(200_001), PROTOBUF, 413, "smaller batches"),
        (iter([bytes(200_001)]), PROTOBUF, 413, "smaller batches"),
        (
            gzip.compress(bytes(400_001)),
            PROTOBUF | {"Content-Encoding": "gzip"},
            413,
            "decompressed",
        ),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_refusals_are_a_status_message(post, store, monkeypatch, body, headers, status, cause):
    monkeypatch.setattr(receiver_wire, "MAX_BODY_BYTES", 200_000)
    monkeypatch.setattr(receiver_wire, "MAX_DECOMPRESSED_BYTES", 400_000)
    monkeypatch.setattr(receiver_wire, "MAX_REJECTED_SPANS", 2)
    response = post(body, headers)
    is_protobuf = "protobuf" in headers["Content-Type"]
    message = (
        Status.FromString(response.content).message if is_protobuf else response.json()["message"]
    )
    assert (response.status_code, store.totals().spans) == (status, 0)
    assert cause in message


def test_under_pressure_a_sender_is_told_to_come_back(post, store, monkeypatch):
    monkeypatch.setattr(receiver, "MAX_HELD_BYTES", len(BODY))
    writing, may_finish, add = threading.Event(), threading.Event(), store.add

    def slow_add(spans, source):
        writing.set()
        may_finish.wait(30)
        return add(spans, source=source)

    monkeypatch.setattr(store, "add", slow_add)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(post, BODY, PROTOBUF)
        writing.wait(30)
        second = post(BODY, PROTOBUF)
        assert not first.done()
        may_finish.set()
    assert (second.status_code, second.headers["Retry-After"]) == (429, "1")
    assert first.result().status_code == post(BODY, PROTOBUF).status_code == 200


def test_a_bad_request_does_not_spoil_those_beside_it(post, store):
    bodies = [
        b"\xff" if seed % 4 == 0 else llm_request(seed, 1).SerializeToString() for seed in range(16)
    ]
    with ThreadPoolExecutor(16) as pool:
        statuses = [response.status_code for response in pool.map(post, bodies, [PROTOBUF] * 16)]
    assert statuses == [400, 200, 200, 200] * 4
    assert store.totals().spans == 12
