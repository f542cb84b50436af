"""Segments, compaction, crashes, and the guard around the files."""

import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midfold.store.database import StoreError
from midfold.traces.store import open_spans, untrusted
from midfold.traces.store.base import QueryError, Selection
from midfold.traces.store.embedded import segments
from tests.span_store.backends import SAMPLE, span


@pytest.fixture
def store(tmp_path):
    with open_spans(tmp_path) as store:
        yield store


@pytest.fixture
def eager_compaction(monkeypatch):
    monkeypatch.setattr(segments, "MERGE_AT", 3)
    monkeypatch.setattr(segments, "RETIRED_SECONDS", 0)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """One store for many queries, since each store starts a process to run them."""
    folder = tmp_path_factory.mktemp("filled")
    with open_spans(folder) as store:
        store.add(SAMPLE, source="sample")
        yield store, folder


def files(folder):
    return list(folder.glob("segments/*.parquet"))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM '{segment}'",
        "SELECT * FROM read_parquet('{folder}/segments/*')",
        "SELECT * FROM parquet_metadata('{segment}')",
        "SELECT (SELECT content FROM read_blob('{segment}'))",
        "SELECT * FROM read_text('{folder}/manifest.db')",
        "SELECT * FROM query('FROM ''{segment}''')",
        'WITH "{segment}" AS (FROM "{segment}") FROM "{segment}"',
        "WITH duckdb_views AS (FROM duckdb_views) FROM duckdb_views",
        "WITH gone AS (DELETE FROM annotations RETURNING *) FROM gone",
        "SELECT span_id.stats() FROM spans",
        "DESCRIBE '{segment}'",
        "SUMMARIZE '{segment}'",
        "EXPLAIN ANALYZE FROM spans",
        "COPY spans TO '{folder}/segments/copy.csv'",
        "ATTACH '{folder}/segments/new.db'",
    ],
)
def test_sql_reaches_the_files_only_through_its_tables(filled, query):
    store, folder = filled
    before = set(folder.rglob("*"))
    with pytest.raises(QueryError, match=r"cannot be read|plainer|Only one|not allowed|tables are"):
        store.within(["cc33"]).query(query.format(segment=files(folder)[0], folder=folder))
    assert set(folder.rglob("*")) == before


def test_the_usual_table_functions_and_recursion_work(filled):
    store, _ = filled
    keys = "SELECT key FROM spans, json_each(attributes) WHERE is_error ORDER BY key"
    assert store.query(keys).rows == [("db.statement",), ("url",)]
    below = (
        "WITH RECURSIVE below AS (SELECT 'a1' AS id UNION ALL "
        "SELECT span_id FROM spans JOIN below ON parent_id = id) SELECT count(*) FROM below"
    )
    assert store.query(below).rows == [(2,)]
    assert store.query("DESCRIBE spans").rows[0][0] == "trace_id"
    odd = "SELECT 1.50, 'nan'::DOUBLE, DATE '2026-01-31', 'a'::BLOB, {'k': [1]}"
    assert store.query(odd).rows == [(1.5, None, "2026-01-31", "a", {"k": [1]})]


def test_one_huge_value_cannot_pass_the_limits(store, monkeypatch):
    monkeypatch.setattr(untrusted, "LIMITS", untrusted.QueryLimits(seconds=1, memory_bytes=2**26))
    with pytest.raises(QueryError, match=r"too much memory|time limit"):
        store.query("SELECT len(range(400000000))")
    assert store.query("SELECT 1").rows == [(1,)]


@settings(max_examples=12)
@given(key=st.sampled_from(["input.value", "a/b~", "", "0", "é", "*"]), text=st.text(min_size=1))
def test_a_text_that_is_also_an_attribute_comes_back_whole(store, key, text):
    long = text * 300
    attributes = json.dumps({key: long, "out": text})
    original = span(ascii((key, text)), input=long, output=text, attributes=attributes)
    store.add([original], source="any")
    assert store.find(Selection(trace_ids=[original.trace_id])) == [original]


def test_readers_see_every_span_once_while_segments_are_merged(store, tmp_path, eager_compaction):
    def write():
        with open_spans(tmp_path) as writer:
            for number in range(30):
                writer.add([span(f"t{number}")], source="live")

    writing = threading.Thread(target=write)
    writing.start()
    counts = []
    while writing.is_alive():
        totals = store.totals()
        assert totals.spans == totals.traces
        counts += [totals.spans, store.query("SELECT count(span_id) FROM spans").rows[0][0]]
    assert counts == sorted(counts)
    assert store.totals().spans == 30
    assert len(files(tmp_path)) < 12


def test_a_file_left_by_a_crash_is_ignored_then_removed(store, tmp_path, eager_compaction):
    store.add(SAMPLE[:1], source="one")
    litter = tmp_path / "segments" / "half-written.parquet"
    litter.write_bytes(b"PAR1")
    assert store.totals().spans == 1
    for number in range(3):
        store.add([span(f"t{number}")], source="more")
    assert not litter.exists()


def test_pruned_text_leaves_the_disk_at_once(store, tmp_path):
    store.add([span(name="a secret")], source="one")
    store.add(SAMPLE, source="two")
    store.prune(sources=["one"])
    assert len(files(tmp_path)) == 1
    assert store.find(Selection(name="secret")) == []


def test_a_damaged_segment_is_named(store, tmp_path):
    store.add(SAMPLE, source="sample")
    [file] = files(tmp_path)
    file.write_bytes(b"not Parquet any more")
    for read in (store.totals, lambda: store.query("FROM spans")):
        with pytest.raises(StoreError, match=file.name):
            read()


def test_a_newer_format_is_refused(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "manifest.db", isolation_level=None)) as manifest:
        manifest.execute("UPDATE midfold_format SET version = 99")
    with pytest.raises(StoreError, match="Upgrade Midfold"):
        open_spans(tmp_path)


def test_it_needs_neither_pandas_nor_pyarrow():
    program = (
        "import sys; sys.modules.update(pandas=None, pyarrow=None)\n"
        "from midfold.traces.span import Span\n"
        "from midfold.traces.store import open_spans\n"
        "store = open_spans()\n"
        "store.add([Span('t', 's', None, 'n', None, 'llm', 1, 2)], source='x')\n"
        "print(store.query('SELECT duration_ns FROM spans').rows)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[(2,)]\n"


def test_the_store_is_for_its_owner_alone(tmp_path):
    with open_spans(tmp_path / "new" / "traces") as store:
        store.add(SAMPLE, source="sample")
        store.prune(before_ns=SAMPLE[2].start_ns)
        modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in tmp_path.rglob("*")}
    assert modes == {(True, 0o700), (False, 0o600)}
