"""The little that Midfold needs from a database.

A caller's SQL keeps to what every backend speaks: `?` placeholders, TEXT, BIGINT, DOUBLE PRECISION,
BYTEA, `ON CONFLICT` and `RETURNING`. Text that may hold a NUL or a lone surrogate is stored as
ASCII JSON or as bytes.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from midfold.errors import MidfoldError

Row = tuple[Any, ...]
Read = Callable[[str, Sequence[Any]], list[Row]]  # a database's `read`, or `execute` in a write
T = TypeVar("T")


class StoreError(MidfoldError):
    """The database cannot be opened, read or written."""


class Transaction(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...


# One format version: statements, and functions for what SQL cannot do.
Migration = Sequence[str | Callable[[Transaction], None]]


class Document(NamedTuple):
    """Terms and ids are in lower case: letters, digits and `-_.`, with spaces between them."""

    key: int
    terms: str
    ids: str


class TextIndex(Protocol):
    """The backend's own search: full-text over terms, and trigram over ids."""

    @property
    def schema(self) -> Sequence[str]:
        """The statements that create it, for a migration step."""

    def add(self, transaction: Transaction, documents: Sequence[Document]) -> None: ...

    def remove(self, transaction: Transaction, documents: Sequence[Document]) -> None:
        """Each document must be exactly as it was added."""

    def with_terms(self, terms: Sequence[str], keys: range, limit: int) -> list[int]:
        """The keys of the documents that hold all of `terms`, from the highest down."""

    def with_fragment(self, fragment: str, keys: range, limit: int) -> list[int]:
        """The same, for documents with an id that contains these three or more characters."""


@runtime_checkable
class Database(Protocol):
    """Safe to share between threads, and beside other processes, forked ones too."""

    location: Path | str | None  # an absolute path or a URL, by which it can be opened again

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Do all of `work` durably, or none of it, as if no other writer ran.

        After a lost connection it is run again, so it must be safe to repeat.
        """

    def migrate(self, part: str, steps: Sequence[Migration]) -> None:
        """Bring one part's tables up to date. Its format version is its number of steps.

        Tables that are current need no write, so opening a store does not wait for its writers.
        """
        with suppress(StoreError):  # A new database has no table of versions.
            if self.read(_VERSION, [part]) == [(len(steps),)]:
                return
        self.write(lambda transaction: _apply_steps(transaction, part, steps))

    def text_index(self, name: str) -> TextIndex: ...

    def purge(self) -> None:
        """Wipe what was deleted from the bytes on disk, as far as a client can."""

    def close(self) -> None: ...


def placeholders(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


_VERSION = "SELECT version FROM midfold_format WHERE part = ?"


def _apply_steps(transaction: Transaction, part: str, steps: Sequence[Migration]) -> None:
    """Run the migration steps that `part` lacks, and refuse a format from a later release."""
    transaction.execute(
        "CREATE TABLE IF NOT EXISTS midfold_format (part TEXT PRIMARY KEY, version BIGINT NOT NULL)"
    )
    found = transaction.execute(_VERSION, [part])
    version = found[0][0] if found else 0
    if version > len(steps):
        raise StoreError(
            f"This store holds its {part} in format {version}, and this Midfold reads up to format "
            f"{len(steps)}. Upgrade Midfold to open it."
        )
    if version == len(steps):
        return
    for step in steps[version:]:
        for statement in step:
            if callable(statement):
                statement(transaction)
            else:
                transaction.execute(statement)
    transaction.execute(
        "INSERT INTO midfold_format VALUES (?, ?) "
        "ON CONFLICT (part) DO UPDATE SET version = excluded.version",
        [part, len(steps)],
    )
