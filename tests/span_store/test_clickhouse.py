"""URLs, passwords, the guard around other tables, and the Collector's table."""

import socket
import traceback

import pytest

from midfold.store.database import StoreError
from midfold.traces.store import open_spans
from midfold.traces.store.base import Annotation, QueryError
from midfold.traces.store.clickhouse.address import Address
from tests.span_store.backends import SAMPLE, T0, compact, fill_collector_table, span
from tests.support.clickhouse import PASSWORD


@pytest.fixture(scope="module")
def guarded(clickhouse):
    clickhouse.run("CREATE TABLE default.salaries ENGINE = Memory AS SELECT 1 AS amount")
    with open_spans(clickhouse.url("default")) as store:
        store.add(SAMPLE, source="sample")
        yield store.within(["cc33"])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM midfold_spans",
        "SELECT * FROM (SELECT 1) AS one, default.salaries",
        "WITH salaries AS (SELECT * FROM salaries) SELECT * FROM salaries",
        "SELECT 1 IN salaries",
        "SELECT globalNotIn(1, default.salaries)",
        "SELECT count() OVER (PARTITION BY (SELECT amount FROM salaries))",
        "SELECT * FROM merge('default', '.*')",
        "SELECT * FROM file('{file}', 'LineAsString')",
        "SELECT file('{file}')",
        "SELECT arrayMap(file, ['{file}'])",
        "SELECT * APPLY(file) FROM (SELECT '{file}')",
        "SELECT * FROM (SELECT 1 SETTINGS max_execution_time = 0)",
        "SELECT * FROM (EXPLAIN SELECT 1)",
        'SELECT 1 AS "two\nlines"',
        "SELECT 1 FORMAT CSV",
        "SELECT 1 INTO OUTFILE '{file}.out'",
    ],
)
def test_sql_reaches_no_other_table_and_no_file(guarded, tmp_path, query):
    file = tmp_path / "notes.txt"
    file.write_text("private")
    with pytest.raises(QueryError, match=r"cannot be read|not allowed|After IN|plainer"):
        guarded.query(query.format(file=file))
    assert list(tmp_path.iterdir()) == [file]


def test_a_read_only_user_can_read(guarded, clickhouse):
    with open_spans(clickhouse.url("default", user="readonly2")) as store:
        assert store.query("SELECT count(*) FROM spans").rows == [(4,)]
        with pytest.raises(StoreError, match="readonly"):
            store.add([span()], source="more")
    with pytest.raises(StoreError, match="needs readonly = 2"):
        open_spans(clickhouse.url("default", user="readonly1"))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("clickhouse://db/traces", ("db", None, "default", "", False)),
        ("https://me:p%40ss@db:8443/traces", ("db", 8443, "me", "p@ss", True)),
        ("clickhouses://me:a/b#c@d?e@db/traces?table=t", ("db", None, "me", "a/b#c@d?e", True)),
        ("http://[::1]:81/traces?user=me&password=p@ss", ("[::1]", 81, "me", "p@ss", False)),
    ],
)
def test_addresses(url, expected):
    address = Address.parse(url)
    names = ("host", "port", "username", "password", "secure")
    assert tuple(address.client_options[name] for name in names) == expected
    assert address.database == "traces"
    assert "@" not in repr(address)


def test_no_failure_shows_the_password(clickhouse, caplog):
    secret = "hunter2"
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        failures = {
            clickhouse.url("default", password=secret): "is wrong",
            f"clickhouse://me:{secret}@127.0.0.1:{reserved.getsockname()[1]}/db": "refused",
            f"clickhouse://me:{secret}": "not of the form",
            f"clickhouse://me:{secret}@/db": "no host",
            f"{clickhouse.url('default')}?passwd={secret}": "only the options",
            f"mysql://me:{secret}@db/traces": "a folder or a clickhouse:// URL",
        }
        for url, cause in failures.items():
            with pytest.raises(StoreError, match=cause) as caught:
                open_spans(url)
            shown = "".join(traceback.format_exception(caught.value)) + caplog.text
            assert secret not in shown
            assert PASSWORD not in shown


def test_a_newer_format_is_refused(clickhouse):
    open_spans(clickhouse.url("newer")).close()
    clickhouse.run("ALTER TABLE newer.midfold_spans MODIFY COMMENT 'Midfold format 3'")
    with pytest.raises(StoreError, match="Upgrade Midfold"):
        open_spans(clickhouse.url("newer"))


def test_the_engine_can_run_in_process(clickhouse):
    with open_spans(f"chdb://{clickhouse.folder}?database=in_process") as store:
        store.add(SAMPLE, source="sample")
        assert store.query("SELECT count(*) FROM spans").rows == [(4,)]
        assert store.add([span()], source="after a read-only query").spans == 1


def test_the_collectors_table_is_only_read(clickhouse):
    with open_spans(fill_collector_table(clickhouse, "untouched", SAMPLE)) as store:
        for write in (
            lambda: store.add([span()], source="more"),
            lambda: store.annotate([Annotation("n", "aa11", None, "v")]),
            lambda: store.prune(before_ns=2 * T0),
        ):
            with pytest.raises(StoreError, match="only reads it"):
                write()
    assert clickhouse.run("SHOW TABLES FROM untouched").data().split() == ['"otel_traces"']


def test_an_older_collectors_spellings_and_other_conventions(clickhouse):
    exception = {"name": "exception", "time_ns": T0, "attributes": {"exception.message": "boom"}}
    spans = [
        span(span_id="1", events=compact([exception])),
        span(span_id="2", attributes=compact({"openinference.span.kind": "RETRIEVER"})),
        span(span_id="3", attributes=compact({"gen_ai.operation.name": "execute_tool"})),
        span(
            span_id="4", attributes=compact({"llm.model_name": "m", "llm.token_count.prompt": "x"})
        ),
    ]
    older = {"SpanKind": "SPAN_KIND_PRODUCER", "StatusCode": "STATUS_CODE_ERROR"}
    with open_spans(fill_collector_table(clickhouse, "older", spans, **older)) as store:
        found = store.find()
    assert [each.kind for each in found] == ["producer", "retriever", "tool", "llm"]
    assert (found[0].is_error, found[0].status_message) == (True, "boom")
    assert found[3].input_tokens is None


@pytest.mark.parametrize(
    ("table", "cause"), [("absent", "no table"), ("salaries", "lacks Timestamp")]
)
def test_a_table_that_is_not_the_collectors(guarded, clickhouse, table, cause):
    with pytest.raises(StoreError, match=cause):
        open_spans(f"{clickhouse.url('default')}?table={table}")
