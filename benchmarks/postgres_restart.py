"""Conversations run on while PostgreSQL crashes: python -m benchmarks.postgres_restart

It starts a server of its own, and stops it without a shutdown half way through. A message is
acknowledged when `fit` returns, and must then be in the log and in memory.
"""

import argparse
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from midfold import Memory, Session
from midfold.context.repository import LogRepository
from midfold.store import open_database
from tests.support.messages import chat
from tests.support.postgres import running_postgres

POOLS = 5  # as of so many worker processes


def converse(database, name, turns, took_turn):
    session = Session(1_000, store=database, memory=Memory(database), name=name)
    texts = [f"{name} said line-{n:04}. {'Some more words. ' * 10}" for n in range(2 * turns - 1)]
    for length in range(1, len(texts) + 1, 2):
        session.fit(chat(*texts[:length]))
        took_turn()
    return texts


def run(server, conversations, turns):
    """How many messages were acknowledged, how many are lost, and the turns after the crash."""
    url, names = server.new_store(), [f"thread-{n}" for n in range(conversations)]
    taken = threading.Semaphore(0)
    with ExitStack() as stack, ThreadPoolExecutor(conversations) as threads:
        pools = [stack.enter_context(closing(open_database(url))) for _ in range(POOLS)]
        talks = [
            threads.submit(converse, pools[number % POOLS], name, turns, taken.release)
            for number, name in enumerate(names)
        ]
        for _ in range(conversations * turns // 2):
            assert taken.acquire(timeout=120), [talk.result(0) for talk in talks if talk.done()]
        server.stop("immediate")
        while taken.acquire(blocking=False):
            pass
        server.start()
        acknowledged = dict(zip(names, (talk.result() for talk in talks), strict=True))
    after_crash = sum(iter(lambda: taken.acquire(blocking=False), False))
    return sum(map(len, acknowledged.values())), count_lost(url, acknowledged), after_crash


def count_lost(url, acknowledged):
    lost = 0
    with closing(open_database(url)) as database:
        log, memory = LogRepository(database), Memory(database)
        for name, texts in acknowledged.items():
            logged = {message["content"] for message in log.history(name)}
            remembered = {entry.text for entry in memory.entries(conversation=name)}
            lost += len(set(texts) - (logged & remembered))
    return lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=50)
    parser.add_argument("--turns", type=int, default=40)
    arguments = parser.parse_args()
    with running_postgres() as server:
        started = time.perf_counter()
        acknowledged, lost, after_crash = run(server, arguments.conversations, arguments.turns)
        seconds = time.perf_counter() - started
    print(f"{acknowledged:,} messages acknowledged, {lost} lost, in {seconds:.0f} s")
    print(f"{after_crash:,} of {arguments.conversations * arguments.turns:,} turns after the crash")
    sys.exit(bool(lost))


if __name__ == "__main__":
    main()
