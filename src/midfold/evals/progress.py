"""A bar on a terminal. In a log, where a bar shows nothing, a line now and then."""

import time
from collections.abc import Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")

SECONDS_BETWEEN_LINES = 30


def show_progress(outcomes: Iterator[T], total: int, console: Console) -> Iterator[T]:
    if console.is_terminal and not console.quiet:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True, speed_estimate_period=600) as bar:
            yield from bar.track(outcomes, total, description="Probing")
        return
    last = time.monotonic()
    for done, outcome in enumerate(outcomes, 1):
        if time.monotonic() - last >= SECONDS_BETWEEN_LINES:
            console.print(f"Probed {done} of {total}.")
            last = time.monotonic()
        yield outcome
