"""Two servers take alternate turns of one conversation: python -m benchmarks.postgres_replicas

The same scripted conversation is held twice on a throwaway PostgreSQL: with one `midfold serve`,
and with two. The model must be sent the same requests both times, or prompt caches would miss.
"""

import argparse
import itertools
import json
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx2

from midfold.traces import synthetic
from midfold.traces.store import open_spans
from tests.support.postgres import running_postgres
from tests.support.provider import Provider, call
from tests.support.server import serving

WINDOW = 6_000
PASTED = "The log said nothing more than this. " * 100  # so that folds come every few turns


def ask(url, question):
    body = {"question": question, "conversation": "shared"}
    response = httpx2.post(f"{url}/api/ask", json=body, timeout=120, trust_env=False)
    turn = json.loads(response.raise_for_status().text.splitlines()[-1])["turn"]
    assert turn["status"] == "answered", turn


@contextmanager
def process(store, traces, provider):
    model = "--model", "openai:scripted", "--base-url", provider.openai_url, "--window", WINDOW
    env = {"MIDFOLD_STORE": store, "MIDFOLD_TRACES": traces, "MIDFOLD_HOME": traces}
    with serving(*model, env=env) as server:
        yield server.url


def requests_sent(start, spans, replicas):
    """Each turn reads a span or recalls an old answer, and cites the span."""
    with Provider(window=WINDOW) as provider, ExitStack() as stack:
        urls = [stack.enter_context(start(provider)) for _ in range(replicas)]
        for number, span in enumerate(spans):
            step = call("span", id=span.span_id)
            if number % 5 == 4:
                step = call("recall", query=f"verdict{number // 5}x")
            cited = spans[number - 1] if number % 5 == 4 else span
            provider.script = [step, f"My verdict{number}x is span {cited.span_id}."]
            question = f"Question {number}: what of ticket{number // 3}x? {PASTED}"
            ask(urls[number % replicas], question)
        assert not provider.invalid, provider.invalid
        return [request.body for request in provider.requests]


def run(server, turns, replica=process, size=20):
    """The requests of one replica, and those of two, about `size` traces."""
    with tempfile.TemporaryDirectory() as traces:
        with open_spans(traces) as store:
            store.add(synthetic.generate(seed=1, traces=size).spans(), source="generated")
            spans = store.find(order="slowest", limit=turns)
        return [
            requests_sent(partial(replica, server.new_store(), traces), spans, replicas)
            for replicas in (1, 2)
        ]


def count_folds(requests):
    """How often a request did not extend the one before it."""
    histories = [request["messages"] for request in requests]
    return sum(new[: len(old)] != old for old, new in itertools.pairwise(histories))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100)
    turns = parser.parse_args().turns
    with running_postgres() as server:
        alone, together = run(server, turns)
    same = sum(one == two for one, two in zip(alone, together, strict=False))
    print(f"{turns} turns and {count_folds(alone)} folds: one process sent {len(alone)} requests")
    print(f"two processes sent {len(together)}, of which {same} were identical")
    sys.exit(alone != together)


if __name__ == "__main__":
    main()
