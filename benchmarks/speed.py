"""What one more step costs on a long history, beside LangChain, and how a first call scales.

python benchmarks/speed.py [--messages 10000] [--budget 32000]
"""

import argparse
import json
import multiprocessing
import random
import resource
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

from midfold import Session

WORDS = "order refund depot late parcel invoice address customer stock carrier status the a of to"
STEPS = 400  # enough to take in several folds
SAMPLES = 10


def make_history(length):
    """A seeded agent conversation: questions, calls, JSON results and answers."""
    rng, words = random.Random(0), WORDS.split()

    def prose(count):
        return " ".join(rng.choices(words, k=count))

    def new_id():
        return str(uuid.UUID(int=rng.getrandbits(128)))

    history = [{"role": "system", "content": prose(200)}]
    while len(history) < length:
        order, call_id = new_id(), f"call_{len(history)}"
        items = [
            {"sku": new_id()[:8], "name": prose(3), "price": rng.randrange(999)} for _ in range(4)
        ]
        function = {"name": "get_order", "arguments": json.dumps({"order_id": order})}
        call = {"id": call_id, "type": "function", "function": function}
        result = json.dumps({"order_id": order, "note": prose(15), "items": items})
        history += [
            {"role": "user", "content": f"{prose(20)} {order}"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": result},
            {"role": "assistant", "content": prose(40)},
        ]
    return history[:length]


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def time_steps(length, budget, folder):
    """Each step adds a reply and what answers it. All contenders take turns on the same lists."""
    from langchain_core.messages import trim_messages

    def trim(messages):
        options = {"strategy": "last", "include_system": True, "start_on": "human"}
        trim_messages(messages, max_tokens=budget, token_counter="approximate", **options)

    history = make_history(length + 2 * STEPS + 2)
    ends = [i for i in range(length, len(history)) if history[i]["role"] == "assistant"]
    session = Session(budget, store=folder / "steps.db")
    session.fit(history[: ends[0]])
    ours, theirs = [], []
    for step, end in enumerate(ends[1:]):
        ours.append(seconds(session.fit, history[:end]))
        if step % (STEPS // SAMPLES) == 0:
            theirs.append(seconds(trim, history[:end]))
    parsed = [seconds(session.fit, json.loads(json.dumps(history))) for _ in range(SAMPLES)]
    return ours, parsed, theirs


def first_call(length, budget, folder):
    """Seconds, and the growth of the process's peak memory in MB. Run it in a fresh process."""
    Session(budget).fit(make_history(2))  # Lazy imports are no part of the cost.
    history = make_history(length)
    session = Session(budget, store=folder / f"first-{length}.db")
    before = peak_megabytes()
    return seconds(session.fit, history), peak_megabytes() - before


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def report_steps(length, budget, folder):
    ours, parsed, theirs = time_steps(length, budget, folder)
    peer = statistics.median(theirs)
    print(f"One more step on {length:,} messages, stored on disk, at a budget of {budget:,}")
    print(f"  {'trim_messages, median':<42}{peer * 1000:9.2f} ms")
    for name, cost in {
        "Midfold, median": statistics.median(ours),
        f"Midfold, mean of {len(ours)} steps with folds": statistics.mean(ours),
        "Midfold, slowest step": max(ours),
        "Midfold, history parsed anew, median": statistics.median(parsed),
    }.items():
        print(f"  {name:<42}{cost * 1000:9.2f} ms {peer / cost:7.1f}× as fast")


def report_first_calls(length, budget, folder):
    print("A first call")
    costs = []
    for size in (length, 10 * length):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            costs.append(pool.apply(first_call, (size, budget, folder)))
        print(f"  {size:>9,} messages {costs[-1][0]:8.2f} s {costs[-1][1]:8.1f} MB")
    (small_time, small_memory), (large_time, large_memory) = costs
    memory = (
        f"{large_memory / small_memory:.1f}× the memory" if small_memory else "too small to weigh"
    )
    print(f"  ten times the messages: {large_time / small_time:.1f}× the time, {memory}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--budget", type=int, default=32_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # First, while this process is small: on Linux a child inherits its parent's peak memory.
        report_first_calls(options.messages, options.budget, Path(folder))
        report_steps(options.messages, options.budget, Path(folder))


if __name__ == "__main__":
    main()
