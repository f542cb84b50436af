"""A PostgreSQL server as the database, for many processes on many machines."""

import json
import logging
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from midfold.sequences import batched
from midfold.store.database import Database, Document, Row, StoreError, T, TextIndex, Transaction

RETRY_SECONDS = 30
MAX_CONNECTIONS = 8
TERMS_PER_ROW = 1_500  # keeps a tsvector under its limit of 1 MB

# Settings that the URL may override. A peer that vanishes is noticed in about half a minute.
_DEFAULTS = {
    "fallback_application_name": "midfold",
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# Writers take turns, as in the embedded store. One that stalls is cut off and frees the others.
_TAKE_TURN = """SELECT set_config('idle_in_transaction_session_timeout', '60s', true),
    set_config('lock_timeout', '90s', true), pg_advisory_xact_lock(hashtext('midfold'))"""
_LITERAL_OR_PLACEHOLDER = re.compile(r"'[^']*'|\?")

# The driver warns of each connection that it loses. What cannot be mended is raised here.
logging.getLogger("psycopg").addHandler(logging.NullHandler())

Connection = psycopg.Connection[Row]


class PostgresDatabase(Database):
    def __init__(self, url: str) -> None:
        self.location: Path | str | None = url
        self._settings: dict[str, Any] = _DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
        try:  # Once without the pool, which would take a wrong password for an outage.
            psycopg.connect(**self._settings).close()
        except psycopg.Error as error:
            raise self._failure(error) from None
        self._start_pool()

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._retrying(
            lambda connection: PostgresTransaction(connection).execute(sql, parameters)
        )

    def write(self, work: Callable[[Transaction], T]) -> T:
        def attempt(connection: Connection) -> T:
            with connection.transaction():
                connection.execute(_TAKE_TURN)
                return work(PostgresTransaction(connection))

        return self._retrying(attempt, writes=True)

    def text_index(self, name: str) -> TextIndex:
        return PostgresIndex(self, name)

    def purge(self) -> None:
        """Dead rows are left to autovacuum; the WAL and backups are beyond a client's reach."""

    def close(self) -> None:
        self._close()

    def _start_pool(self) -> None:
        self._writing = threading.RLock()  # Waiting writers would otherwise fill the pool.
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            kwargs={**self._settings, "autocommit": True, "prepare_threshold": None},
            configure=_read_committed,
            min_size=1,
            max_size=MAX_CONNECTIONS,
            timeout=1,
            reconnect_timeout=2,
            open=True,
        )
        self._close = weakref.finalize(self, _close_pool, self._pool, os.getpid())
        self._pid = os.getpid()  # Last, or another thread could still take the parent's pool.

    def _retrying(self, attempt: Callable[[Connection], T], writes: bool = False) -> T:
        if self._pid != os.getpid():  # A forked worker must not use its parent's sockets.
            self._start_pool()
        turn: AbstractContextManager[object] = self._writing if writes else nullcontext()
        deadline = None
        while True:
            try:
                with turn, self._pool.connection() as connection:
                    return attempt(connection)
            except psycopg.Error as error:
                deadline = deadline or time.monotonic() + RETRY_SECONDS
                if not _is_lost_connection(error) or time.monotonic() > deadline:
                    raise self._failure(error) from None
                time.sleep(0.05)

    def _failure(self, error: psycopg.Error) -> StoreError:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        if isinstance(error, PoolTimeout):
            cause = f"no connection for {RETRY_SECONDS} seconds"
        public = [self._settings.get(name) for name in ("user", "dbname", "host")]
        for secret in filter(None, map(self._settings.get, ["password", "sslpassword"])):
            if secret not in public:  # Masking the user's name would show that it is the password.
                cause = cause.replace(secret, "***")
        host, name = self._settings.get("host", "the local socket"), self._settings.get("dbname")
        where = f"{name!r} at {host}" if name else f"at {host}"
        return StoreError(f"Cannot use the PostgreSQL store {where}: {' '.join(cause.split())}.")


class PostgresTransaction:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        cursor = self._connection.execute(_translate(sql), list(parameters))
        return cursor.fetchall() if cursor.description else []

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if listed := list(rows):
            self._connection.cursor().executemany(_translate(sql), listed)


