"""Opens a user's file however it was saved, and says where it is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, TextIO

from midfold.errors import MidfoldError
from midfold.traces.readers import streams
from midfold.traces.readers.problems import Place, Unreadable


class Position(Place):
    """Stops at the first fault, since a score over part of a file would pass for the whole."""

    def __init__(self, path: Path, line: int | None = None) -> None:
        super().__init__()
        self.path = path
        self.line = line

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}" if self.line else str(self.path)

    def skip(self, reason: str) -> NoReturn:
        self.fail(reason)

    def fail(self, reason: str) -> NoReturn:
        raise MidfoldError(f"{self}: {reason}.")


@contextmanager
def open_text(position: Position) -> Iterator[TextIO]:
    try:
        with position.path.open("rb") as file:
            yield streams.decode(streams.unpacked(streams.counted(file), position.fail))
    except OSError as error:
        position.fail(f"it cannot be read ({error.strerror})")
    except Unreadable as error:
        position.fail(str(error))
