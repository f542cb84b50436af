"""One small database interface, on SQLite or PostgreSQL. Its callers bring their own tables."""

import os
import re
from pathlib import Path

from midfold.distribution import install_command
from midfold.store.database import Database, StoreError
from midfold.store.sqlite import SqliteDatabase

Location = str | os.PathLike[str] | None

_SCHEME = re.compile(r"\s*([A-Za-z][\w+.:-]+?):/")  # two letters at least, unlike a drive's
_QUOTED_URL = re.compile(r"\W+postgres(?:ql)?:/", re.IGNORECASE)
_KEYWORDS = re.compile(r"(?:^|\s)(?:host|dbname|password)\s*=")


def open_database(location: Location | Database) -> Database:
    """Open a file path or a URL. With neither, the database lives in memory."""
    if isinstance(location, Database):
        return location
    if location is None or location == ":memory:":
        return SqliteDatabase(None)
    if not isinstance(location, str | os.PathLike) or not os.fspath(location):
        raise StoreError("A store is a file path, a postgresql:// URL, or None for memory.")
    text = os.fspath(location)
    scheme = _SCHEME.match(text)
    if scheme and scheme[1].lower() in ("postgres", "postgresql"):
        return _open_postgres(text.strip())
    if scheme or _KEYWORDS.search(text):  # The rest is not repeated: it may hold a password.
        kind = f"a {scheme[1]}:// URL" if scheme else "a list of connection keywords"
        raise StoreError(f"A store is a file path or a postgresql:// URL, not {kind}.")
    if "://" in text or _QUOTED_URL.match(text):
        raise StoreError("A store is a file path or a bare URL, with no quotes or text before it.")
    return SqliteDatabase(Path(text).expanduser())


def _open_postgres(url: str) -> Database:
    try:
        from midfold.store.postgres import PostgresDatabase
    except ImportError as error:
        raise StoreError(
            f"A PostgreSQL store needs the postgres extra: {install_command('postgres')}."
        ) from error
    return PostgresDatabase(url)
