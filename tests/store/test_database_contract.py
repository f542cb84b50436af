"""What every backend of `Database` must do."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from midfold.store import open_database
from midfold.store.database import Document, StoreError

FIRST = ["CREATE TABLE things (name TEXT PRIMARY KEY, size BIGINT, ratio DOUBLE PRECISION)"]
SECOND = ["ALTER TABLE things ADD COLUMN body BYTEA"]
EVERY_KEY = range(2**62)


def run(database, sql, *parameters):
    return database.write(lambda transaction: transaction.execute(sql, parameters))


def test_values_and_literals_come_back_unchanged(database):
    database.migrate("things", [FIRST, SECOND])
    row = ("naïve 100% ? 🎉", 2**62, 0.1, b"\x00\xff")
    run(database, "INSERT INTO things VALUES (?, ?, ?, ?)", *row)
    assert database.read("SELECT * FROM things") == [row]
    assert database.read("SELECT 'why? 5%s', size FROM things WHERE ratio = ?", [0.1]) == [
        ("why? 5%s", 2**62)
    ]


def test_a_failed_write_leaves_nothing_and_the_store_still_works(database):
    database.migrate("things", [FIRST])

    def insert_twice(transaction):
        transaction.execute_many("INSERT INTO things (name) VALUES (?)", [["a"], ["b"]])
        transaction.execute("INSERT INTO things (name) VALUES ('a')")

    def give_up(transaction):
        transaction.execute("INSERT INTO things (name) VALUES ('c')")
        raise KeyError("the caller's own error")

    with pytest.raises(StoreError, match=r"(?i)unique"):
        database.write(insert_twice)
    with pytest.raises(KeyError):
        database.write(give_up)
    assert database.read("SELECT * FROM things") == []


def test_writers_take_turns(database, location):
    database.migrate("things", [FIRST])
    run(database, "INSERT INTO things (name, size) VALUES ('count', 0)")

    def increment(transaction):
        [(size,)] = transaction.execute("SELECT size FROM things")
        transaction.execute("UPDATE things SET size = ?", [size + 1])

    with closing(open_database(location)) as other, ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda each: each.write(increment), [database, other] * 30))
    assert database.read("SELECT size FROM things") == [(60,)]


def test_replicas_that_start_together_migrate_once(database, location):
    steps = [FIRST, ["INSERT INTO things (name) VALUES ('seed')"], SECOND]

    def start(_):
        with closing(open_database(location)) as replica:
            replica.migrate("things", steps)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(start, range(6)))
    assert database.read("SELECT name, body FROM things") == [("seed", None)]


def test_a_migration_is_whole_or_absent_and_a_newer_format_is_refused(database):
    database.migrate("things", [FIRST])
    with pytest.raises(StoreError):
        database.migrate("things", [FIRST, [*SECOND, "NOT SQL"]])
    database.migrate("things", [FIRST, SECOND])
    with pytest.raises(StoreError, match=r"format 2.*Upgrade"):
        database.migrate("things", [FIRST])


def test_the_text_index_finds_terms_and_fragments_within_a_range(database):
    index = database.text_index("things")
    database.migrate("things", [index.schema])
    many = " ".join(f"w{number}" for number in range(4_000))
    documents = [
        Document(1, "pool timeout req_1-a.b", "req_1-a.b"),
        Document(2, "pool 超时 reqx1-a.b", "reqx1-a.b"),
        Document(3, f"pool {many}", ""),
        Document(4, "", ""),
    ]
    database.write(lambda transaction: index.add(transaction, documents))

    assert index.with_terms(["pool"], EVERY_KEY, 2) == [3, 2]
    assert index.with_terms(["pool"], range(1, 3), 9) == [2, 1]
    assert index.with_terms(["pool", "超时"], EVERY_KEY, 9) == [2]
    assert index.with_terms(["w3999"], EVERY_KEY, 9) == [3]
    assert index.with_terms(["req_1-a.b"], EVERY_KEY, 9) == [1]
    assert index.with_terms(["req"], EVERY_KEY, 9) == []
    assert index.with_fragment("1-a.", EVERY_KEY, 9) == [2, 1]
    assert index.with_fragment("eq_1", EVERY_KEY, 9) == [1]

    database.write(lambda transaction: index.remove(transaction, documents[1:]))
    database.purge()
    assert index.with_terms(["pool"], EVERY_KEY, 9) == [1]
    assert index.with_fragment("1-a.", EVERY_KEY, 9) == [1]


def test_a_closed_store_says_so(database):
    database.close()
    with pytest.raises(StoreError, match="closed"):
        database.read("SELECT 1")
