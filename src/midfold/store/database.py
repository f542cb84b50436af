"""The little that the log, saved conversations and memory need from a database.

Their SQL keeps to what every backend speaks: `?` placeholders, TEXT, BIGINT, DOUBLE PRECISION,
BYTEA, `ON CONFLICT` and `RETURNING`. Text that may hold a NUL or a lone surrogate is stored as
ASCII JSON or as bytes.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from midfold.errors import MidfoldError

Row = tuple[Any, ...]
T = TypeVar("T")


class StoreError(MidfoldError):
    """The database cannot be opened, read or written."""


class Transaction(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...


class Database(Protocol):
    """Safe to share between threads, and beside other processes."""

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Do all of `work` durably, or none of it, as if no other writer ran.

        After a lost connection it is run again, so it must be safe to repeat.
        """

    def migrate(self, part: str, steps: Sequence[Sequence[str]]) -> None:
        """Bring one part's tables up to date. Its format version is its number of steps."""

    def close(self) -> None: ...


def apply_steps(transaction: Transaction, part: str, steps: Sequence[Sequence[str]]) -> None:
    """Run the migration steps that `part` lacks, and refuse a format from a later release."""
    transaction.execute(
        "CREATE TABLE IF NOT EXISTS midfold_format (part TEXT PRIMARY KEY, version BIGINT NOT NULL)"
    )
    found = transaction.execute("SELECT version FROM midfold_format WHERE part = ?", [part])
    version = found[0][0] if found else 0
    if version > len(steps):
        raise StoreError(
            f"This store's {part} is in format {version}, and this Midfold reads up to format "
            f"{len(steps)}. Upgrade Midfold to open it."
        )
    if version == len(steps):
        return
    for step in steps[version:]:
        for statement in step:
            transaction.execute(statement)
    transaction.execute(
        "INSERT INTO midfold_format VALUES (?, ?) "
        "ON CONFLICT (part) DO UPDATE SET version = excluded.version",
        [part, len(steps)],
    )
