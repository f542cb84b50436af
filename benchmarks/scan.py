"""Whether `midfold scan` finds planted faults, stays quiet without them, and how long it takes.

python -m benchmarks.scan [--seeds 20] [--spans 100000]
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from midfold.traces import synthetic
from midfold.traces.analysis import scan
from midfold.traces.store import open_spans
from midfold.traces.synthetic.faults import FAULTY_REQUESTS
from tests.support.nightly import big_trace

TRACES_A_SEED = 300
RUNS = 3


def findings_of(corpus):
    with tempfile.TemporaryDirectory() as folder, open_spans(folder) as store:
        store.add(corpus.spans(), source="generated")
        return scan(store)


def is_found(planted, findings):
    """A finding of the right kind names every planted span, and of a cascade the origin first."""
    for finding in findings:
        at_fault = finding.span_ids[: finding.count]
        if finding.kind == planted.kind and set(planted.span_ids) <= set(finding.span_ids):
            return planted.span_ids[0] in at_fault
    return False


def measure_accuracy(seeds):
    planted, found = Counter(), Counter()
    unplanted = on_healthy = 0
    for seed in range(seeds):
        corpus = synthetic.generate(seed, TRACES_A_SEED)
        findings, faults = findings_of(corpus), corpus.planted
        planted.update(fault.kind for fault in faults)
        found.update(fault.kind for fault in faults if is_found(fault, findings))
        reported = {(each.kind, trace_id) for each in findings for trace_id in each.trace_ids}
        unplanted += len(reported - {(fault.kind, fault.trace_id) for fault in faults})
        on_healthy += len(findings_of(synthetic.generate(seed, TRACES_A_SEED, faults=())))
    for kind in FAULTY_REQUESTS:
        print(f"{kind:16} found {found[kind]} of {planted[kind]}")
    print(f"reported but not planted: {unplanted}")
    print(f"findings in {seeds * TRACES_A_SEED:,} healthy traces: {on_healthy}")


def measure_time(label, spans):
    with tempfile.TemporaryDirectory() as home:
        with open_spans(Path(home) / "traces") as store:
            count = store.add(spans, source="generated").spans
        for flags in ([], ["--json"]):
            wall, cpu = zip(*(time_command(home, flags) for _ in range(RUNS)), strict=True)
            print(
                f"{' '.join(['scan', *flags]):12} {count:,} spans in {label}: median "
                f"{statistics.median(wall):.2f} s, {statistics.median(cpu):.2f} s of CPU"
            )


def time_command(home, flags):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MIDFOLD_")}
    command = [sys.executable, "-m", "midfold", "scan", *flags]
    start, cpu = time.perf_counter(), children_cpu()
    subprocess.run(
        command, env=environment | {"MIDFOLD_HOME": home}, capture_output=True, check=True
    )
    return time.perf_counter() - start, children_cpu() - cpu


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--spans", type=int, default=100_000)
    options = parser.parse_args()
    if options.seeds:
        measure_accuracy(options.seeds)
    if size := options.spans:
        measure_time("many traces", islice(synthetic.generate(0, size // 9).spans(), size))
        measure_time("one trace", big_trace(0, size).spans)
