"""Imports JSON Lines files of 100,000 and 1,000,000 spans (2 GB), then queries the larger store.

    python -m benchmarks.span_scale FOLDER [--spans 1000000]

The files and stores are made in FOLDER and left there; a later run reuses the files.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median

from midfold.traces import describe, synthetic
from midfold.traces.analysis.overview import Overview
from midfold.traces.store import open_spans
from midfold.traces.store.base import Selection
from tests.support.otlp import write_otlp

PADDING = 1000  # characters a span, which bring 1,000,000 spans to 2 GB


def padded_spans(count):
    rng = Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(3000)]
    text = " ".join(rng.choices(words, k=500_000))
    for span in islice(synthetic.generate(0, count // 8).spans(), count):
        start = rng.randrange(len(text) - PADDING)
        note = f'{{"note": "{text[start : start + PADDING]}"'
        rest = span.attributes[1:]
        yield span._replace(attributes=note + (rest if rest == "}" else f", {rest}"))


def measure_import(folder, count):
    file, home = folder / f"{count}.jsonl", folder / f"home-{count}"
    if not file.exists():
        write_otlp(padded_spans(count), file)
    shutil.rmtree(home, ignore_errors=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith("MIDFOLD_")}
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "midfold", "import", file],
        env=env | {"MIDFOLD_HOME": str(home)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    stored = sum(path.stat().st_size for path in home.rglob("*"))
    print(
        f"{count:>9,} spans, {file.stat().st_size / 1e9:.2f} GB: {seconds:.1f} s, "
        f"{cpu:.1f} CPU-s, peak {usage.ru_maxrss / 1e3:.0f} MB, {stored / 1e6:.0f} MB on disk"
    )


def measure_queries(store):
    [span] = store.find(offset=store.totals().spans // 2, limit=1)
    failed = Selection(service=span.service, errors_only=True)
    queries = {
        "overview": lambda: describe.overview(Overview(store), max_tokens=2000),
        "totals and services": lambda: (store.totals(), store.groups("service")),
        "filter (service, errors)": lambda: store.find(failed, order="slowest", limit=20),
        "one trace": lambda: store.find(Selection(trace_ids=[span.trace_id])),
        "newest traces": lambda: store.traces(limit=50),
    }
    for name, query in queries.items():
        clock, cpu = map(median, zip(*(timed(query) for _ in range(3)), strict=True))
        print(f"{name:26}{clock * 1000:7,.0f} ms {cpu * 1000:7,.0f} CPU-ms", flush=True)


def timed(work):
    clock, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - clock, time.process_time() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--queries-only", action="store_true", help="use an earlier run's store")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if not options.queries_only:
        measure_import(options.folder, options.spans // 10)
        measure_import(options.folder, options.spans)
    with open_spans(options.folder / f"home-{options.spans}" / "traces") as store:
        measure_queries(store)


if __name__ == "__main__":
    main()
