"""The memory of `midfold serve`: over many requests, and under small bodies that unpack to much.

Linux only. Each body is at most 100 KB, and goes to a new server four times at once.

    python -m benchmarks.server_memory [--requests 20000] [--only WORD]
"""

import argparse
import gzip
import json
import os
import re
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import duckdb

from benchmarks.receiver import cpu_seconds
from midfold.files.streams import zstd
from tests.support.server import field, llm_request, serving

JSON, PROTOBUF = "application/json", "application/x-protobuf"
MAX_BODY = 100 * 2**10
TEXT, VALUES = 13_000_000, 1_000_000  # just within what such a body may expand to
IDS = field(1, b"t" * 16) + field(2, b"s" * 8)
JSON_IDS = f'"traceId":"{"a" * 32}","spanId":"{"b" * 16}","startTimeUnixNano":"1"'
FLAT = '{"trace_id":"a","span_id":"b","start_time":1,"attributes":%s}'


def attribute(number, key, text):
    return field(number, field(1, key.encode()) + field(2, field(1, text.encode())))


def protobuf(spans, resource=b""):
    return field(1, field(1, resource) + field(2, spans))


def otlp_json(rest, spans=1):
    listed = ",".join([f"{{{JSON_IDS}{rest}}}"] * spans)
    return f'{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{listed}]}}]}}]}}'.encode()


def llm_span(text):
    kind = attribute(9, "openinference.span.kind", "LLM")
    return protobuf(field(2, IDS + kind + attribute(9, "input.value", text)))


def parquet(select):
    with tempfile.TemporaryDirectory() as folder:
        columns = f"'a' trace_id, 'b' span_id, 1 start_time, {select}"
        options = "COMPRESSION zstd, STRING_DICTIONARY_PAGE_SIZE_LIMIT 100000000"
        duckdb.execute(f"COPY (SELECT {columns}) TO '{folder}/f.parquet' ({options})")
        return Path(folder, "f.parquet").read_bytes()


def long_keys(prefix):
    group = dict.fromkeys(map(str, range(500)), 1)
    return (FLAT % json.dumps({"k" * prefix: dict.fromkeys(range(980), group)})).encode()


# Each goes to the receiver and to the page's upload. One with no content type is for upload alone.
BODIES = {
    "zeros": (PROTOBUF, lambda: bytes(90 * 2**20)),
    "empty spans": (PROTOBUF, lambda: protobuf(field(2, b"") * (VALUES // 2))),
    "tiny spans": (PROTOBUF, lambda: protobuf(field(2, IDS) * (VALUES // 5))),
    "empty events": (PROTOBUF, lambda: protobuf(field(2, IDS + field(11, b"") * 100_000) * 5)),
    "empty links": (PROTOBUF, lambda: protobuf(field(2, IDS + field(13, b"") * 100_000) * 5)),
    "shared resource": (
        PROTOBUF,
        lambda: protobuf(field(2, IDS) * 5000, attribute(1, "a", "😀" + "x" * 10**6)),
    ),
    "wide text": (PROTOBUF, lambda: llm_span("😀" + "x" * TEXT)),
    "control characters": (PROTOBUF, lambda: llm_span("😀" + "\1" * (TEXT // 6))),
    "quotes": (PROTOBUF, lambda: llm_span("😀" + '"' * (TEXT // 2))),
    "JSON in a text": (PROTOBUF, lambda: llm_span("[" + '{"":{}},' * (VALUES // 3 - 9) + "1]")),
    "deep JSON": (JSON, lambda: b"[" * TEXT),
    "empty JSON lists": (JSON, lambda: otlp_json(',"x":[' + "[]," * (TEXT // 3 - 99) + "1]")),
    "empty JSON events": (JSON, lambda: otlp_json(',"events":[' + "{}," * 99_999 + "{}]", 5)),
    "tiny JSON spans": (JSON, lambda: otlp_json("", VALUES // 9)),
    "wide JSON text": (JSON, lambda: otlp_json(',"name":"😀' + "x" * TEXT + '"')),
    "long keys": (None, lambda: long_keys(110)),
    "longer keys": (None, lambda: long_keys(100_000)),
    "UTF-16 text": (None, lambda: (FLAT % f'{{"a":"😀{"x" * (TEXT // 7)}"}}').encode("utf-16")),
    "CSV of empty cells": (None, lambda: b"trace_id;span_id;start_time\n" + b";" * TEXT),
    "Python literal": (None, lambda: (FLAT % f'''"[{"(1,)," * 50_000}]"''').encode()),
    "Parquet of one text": (None, lambda: parquet("repeat('x', 500000) AS name FROM range(2048)")),
    "Parquet of one list": (None, lambda: parquet("list_resize([0], 30000000, 0) AS name")),
}


def megabytes(server, measure):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{measure}:\s+(\d+)", status)[1]) * 1024 / 1e6


@contextmanager
def new_server():
    with tempfile.TemporaryDirectory() as home, serving(env={"MIDFOLD_HOME": home}) as server:
        server.timeout = 900
        yield server


def growth(requests):
    with new_server() as server:
        for number in range(1, requests + 1):
            body = llm_request(number, 1 + number % 8).SerializeToString()
            assert server.export(body).status == 200
            if number == 500 or number % 2500 == 0:
                print(f"request {number:6,}: {megabytes(server, 'VmRSS'):.0f} MB", flush=True)


def requests_for(content_type, data):
    yield "/api/import?name=a", zstd.compress(zstd.compress(data)), {}
    yield "/api/import?name=b", gzip.compress(gzip.compress(data)), {}
    if content_type:
        for encoding, pack in (("gzip", gzip.compress), ("deflate", zlib.compress)):
            headers = {"Content-Type": content_type, "Content-Encoding": encoding}
            yield "/v1/traces", pack(data), headers


def peak(name, content_type, data):
    requests = (list(requests_for(content_type, data)) * 2)[:4]
    assert all(len(body) <= MAX_BODY for _, body, _ in requests), name
    with new_server() as server, ThreadPoolExecutor(len(requests)) as senders:
        before = cpu_seconds(server.process)
        statuses = list(senders.map(lambda sent: server.request("POST", *sent).status, requests))
        seconds = (cpu_seconds(server.process) - before) / len(requests)
        memory = megabytes(server, "VmHWM")
    print(f"{name:22} {memory:5.0f} MB {seconds:5.1f} CPU-s each  {statuses}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--only", default="", help="a pattern for the bodies' names")
    options = parser.parse_args()
    for name in ("MIDFOLD_TRACES", "MIDFOLD_STORE", "MIDFOLD_TOKEN"):
        os.environ.pop(name, None)
    for name, (content_type, make) in BODIES.items():
        if re.search(options.only, name):
            peak(name, content_type, make())
    if options.requests:
        growth(options.requests)


if __name__ == "__main__":
    main()
