"""Spans made queryable per CPU-second by `midfold serve`, beside the floor. Linux only.

The floor is the least that any Python receiver must do: parse the protobuf, make rows, and write
them to Parquet in large batches, with no HTTP, no columns for LLM calls, no check for repeats and
no flush to disk. The server's figure includes all of those, and its compaction.

    python -m benchmarks.receiver [--spans 100000] [--batch 512]
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import duckdb
import numpy as np
import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from midfold.traces.store import open_spans
from tests.support.server import llm_request, serving

FLOOR_BATCH = 10_000
SENDERS = 4


def floor_rows(body):
    for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
        for scope in batch.scope_spans:
            for span in scope.spans:
                values = {
                    pair.key: getattr(pair.value, pair.value.WhichOneof("value"))
                    for pair in span.attributes
                }
                ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                times = span.start_time_unix_nano, span.end_time_unix_nano
                yield *ids, span.name, *times, orjson.dumps(values).decode()


def floor_seconds(bodies, batch, folder):
    duck = duckdb.connect(config={"threads": 1})  # the cheapest in CPU time
    step = max(FLOOR_BATCH // batch, 1)
    started = time.process_time()
    for first in range(0, len(bodies), step):
        rows = [row for body in bodies[first : first + step] for row in floor_rows(body)]
        columns = enumerate(zip(*rows, strict=True))
        duck.register("batch", {f"c{n}": np.array(values, dtype=object) for n, values in columns})
        duck.execute(
            f"COPY batch TO '{folder}/{first}.parquet' (COMPRESSION zstd, COMPRESSION_LEVEL 1)"
        )
    return time.process_time() - started


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def server_seconds(bodies, batch, folder):
    """Its CPU time, the time on the clock, and the time that it took to start."""
    launched = time.perf_counter()
    with serving(env={"MIDFOLD_HOME": folder}) as server, ThreadPoolExecutor(SENDERS) as senders:
        cpu, started = cpu_seconds(server.process), time.perf_counter()
        assert {response.status for response in senders.map(server.export, bodies)} == {200}
        spent = cpu_seconds(server.process) - cpu, time.perf_counter() - started
        with open_spans(Path(folder, "traces")) as store:
            assert store.totals().spans == len(bodies) * batch
    return *spent, started - launched


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=100_000)
    parser.add_argument("--batch", type=int, default=512, help="spans a request")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for name in ("MIDFOLD_TRACES", "MIDFOLD_STORE", "MIDFOLD_TOKEN"):
        os.environ.pop(name, None)

    seeds = range(options.spans // options.batch)
    bodies = [llm_request(seed, options.batch).SerializeToString() for seed in seeds]
    spans = len(bodies) * options.batch
    rounds = []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            floor = floor_seconds(bodies, options.batch, folder)
            rounds.append((floor, *server_seconds(bodies, options.batch, folder)))
    floor, cpu, clock, ready = map(median, zip(*rounds, strict=True))
    print(
        f"{spans:,} spans of {sum(map(len, bodies)) / spans:,.0f} bytes, {options.batch} a request"
    )
    print(f"floor     {spans / floor:8,.0f} spans per CPU-second")
    print(f"receiver  {spans / cpu:8,.0f} spans per CPU-second, {floor / cpu:.0%} of the floor")
    print(f"          {spans / clock:8,.0f} spans a second; ready {ready:.2f} s after its start")


if __name__ == "__main__":
    main()
