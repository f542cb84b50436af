"""Long-term memory with the local model, as a user meets it: each step is a process of its own.

    python -m benchmarks.monday_and_friday

On Monday a failure is traced to a connection pool. Then 50 unrelated conversations are stored. On
Friday the same fault is in other traces, and a new conversation asks whether it has been seen.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from midfold.memory.settings import open_memory
from midfold.traces import synthetic
from tests.support.otlp import write_otlp

MONDAY = "checkout timeouts"
SERVICES = (
    "search",
    "billing",
    "login",
    "upload",
    "email",
    "reports",
    "maps",
    "cart",
    "feed",
    "ads",
)
FAULTS = (
    "its TLS certificate had expired",
    "a DNS lookup hit a timeout",
    "the disk was full",
    "a bad deploy made it answer 503",
    "the model's rate limit was reached",
)


def ask(question, path, session):
    start = time.perf_counter()
    command = [sys.executable, "-m", "midfold", "ask", question, path, "--session", session]
    printed = json.loads(
        subprocess.run([*command, "--json"], stdout=subprocess.PIPE, check=True).stdout
    )
    print(f"› {question}\n{printed['answer']}\n({time.perf_counter() - start:.0f} s)", flush=True)
    return printed


def traces_with_the_fault(seed, path):
    corpus = synthetic.generate(seed, 30, faults=["error"])
    write_otlp(corpus.spans(), path)
    return corpus.planted[0].span_ids


def store_unrelated_conversations():
    rng = random.Random(0)
    with open_memory() as memory:
        for number, (service, fault) in enumerate(itertools.product(SERVICES, FAULTS)):
            name, span_id = f"{service} incident {number}", f"{rng.getrandbits(64):016x}"
            question = f"Why did {service} fail? Have we seen it before?"
            answer = f"Span {span_id} in {service} failed because {fault}."
            said = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
            memory.index(name, said)
            memory.record_finding(
                answer,
                conversation=name,
                question=question,
                span_ids=[span_id],
                signatures=[f"error | {service} | {fault}"],
            )


def main():
    for name in [name for name in os.environ if name.startswith("MIDFOLD_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as home:
        os.environ["MIDFOLD_HOME"] = home
        monday, friday = Path(home, "monday.json"), Path(home, "friday.json")
        mondays_spans = traces_with_the_fault(1, monday)
        traces_with_the_fault(2, friday)
        ask("Some requests time out. What is the root cause?", monday, MONDAY)
        store_unrelated_conversations()
        reply = ask("Have we seen this before?", friday, "friday")
    checks = {
        "names Monday's conversation": MONDAY in reply["answer"].lower(),
        "gives its finding": "pool" in reply["answer"].lower(),
        "cites its spans": bool(set(reply["citations"]) & set(mondays_spans)),
        "has nothing unverified": not reply["unverified"],
    }
    for what, holds in checks.items():
        print(f"Friday's answer {what}: {'yes' if holds else 'NO'}")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
