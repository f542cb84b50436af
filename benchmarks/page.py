"""How soon `midfold serve` is ready, and how fast its page draws a large trace and a large store.

    python -m benchmarks.page [--spans 10000] [--store 1000000] [--folder FOLDER]

Each round starts a new server and a browser context with an empty cache. With a folder, the stores
are kept there for the next run.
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
from tests.support.nightly import big_trace
from tests.support.server import serving

# Resolves, with the time since navigation began, once a frame that holds them all is painted.
WATCH = """
window.drawn = new Promise((resolve) => {
  const check = () => %s.every((selector) => document.querySelector(selector))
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
            page.add_init_script(WATCH % ["[role=treeitem]"])
            page.goto(f"{server.url}/?trace={trace_id}")
            drawn = page.evaluate("window.drawn") / 1000
            frames = page.evaluate(SCROLL)
    return ready, drawn, median(frames), frames[94]


def measure_home(browser, home):
    """Until the chart and the list are painted, and until the findings are."""
    with (
        serving(env={"MIDFOLD_HOME": home}) as server,
        browser.new_context(viewport=LAPTOP) as context,
    ):
        page = context.new_page()
        page.add_init_script(WATCH % [".timeline .plot", ".traces .row"])
        page.goto(server.url)
        drawn = page.evaluate("window.drawn") / 1000
        page.wait_for_selector(".findings", timeout=0)
        return drawn, page.evaluate("performance.now()") / 1000


def home_with(spans, count, home):
    with open_spans(home / "traces") as store:
        if store.totals().spans != count:
            store.add(spans, source="benchmark")
    return home


def many_spans(count):
    """Generated traces again and again, under new ids and at later times."""
    spans = list(synthetic.generate(0, 300).spans())
    starts = [span.start_ns for span in spans]
    period = max(starts) - min(starts)
    for number in range(count):
        repeat, at = divmod(number, len(spans))
        span = spans[at]
        trace_id = f"{span.trace_id[:-6]}{repeat:06x}"
        yield span._replace(trace_id=trace_id, start_ns=span.start_ns + repeat * period)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--spans", type=int, default=10_000, help="in the trace")
    parser.add_argument("--store", type=int, default=1_000_000, help="spans behind the home screen")
    parser.add_argument("--folder", type=Path, help="where the stores are kept")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    trace = big_trace(0, spans=options.spans)
    for name in [name for name in os.environ if name.startswith(("MIDFOLD_", "OTEL_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        folder = options.folder or Path(temporary)
        small = home_with(trace.spans, options.spans, folder / f"trace-{options.spans}")
        large = home_with(many_spans(options.store), options.store, folder / f"{options.store}")
        rounds = [
            (*measure(browser, small, trace.trace_id), *measure_home(browser, large))
            for _ in range(options.rounds)
        ]
    labels = (
        "server ready (s)",
        f"{len(trace.spans):,} spans drawn (s)",
        "scrolling, median frame (ms)",
        "scrolling, 95th percentile (ms)",
        f"home at {options.store:,} spans (s)",
        "its findings (s)",
    )
    print(f"{'':32}{'median':>8}{'worst':>8}")
    for label, values in zip(labels, zip(*rounds, strict=True), strict=True):
        print(f"{label:32}{median(values):8.2f}{max(values):8.2f}")


if __name__ == "__main__":
    main()
