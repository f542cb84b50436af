"""Search time at 100,000 stored messages: python -m benchmarks.memory_speed DATA

The messages are LoCoMo's dialogues and the agents' conversations in DATA, tool output included,
repeated with fresh ids. Repetition makes every word commoner than in real use, which is slower.
"""

import argparse
import gzip
import itertools
import json
import random
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

from midfold.memory import Memory
from tests.support.postgres import running_postgres

ID = re.compile(r"\b(?=[A-Za-z_]*\d)\w{6,}\b")


def load(data):
    """Conversations, and the questions that their people asked."""
    conversations, questions = [], []
    for sample in json.loads((data / "locomo" / "locomo5.json").read_text(encoding="utf-8")):
        questions += [question["question"] for question in sample["qa"]]
        conversations += [
            [{"role": "user", "content": f"{turn['speaker']}: {turn['text']}"} for turn in session]
            for session in sample["conversation"].values()
            if isinstance(session, list)
        ]
    requests = []
    for path in sorted((data / "conversations").glob("*.jsonl.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            for line in lines:
                messages = [m for m in json.loads(line)["messages"] if m["role"] != "system"]
                conversations.append(messages)
                requests += [m["content"] for m in messages if m["role"] == "user"]
    return conversations, questions, requests


def fill(memory, conversations, size, rng):
    ids, stored = [], 0
    for number, messages in enumerate(itertools.cycle(conversations)):
        if stored >= size:
            break
        suffix = f"{rng.getrandbits(32):08x}"
        text = ID.sub(rf"\g<0>{suffix}", json.dumps(messages, ensure_ascii=False))
        memory.index(f"conversation-{number}", json.loads(text))
        ids += ID.findall(text.replace("\\n", " "))[:1]
        stored += len(messages)
    return ids


def report(name, call, arguments):
    times = []
    for argument in arguments:
        started = time.perf_counter()
        call(argument)
        times.append(1000 * (time.perf_counter() - started))
    print(f"{name:34} p50 {median(times):5.1f} ms   p95 {quantiles(times, n=20)[-1]:5.1f} ms")


@contextmanager
def empty_store(postgres):
    if postgres:
        with running_postgres() as server:
            yield server.new_store()
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "memory.db")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true", help="on a throwaway server")
    arguments = parser.parse_args()
    rng = random.Random(0)
    conversations, questions, requests = load(arguments.data)
    with empty_store(arguments.postgres) as store, Memory(store) as memory:
        started = time.perf_counter()
        ids = fill(memory, conversations, arguments.messages, rng)
        print(f"stored {arguments.messages:,} messages in {time.perf_counter() - started:.0f} s")
        if not arguments.postgres:
            print(f"file: {store.stat().st_size / 1e6:.0f} MB")
        report("search: questions", memory.search, rng.choices(questions, k=300))
        report("search: whole user messages", memory.search, rng.choices(requests, k=300))
        report("search: ids", memory.search, rng.choices(ids, k=100))
        report("search: parts of ids", memory.search, [id[-9:] for id in rng.choices(ids, k=100)])
        report("recollect", memory.recollect, rng.choices(questions + requests, k=300))
        history = [message for messages in conversations for message in messages][:2_100]
        memory.index("long", history[:2_000])
        steps = [history[:length] for length in range(2_001, 2_101)]
        report("index: one more after 2,000", lambda step: memory.index("long", step), steps)
        started = time.perf_counter()
        memory.forget("long")
        print(f"forget a conversation: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
