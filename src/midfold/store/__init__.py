"""The database behind the conversation log, saved conversations and memory."""

import os
from pathlib import Path

from midfold.store.database import Database
from midfold.store.sqlite import SqliteDatabase

Location = str | os.PathLike[str] | None


def open_database(location: Location) -> Database:
    """Open a file path or a URL. With neither, the database lives in memory."""
    if location is None or location == ":memory:":
        return SqliteDatabase(None)
    return SqliteDatabase(Path(location).expanduser())
