"""In a process of its own: forking one with pytest's threads in it would be unsafe."""

import os
import stat
import subprocess
import sys

import pytest

from midfold import Memory

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and file modes")

SCRIPT = """
import multiprocessing, sys, threading
from midfold import Memory
location, child_uses = sys.argv[1:]
context = multiprocessing.get_context("fork")

def write(memory, who):
    for number in range(20):
        memory.remember(f"{who} {number}")

def child(opened, closed):
    own = memory if child_uses == "inherited" else Memory(location)
    write(own, "early")
    opened.set()
    closed.wait()
    write(own, "late")

opened, closed = context.Event(), context.Event()
with Memory(location) as memory:
    write(memory, "before")
    busy = threading.Thread(target=write, args=(memory, "meanwhile"))
    busy.start()
    process = context.Process(target=child, args=(opened, closed))
    process.start()
    opened.wait()
    busy.join()
    write(memory, "after")
closed.set()
process.join()
sys.exit(process.exitcode)
"""


@pytest.mark.parametrize("child_uses", ["inherited", "its own"])
def test_a_fork_loses_no_write_of_parent_or_child(location, child_uses):
    subprocess.run([sys.executable, "-c", SCRIPT, location, child_uses], check=True, timeout=100)
    with Memory(location) as memory:
        assert len(memory.entries()) == 100


def test_a_new_store_and_its_folders_are_for_their_owner_alone(tmp_path):
    with Memory(tmp_path / "a" / "b" / "m.db") as memory:
        memory.remember("private")
        made = [tmp_path / "a", *(tmp_path / "a").rglob("*")]
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in made}
    assert modes == {"a": 0o700, "b": 0o700, "m.db": 0o600, "m.db-wal": 0o600, "m.db-shm": 0o600}
