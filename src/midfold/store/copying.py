"""Copies a table's rows from one database to another that has the same table."""

from collections.abc import Iterator, Sequence

from midfold.store.database import Database, Row, placeholders

PAGE = 200


def copy_table(
    origin: Database, target: Database, table: str, key: Sequence[str], may_change: bool
) -> tuple[int, int]:
    """How many rows the origin has, and how many of them the target then has. Safe to repeat.

    `key` is the primary key: the table's first columns. Rows that are there already stay. If
    rows `may_change`, one that differs has not arrived.
    """
    [(expected,)] = origin.read(f"SELECT COUNT(*) FROM {table}")
    arrived = 0
    for rows in _pages(origin, table, key):
        _insert(target, table, rows)
        wanted = ", ".join([f"({placeholders(key)})"] * len(rows))
        found = target.read(
            f"SELECT {'*' if may_change else 1} FROM {table} "
            f"WHERE ({', '.join(key)}) IN (VALUES {wanted})",
            [value for row in rows for value in row[: len(key)]],
        )
        arrived += len(set(found) & set(rows)) if may_change else len(found)
    return expected, arrived


def _pages(database: Database, table: str, key: Sequence[str]) -> Iterator[list[Row]]:
    columns = ", ".join(key)
    after: Row = ()
    where = ""
    while rows := database.read(
        f"SELECT * FROM {table} {where} ORDER BY {columns} LIMIT {PAGE}", after
    ):
        yield rows
        where, after = f"WHERE ({columns}) > ({placeholders(key)})", rows[-1][: len(key)]


def _insert(database: Database, table: str, rows: list[Row]) -> None:
    sql = f"INSERT INTO {table} VALUES ({placeholders(rows[0])}) ON CONFLICT DO NOTHING"
    database.write(lambda transaction: transaction.execute_many(sql, rows))
