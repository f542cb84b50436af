"""Runs `scan` on the embedded store and on ClickHouse, and compares the findings and the times.

    python benchmarks/span_stores.py STORE URL

STORE is the `traces` folder of a home, such as the one that span_scale.py leaves. It is copied to
URL if that is empty. With chdb:///FOLDER, ClickHouse runs in this process and its CPU time counts.
"""

import argparse
import sys
import time

from midfold.traces.analysis import scan
from midfold.traces.store import open_spans
from midfold.traces.store.base import Selection
from midfold.traces.store.copying import copy_spans


def timed(label, work):
    clock, cpu = time.perf_counter(), time.process_time()
    result = work()
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    print(f"  {label:14}{clock:8.2f} s {cpu:8.2f} CPU-s", flush=True)
    return result


def measure(store):
    totals = timed("totals", store.totals)
    timed("by service", lambda: store.groups("service"))
    [newest] = timed("newest trace", lambda: store.traces(limit=1))
    timed("one trace", lambda: store.find(Selection(trace_ids=[newest.trace_id])))
    findings = timed("scan", lambda: scan(store))
    print(f"  {totals.spans:,} spans, {len(findings)} findings")
    return findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("url")
    options = parser.parse_args()
    with open_spans(options.store) as embedded, open_spans(options.url) as clickhouse:
        if not clickhouse.totals().spans:
            print("Copying, with its check")
            timed("copy", lambda: copy_spans(embedded, clickhouse))
        print("Embedded")
        expected = measure(embedded)
        print("ClickHouse")
        found = measure(clickhouse)
    print("The findings are the same." if found == expected else "The findings DIFFER.")
    sys.exit(found != expected)


if __name__ == "__main__":
    main()
