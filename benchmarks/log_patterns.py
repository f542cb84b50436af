"""How well log patterns match the statements that wrote the lines, and how fast they are made.

    python -m benchmarks.log_patterns FOLDER [--statement REGEX]

Each log file under FOLDER is one capture. The truth is the part of each line that `--statement`
finds, by default a Java logger's Class#line; it is cut out before any method sees the line.
Drain3 runs beside ours if it is installed, with numbers and ids masked for it.
"""

import argparse
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

import duckdb

from midfold.traces.readers.log_patterns import pattern_of


def ours(bodies):
    return list(map(pattern_of, bodies))


def drain(bodies):
    from drain3 import TemplateMiner
    from drain3.masking import MaskingInstruction
    from drain3.template_miner_config import TemplateMinerConfig

    config = TemplateMinerConfig()
    config.masking_instructions = [MaskingInstruction(r"\b[\w.:-]*\d[\w.:-]*", "*")]
    config.drain_extra_delimiters = list("[](){},=")
    miner = TemplateMiner(config=config)
    clusters = [miner.add_log_message(body)["cluster_id"] for body in bodies]
    return [miner.drain.id_to_cluster[cluster].get_template() for cluster in clusters]


def report(method, captures):
    started = time.process_time()
    patterns = [method([body for _, body in capture]) for capture in captures]
    seconds = time.process_time() - started
    statements_of, patterns_of = defaultdict(Counter), defaultdict(Counter)
    seen, false_news = None, []
    for capture, found in zip(captures, patterns, strict=True):
        pairs = [(truth, (truth[0], each)) for (truth, _), each in zip(capture, found, strict=True)]
        for statement, pattern in pairs:
            statements_of[pattern][statement] += 1
            patterns_of[statement][pattern] += 1
        if seen:
            false_news.append(len({p for s, p in pairs if s in seen[0] and p not in seen[1]}))
        seen = {s for s, _ in pairs}, {p for _, p in pairs}
    lines = sum(map(len, captures))
    whole = sum(len(each) == 1 for each in patterns_of.values())
    merged = {s for each in statements_of.values() if len(each) > 1 for s in each}
    print(
        f"{method.__name__:6} {len(statements_of):5,} patterns for {len(patterns_of)} statements: "
        f"{whole} have one, {len(merged)} share one; "
        f"{sum(false_news) / max(len(false_news), 1):.1f} falsely new from a capture to the next; "
        f"{seconds / lines * 1e6:.0f} CPU-s a million lines"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--statement", default=r"[\w.$]+#\d+")
    options = parser.parse_args()
    statement, captures = re.compile(options.statement), []
    for file in sorted(options.folder.rglob("logs.parquet")):
        rows = duckdb.read_parquet(str(file)).select("service, body").fetchall()
        captures.append(
            [
                ((service, found[0]), body.replace(found[0], "", 1))
                for service, body in rows
                if (found := statement.search(body))
            ]
        )
    report(ours, captures)
    try:
        report(drain, captures)
    except ImportError:
        print("To compare with Drain: pip install drain3")


if __name__ == "__main__":
    main()
