"""Search at scale, against a scripted model on a loopback server.

python -m benchmarks.subagents_scale
"""

import asyncio
import os
import random
import re
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass

from midfold import home
from midfold.analyst.analyst import Analyst, Workspace
from midfold.models import open_model
from midfold.store import open_database
from midfold.traces.store import open_spans
from tests.support.provider import Provider, call
from tests.support.specialists import chats, items, span_id, team

WINDOW = 8192
SEARCH = call("deep_search", question="Is it a refusal?", where="kind = 'llm'", read="all")


@dataclass(frozen=True)
class Outcome:
    visited: int
    planted: int
    found: int
    false: int
    added_tokens: int
    seconds: float


def search(count, workers=8, latency=0):
    planted = set(random.Random(0).sample(range(count), count // 20))
    os.environ["MIDFOLD_SUBAGENT_WORKERS"] = str(workers)
    with (
        tempfile.TemporaryDirectory() as os.environ["MIDFOLD_HOME"],
        Provider(team(SEARCH), window=WINDOW, latency=latency) as provider,
        open_model("openai:scripted", provider.openai_url, WINDOW) as model,
        open_spans() as spans,
        closing(open_database(home.store_location())) as database,
    ):
        spans.add(chats(count, planted), source="benchmark")
        analyst = Analyst(Workspace(model, spans, database))
        started = time.perf_counter()
        asyncio.run(analyst.ask("Which replies refused the user?"))
        seconds = time.perf_counter() - started
        before, *reads, after = provider.requests
        found = {row[0] for row in spans.query(re.search("SELECT .*", after.last.text)[0]).rows}
    visited = {text for request in reads for text in items(request).values()}
    true = len(found.intersection(map(span_id, planted)))
    added = after.tokens - before.tokens
    return Outcome(len(visited), len(planted), true, len(found) - true, added, seconds)


def main():
    for count in (100, 10_000):
        print(f"{count:,} spans: {search(count)}", flush=True)
    one, eight = (search(10_000, workers, latency=0.2).seconds for workers in (1, 8))
    print(
        f"At 200 ms: 1 worker {one:.1f} s, 8 workers {eight:.1f} s, {one / eight:.1f} times faster"
    )


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith("MIDFOLD_")]:
        del os.environ[name]
    main()
