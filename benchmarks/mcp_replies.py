"""The size of MCP replies in o200k_base tokens, and the time until the server first answers.

    python -m benchmarks.mcp_replies DATA/traces

Every tool is called on each file, and on a generated trace of 10,000 spans.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import toktok
from mcp import Client, StdioServerParameters

from midfold.memory import Memory
from midfold.server.mcp import mcp_server
from midfold.traces.importing import import_paths
from midfold.traces.store import open_spans
from tests.support.nightly import big_trace
from tests.support.otlp import write_otlp

LIMITS = (8_000, 1_000)
PAGES = 3
STARTS = 3


def calls(store):
    yield "overview", {}
    yield "find_spans", {}
    yield "find_spans", {"errors": True}
    for columns in ("*", "attributes", "span_id, trace_id", "string_agg(attributes, '')"):
        yield "sql", {"query": f"SELECT {columns} FROM spans"}
    for what in ("problems", "critical_path", "costs", "comparison"):
        yield "analyse", {"what": what}
    largest = "SELECT trace_id FROM spans GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1"
    [(trace_id,)] = store.query(largest).rows
    yield "trace", {"id": trace_id}
    yield "trace", {"id": trace_id, "offset": 1}
    yield "analyse", {"what": "critical_path", "id": trace_id}
    bulkiest = "SELECT trace_id, span_id FROM spans ORDER BY length(attributes || events) DESC"
    for ids in store.query(bulkiest, max_rows=3).rows:
        yield "span", {"id": "/".join(ids)}


async def reply_sizes(store, limit):
    sizes = []
    async with Client(mcp_server(store, Memory(), limit)) as client:
        for tool, arguments in calls(store):
            for _ in range(PAGES):
                result = await client.call_tool(tool, arguments)
                text = result.content[0].text
                assert not result.is_error or arguments.get("what") == "comparison", text
                sizes += toktok.batch_count([text], "o200k_base")
                if not (more := re.search(r"with offset=(\d+)\]$", text)):
                    break
                arguments = arguments | {"offset": int(more[1])}
    return sizes


async def measure_sizes(paths):
    sizes = {limit: [] for limit in LIMITS}
    for path in paths:
        with tempfile.TemporaryDirectory() as folder, open_spans(folder) as store:
            import_paths(store, [str(path)], warn=lambda message: None)
            for limit in LIMITS:
                sizes[limit] += await reply_sizes(store, limit)
    for limit, found in sizes.items():
        print(
            f"limit {limit:,}: {len(found):,} replies on {len(paths)} files, largest "
            f"{max(found):,} tokens, {sum(size > limit for size in found)} over"
        )


async def start_on_stdio(environment):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "midfold", "mcp"], env=environment
    )
    start = time.perf_counter()
    async with Client(command) as client:
        await client.list_tools()
        return time.perf_counter() - start


async def start_on_http(environment):
    command = [sys.executable, "-m", "midfold", "serve", "--port", "0", "--no-grpc"]
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = re.search(r"http://\S+:\d+", server.stderr.readline())[0]
            async with Client(f"{address}/mcp") as client:
                await client.list_tools()
                return time.perf_counter() - start
        finally:
            server.terminate()


async def main(folder):
    with tempfile.TemporaryDirectory() as home:
        if folder:
            write_otlp(big_trace(0).spans, Path(home) / "big.jsonl")
            files = [folder / name for name in json.loads((folder / "expected.json").read_text())]
            await measure_sizes([*files, Path(home) / "big.jsonl"])
        environment = {k: v for k, v in os.environ.items() if not k.startswith("MIDFOLD_")}
        for name, start in (("stdio", start_on_stdio), ("HTTP", start_on_http)):
            times = [await start(environment | {"MIDFOLD_HOME": home}) for _ in range(STARTS)]
            print(f"{name}: tools listed {statistics.median(times):.2f} s after the start (median)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="left out, only starts are timed")
    asyncio.run(main(parser.parse_args().folder))
