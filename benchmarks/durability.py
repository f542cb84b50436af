"""Kills the server under load, then fills its disk, and counts acknowledged spans that were lost.

The disk is a small tmpfs, which needs root on Linux; pass --disk for a small one of your own.

    python -m benchmarks.durability [--kills 20] [--disk FOLDER]
"""

import argparse
import http.client
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.cli import midfold_json
from tests.support.server import llm_request, serving, span_ids

SENDERS = 4
SEEDS = itertools.count()


def send_until_refused(server):
    """The ids that were acknowledged, and the request that was not, with its response if any."""
    acknowledged = set()
    while True:
        seed = next(SEEDS)
        request, response = llm_request(seed, 1 + seed % 100), None
        with suppress(OSError, http.client.HTTPException):
            response = server.export(request.SerializeToString())
        if response is None or response.status != 200:
            return acknowledged, request, response
        acknowledged |= span_ids(request)


def check(home, acknowledged, label):
    """Opens the store in a new process, and reads every span's text too."""
    query = "SELECT span_id, length(input || attributes) FROM spans"
    rows = midfold_json("sql", query, env=os.environ | {"MIDFOLD_HOME": str(home)})
    stored = {row["span_id"] for row in rows}
    lost, doubled = len(acknowledged - stored), len(rows) - len(stored)
    print(f"{label}: {len(acknowledged):,} acknowledged, {lost} lost, {doubled} doubled")
    if lost or doubled or not acknowledged:
        sys.exit(1)


def resend(server, request):
    assert server.export(request.SerializeToString()).status == 200
    return span_ids(request)


def kill_under_load(home, kills):
    rng, acknowledged, unanswered = random.Random(0), set(), []
    for _ in range(kills):
        with serving(env={"MIDFOLD_HOME": home}) as server, ThreadPoolExecutor(SENDERS) as pool:
            acknowledged.update(*(resend(server, request) for request in unanswered))
            senders = [pool.submit(send_until_refused, server) for _ in range(SENDERS)]
            time.sleep(rng.uniform(0.3, 1.2))
            server.process.kill()
            ids, unanswered, _ = zip(*(sender.result() for sender in senders), strict=True)
            acknowledged.update(*ids)
    check(home, acknowledged, f"{kills} kills")


def fill_disk(disk):
    home, ballast, filler = disk / "home", disk / "ballast", disk / "filler"
    ballast.write_bytes(bytes(4 * 2**20))
    with serving(env={"MIDFOLD_HOME": home}) as server:
        acknowledged, request, response = send_until_refused(server)
        print(f"full disk: status {response.status}, Retry-After {response.headers['Retry-After']}")
        fill_to_the_brim(filler)
        check(home, acknowledged, "full disk, while serving")
        ballast.unlink()
        acknowledged |= resend(server, request)
    check(home, acknowledged, "with room again")  # Closing frees SQLite's side files.
    fill_to_the_brim(filler)
    check(home, acknowledged, "full disk, after a stop")
    pruned = midfold_json("prune", "--import", "otlp", env=os.environ | {"MIDFOLD_HOME": str(home)})
    print(f"full disk: prune deleted {pruned['spans']:,} spans")


def fill_to_the_brim(file):
    with suppress(OSError), file.open("ab", buffering=0) as opened:
        while True:
            opened.write(bytes(4096))


@contextmanager
def small_disk(folder):
    with tempfile.TemporaryDirectory(dir=folder) as disk:
        if not folder:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], check=True)
        try:
            yield Path(disk)
        finally:
            if not folder:
                subprocess.run(["umount", disk], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--disk", help="a folder on a small file system, which will be filled")
    options = parser.parse_args()
    for name in ("MIDFOLD_TRACES", "MIDFOLD_STORE", "MIDFOLD_TOKEN"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as home:
        kill_under_load(home, options.kills)
    with small_disk(options.disk) as disk:
        fill_disk(disk)


if __name__ == "__main__":
    main()
