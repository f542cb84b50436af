"""How soon `midfold serve` is ready, and how fast its page draws and scrolls a large trace.

    python -m benchmarks.page [--spans 10000]

Each round starts a new server and a browser context with an empty cache.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from midfold.traces import synthetic
from midfold.traces.store import open_spans
from tests.support.browser import LAPTOP, chromium
from tests.support.server import serving

ROUNDS = 5

# Resolves, with the time since navigation began, after the frame that first holds rows is painted.
WATCH_FOR_ROWS = """
window.drawn = new Promise((resolve) => {
  const check = () => document.querySelector("[role=treeitem]")
    ? setTimeout(() => resolve(performance.now()))
    : requestAnimationFrame(check);
  requestAnimationFrame(check);
});
"""
# From top to bottom in 100 frames, so that every frame replaces every row.
SCROLL = """async () => {
  const tree = document.querySelector("[role=tree]");
  const frames = [];
  let before = await new Promise(requestAnimationFrame);
  for (let step = 1; step <= 100; step++) {
    tree.scrollTop = tree.scrollHeight * step / 100;
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - before);
    before = now;
  }
  return frames.sort((a, b) => a - b);
}"""


def measure(browser, home, trace_id):
    start = time.perf_counter()
    with serving(env={"MIDFOLD_HOME": home}) as server:
        ready = time.perf_counter() - start
        with browser.new_context(viewport=LAPTOP) as context:
            page = context.new_page()
            page.add_init_script(WATCH_FOR_ROWS)
            page.goto(f"{server.url}/?trace={trace_id}")
            drawn = page.evaluate("window.drawn") / 1000
            frames = page.evaluate(SCROLL)
    return ready, drawn, median(frames), frames[94]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--spans", type=int, default=10_000)
    trace = synthetic.big_trace(0, spans=parser.parse_args().spans)
    for name in [name for name in os.environ if name.startswith(("MIDFOLD_", "OTEL_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        with open_spans(Path(home, "traces")) as store:
            store.add(trace.spans, source="benchmark")
        rounds = [measure(browser, home, trace.trace_id) for _ in range(ROUNDS)]
    labels = (
        "server ready (s)",
        f"{len(trace.spans):,} spans drawn (s)",
        "scrolling, median frame (ms)",
        "scrolling, 95th percentile (ms)",
    )
    print(f"{'':32}{'median':>8}{'worst':>8}")
    for label, values in zip(labels, zip(*rounds, strict=True), strict=True):
        print(f"{label:32}{median(values):8.2f}{max(values):8.2f}")


if __name__ == "__main__":
    main()
