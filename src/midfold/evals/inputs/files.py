"""Opens a user's file however it was saved, and says where it is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TextIO, TypeVar

from pydantic import BaseModel, ValidationError

from midfold.errors import MidfoldError
from midfold.files import streams
from midfold.files.problems import Place, Unreadable
from midfold.files.text import decode

Model = TypeVar("Model", bound=BaseModel)


class Position(Place):
    """Stops at the first fault, since a score over part of a file would pass for the whole."""

    def __init__(self, source: Path | str, line: int | None = None) -> None:
        super().__init__()
        self.source, self.line = source, line

    def fail(self, reason: str) -> NoReturn:
        raise MidfoldError(f"{self.source}{f', line {self.line}' if self.line else ''}: {reason}.")

    skip = fail

    def load(self, model: type[Model], record: Any) -> Model:
        """A fault in a field is told in the words of that field's description."""
        try:
            return model.model_validate(record)
        except ValidationError as invalid:
            error, fields = invalid.errors()[0], model.model_fields
            if not error["loc"]:
                self.fail(str(error["ctx"].get("error", "expected keys and their values")))
            if (key := str(error["loc"][0])) not in fields:
                self.fail(f"`{key}` is not one of {', '.join(fields)}")
            self.fail(f"`{key}` must be {fields[key].description}")


@contextmanager
def open_text(position: Position) -> Iterator[TextIO]:
    try:
        with Path(position.source).open("rb") as file:
            yield decode(streams.unpacked(streams.counted(file), position.fail))
    except OSError as error:
        position.fail(f"it cannot be read ({error.strerror})")
    except Unreadable as error:
        position.fail(str(error))