class PostgresIndex:
    """A table with two GIN indexes: over a tsvector of the terms, and over the ids' trigrams."""

    def __init__(self, database: Database, name: str) -> None:
        self._database = database
        self._table = table = f"{name}_search"
        short_backlog = "WITH (gin_pending_list_limit = 128)"  # Every search reads through it.
        self.schema = [
            "CREATE EXTENSION IF NOT EXISTS pg_trgm",
            f"CREATE TABLE {table} (key BIGINT NOT NULL, part INT NOT NULL, "
            "terms TSVECTOR NOT NULL, ids TEXT NOT NULL, PRIMARY KEY (key, part))",
            f"CREATE INDEX ON {table} USING gin (terms) {short_backlog}",
            # The extension may have been installed in a schema that is not on the search path.
            f"DO $$ BEGIN EXECUTE format('CREATE INDEX ON {table} USING gin (ids %s.gin_trgm_ops) "
            f"{short_backlog}', (SELECT extnamespace::regnamespace FROM pg_extension "
            "WHERE extname = 'pg_trgm')); END $$",
        ]

    def add(self, transaction: Transaction, documents: Sequence[Document]) -> None:
        rows = []
        for key, text, ids in documents:
            for part, terms in enumerate(batched(text.split(), TERMS_PER_ROW)):
                rows.append((key, part, " ".join(terms), "" if part else ids))
        transaction.execute_many(
            f"INSERT INTO {self._table} "
            "VALUES (?, ?, array_to_tsvector(string_to_array(?, ' ')), ?)",
            rows,
        )

    def remove(self, transaction: Transaction, documents: Sequence[Document]) -> None:
        keys = [document.key for document in documents]
        transaction.execute(f"DELETE FROM {self._table} WHERE key = ANY(?)", [keys])

    def with_terms(self, terms: Sequence[str], keys: range, limit: int) -> list[int]:
        query = " & ".join(f"'{term}'" for term in terms)
        return self._match("terms @@ CAST(? AS tsquery)", query, keys, limit)

    def with_fragment(self, fragment: str, keys: range, limit: int) -> list[int]:
        return self._match("ids LIKE ?", "%" + fragment.replace("_", r"\_") + "%", keys, limit)

    def _match(self, condition: str, value: str, keys: range, limit: int) -> list[int]:
        [(found,)] = self._database.read(
            f"SELECT CAST(json_agg(key) AS TEXT) FROM (SELECT key FROM {self._table} "
            f"WHERE {condition} AND key >= ? AND key < ? ORDER BY key DESC LIMIT ?) newest",
            [value, keys.start, keys.stop, limit],
        )
        return list(json.loads(found or "[]"))


def _parse(url: str) -> dict[str, Any]:
    """A URL that does not parse is never quoted: any part of it may be the password."""
    try:
        settings: dict[str, Any] = conninfo_to_dict("postgresql:" + url.partition(":")[2])
    except (psycopg.Error, UnicodeError):
        settings = {"port": "unreadable"}
    misplaced = "@" in settings.get("host", "") + settings.get("dbname", "")
    if misplaced or not re.fullmatch(r"[\d,]*", settings.get("port", "")):
        raise StoreError(
            "The store's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "In a password, write @ as %40, / as %2F, % as %25 and a space as %20."
        )
    return settings


def _read_committed(connection: Connection) -> None:
    """Whatever the server's default, a writer must see what the one before it committed."""
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED


def _close_pool(pool: ConnectionPool[Connection], owner: int) -> None:
    if owner == os.getpid():
        pool.close()


def _is_lost_connection(error: psycopg.Error) -> bool:
    if error.sqlstate:  # a connection exception, a shutdown, or a stalled writer cut off
        return error.sqlstate.startswith(("08", "57P0", "25P03"))
    return isinstance(error, psycopg.OperationalError) and not isinstance(error, PoolClosed)


@lru_cache(maxsize=256)
def _translate(sql: str) -> bytes:
    escaped = sql.replace("%", "%%")
    return _LITERAL_OR_PLACEHOLDER.sub(lambda m: "%s" if m[0] == "?" else m[0], escaped).encode()
