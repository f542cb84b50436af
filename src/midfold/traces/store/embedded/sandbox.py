"""Gives untrusted queries a process of their own, so that their limits are hard ones.

DuckDB checks time and memory between its operators. One call such as range(1000000000) passes
both limits unchecked, and would take a server down with it.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress

from midfold.traces.store import untrusted
from midfold.traces.store.base import QueryError, Table
from midfold.traces.store.embedded.untrusted_sql import UntrustedQuery, run_untrusted

_GRACE_SECONDS = 2  # for DuckDB to stop by itself, which saves the process for the next query


class Sandbox:
    """Starts a process when none is idle, and keeps it for later queries."""

    def __init__(self) -> None:
        self._idle: list[subprocess.Popen[bytes]] = []
        weakref.finalize(self, _stop_all, self._idle)

    def run(self, query: UntrustedQuery) -> Table:
        process = self._borrow()
        deadline = time.monotonic() + query.limits.seconds
        timer = threading.Timer(query.limits.seconds + _GRACE_SECONDS, process.kill)
        timer.start()
        try:
            answer = _exchange(process, query)
        except BaseException as error:
            _stop_all([process])
            if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise
            is_late = time.monotonic() > deadline
            raise QueryError(
                untrusted.OUT_OF_TIME if is_late else untrusted.OUT_OF_MEMORY
            ) from None
        finally:
            timer.cancel()
        self._idle.append(process)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        _stop_all(self._idle)

    def _borrow(self) -> "subprocess.Popen[bytes]":
        with suppress(IndexError):
            while (process := self._idle.pop()).poll() is not None:
                _stop_all([process])
            return process
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # NumPy reserves memory per thread.
        )
        assert process.stdout
        if not process.stdout.read(1):  # The time that it takes to start is not the query's.
            _stop_all([process])
            raise ChildProcessError("the process that runs queries did not start")
        return process


def _exchange(process: "subprocess.Popen[bytes]", query: UntrustedQuery) -> Table | Exception:
    assert process.stdin and process.stdout
    pickle.dump(query, process.stdin)
    process.stdin.flush()
    answer: Table | Exception = pickle.load(process.stdout)
    return answer


def _stop_all(processes: list["subprocess.Popen[bytes]"]) -> None:
    while processes:
        with suppress(OSError), processes.pop() as process:
            process.kill()


def _answer(query: UntrustedQuery) -> Table | Exception:
    if sys.platform == "linux":  # Other systems accept this limit and ignore it, or lack it.
        import resource

        # Beside what DuckDB counts, there are the interpreter, thread stacks and the result.
        ceiling = query.limits.memory_bytes + 2**30
        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_DATA, (ceiling, ceiling))
    try:
        return run_untrusted(query)
    except MemoryError:
        return QueryError(untrusted.OUT_OF_MEMORY)
    except Exception as error:
        return error


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # Nothing that a library prints may get among the answers.
        answers.write(b".")
        while True:
            answers.flush()
            pickle.dump(_answer(pickle.load(sys.stdin.buffer)), answers)


if __name__ == "__main__":
    _serve()
