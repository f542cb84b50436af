"""Four processes write to one memory, and one is killed: python -m benchmarks.memory_writers

A writer prints each entry after the call that stored it has returned. All must then be found.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from midfold.memory import Memory

WRITER = """
import sys
from midfold.memory import Memory
store, name, count = sys.argv[1:]
memory, history = Memory(store), []
for number in range(int(count)):
    text = f"{name}-{number}"
    if number % 2:
        memory.remember(text)
    else:
        history.append({"role": "user", "content": text})
        memory.index(name, history)
    print(text, flush=True)
"""


def acknowledged_by(store, name, count, kill_after=None):
    # The one to be killed never runs out of work, so the kill always lands among its writes.
    arguments = [store, name, str(10**9 if kill_after else count)]
    command = [sys.executable, "-c", WRITER, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
        lines = []
        for line in writer.stdout:
            lines.append(line)
            if len(lines) == kill_after:
                writer.kill()
    assert len(lines) >= (kill_after or count), f"{name} failed"
    return [line.strip() for line in lines if line.endswith("\n")]


def run(store, count, seed=0):
    """What was acknowledged, and which of it is missing from the store or its index."""
    kills = [random.Random(seed).randint(1, count // 2), None, None, None]
    with ThreadPoolExecutor(4) as pool:
        writers = [
            pool.submit(acknowledged_by, store, f"writer{number}", count, kill_after)
            for number, kill_after in enumerate(kills)
        ]
    acknowledged = [text for writer in writers for text in writer.result()]
    with Memory(store) as memory:
        lost = [
            text for text in acknowledged if [hit.text for hit in memory.search(text)] != [text]
        ]
    return acknowledged, lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--entries", type=int, default=300, help="for each writer")
    arguments = parser.parse_args()
    total = missing = 0
    for seed in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            acknowledged, lost = run(f"{folder}/memory.db", arguments.entries, seed)
        total, missing = total + len(acknowledged), missing + len(lost)
    print(f"{arguments.rounds} rounds: {total:,} entries acknowledged, {missing} lost")
    sys.exit(bool(missing))


if __name__ == "__main__":
    main()
