"""The stores in which sessions keep their logs, so that forgetting can reach them."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from weakref import WeakSet

from midfold.memory.entry import digest
from midfold.store import open_database
from midfold.store.database import Database


class Logs:
    """A file's path is stored, for later processes. A URL is not: it may hold a password."""

    def __init__(self, own: Database) -> None:
        self._own = own
        self._locations: set[Path | str] = set()
        self._in_memory: WeakSet[Database] = WeakSet()

    def attach(self, database: Database) -> None:
        location = database.location
        if location is None:
            self._in_memory.add(database)
        elif location != self._own.location and location not in self._locations:
            if isinstance(location, Path) and location not in self._paths():
                sql = "INSERT INTO memory_logs VALUES (?) ON CONFLICT DO NOTHING"
                self._own.write(lambda transaction: transaction.execute(sql, [bytes(location)]))
            self._locations.add(location)

    def ids_in(self, database: Database) -> list[str]:
        """What tells this memory's logs from another's, in a store that both may use."""
        places = {self._own.location, database.location}
        return self._ids if len(places - {None}) == 2 else []

    @contextmanager
    def opened(self) -> Iterator[list[Database]]:
        """Memory's own store too. A file that has since been deleted is left out."""
        databases = list({self._own, *self._in_memory})
        with ExitStack() as stack:
            for location in (self._locations | self._paths()) - {self._own.location}:
                if isinstance(location, str) or location.exists():
                    databases.append(stack.enter_context(closing(open_database(location))))
            yield databases

    @cached_property
    def _ids(self) -> list[str]:
        """Stored, so that it outlasts a move. A new file in an old one's place gets the same."""
        own, sql = self._own, "SELECT id FROM memory_identities ORDER BY id"
        if not own.read(sql):
            id = digest(str(own.location) if isinstance(own.location, Path) else token_hex())
            insert = f"INSERT INTO memory_identities SELECT ? WHERE NOT EXISTS ({sql})"
            own.write(lambda transaction: transaction.execute(insert, [id]))
        return [id for (id,) in own.read(sql)]

    def _paths(self) -> set[Path]:
        rows = self._own.read("SELECT path FROM memory_logs")
        return {Path(os.fsdecode(path)) for (path,) in rows}
