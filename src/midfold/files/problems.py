"""How a reader reports what it cannot read, so that the rest still imports."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from midfold.errors import MidfoldError

T = TypeVar("T")
Record = dict[str, Any]
Skip = Callable[[str], None]  # Is told why one record, line or span was left out.


class Unreadable(MidfoldError):
    """Input that cannot be read as what it should be."""


# Readers take fields as their format defines them. These arise when a field is something else.
MALFORMED = (
    Unreadable,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)
TOO_DEEP = "nested too deeply (the limit is 250 levels)"


class Place:
    """Where reading has got to in one source, and what was skipped on the way."""

    MAX_NAMED = 10

    def __init__(self) -> None:
        self.line: int | None = None
        self.skipped = 0
        self.named: list[tuple[int | None, str]] = []  # the first few, as (line, reason)

    def skip(self, reason: str) -> None:
        self.skipped += 1
        is_news = sum(reason == earlier for _, earlier in self.named) < 3
        if is_news and len(self.named) < self.MAX_NAMED:
            self.named.append((self.line, reason))


def refuse(reason: str) -> None:
    """The `Skip` of a caller who wants all or nothing."""
    raise Unreadable(reason)


def explain(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    if isinstance(error, RecursionError):
        return TOO_DEEP
    return f"a field has the wrong type or value ({str(error)[:120]})"


def each(records: Iterable[Any], convert: Callable[[Any], T], skip: Skip) -> Iterator[T]:
    """Convert the records one by one, and skip those that are malformed."""
    for record in records:
        try:
            converted = convert(record)
        except MALFORMED as error:
            skip(explain(error))
        else:
            yield converted


def quoted(value: Any) -> str:
    """A value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
