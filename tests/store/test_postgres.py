"""What only a server can do wrong: refuse, drop a connection, restart."""

import logging
import subprocess
import sys
import traceback
from contextlib import closing, contextmanager

import pytest

from benchmarks import postgres_replicas, postgres_restart
from midfold.store import open_database
from midfold.store.database import StoreError
from midfold.traces.store import open_spans
from tests.page.site import site
from tests.support.postgres import PASSWORD


@pytest.fixture
def url(postgres):
    return postgres.new_store()


def test_a_write_that_loses_its_connection_is_done_once_and_whole(postgres, url):
    attempts = []

    def work(transaction):
        transaction.execute("INSERT INTO things VALUES ('first')")
        attempts.append(transaction.execute("SELECT pg_backend_pid()")[0][0])
        if len(attempts) == 1:
            postgres.administer(f"SELECT pg_terminate_backend({attempts[0]}, 5000)")
        transaction.execute("INSERT INTO things VALUES ('second')")

    with closing(open_database(url)) as database:
        database.migrate("things", [["CREATE TABLE things (name TEXT)"]])
        database.write(work)
        assert database.read("SELECT name FROM things ORDER BY name") == [("first",), ("second",)]
    assert len(attempts) == 2


def test_conversations_outlive_a_crash_of_the_server(postgres):
    acknowledged, lost, after_crash = postgres_restart.run(postgres, conversations=10, turns=10)
    assert (acknowledged, lost) == (190, 0)
    assert after_crash > 0


def test_an_outage_ends_in_an_error_without_the_password_and_then_mends(
    postgres, url, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG, "psycopg")
    with closing(open_database(url)) as database:
        postgres.stop("fast")
        try:
            with monkeypatch.context() as patch:
                patch.setattr("midfold.store.postgres.RETRY_SECONDS", 0)
                with pytest.raises(StoreError, match="Cannot use the PostgreSQL store") as lost:
                    database.read("SELECT 1")
            with pytest.raises(StoreError, match="refused") as refused:
                open_database(url)
        finally:
            postgres.start()
        assert database.read("SELECT 1") == [(1,)]
    told = traceback.format_exception(lost.value) + traceback.format_exception(refused.value)
    assert caplog.text
    assert PASSWORD not in caplog.text + "".join(told)


def test_a_wrong_password_is_reported_and_not_repeated(url):
    wrong = url.replace(PASSWORD, "s3cret%40x")
    with pytest.raises(StoreError, match="password authentication failed") as caught:
        open_database(wrong)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_a_forked_worker_has_connections_of_its_own(url):
    script = """
import os, sys
from midfold.store import open_database
database = open_database(sys.argv[1])
database.read("SELECT 1")
if os.fork():
    os.wait()
print(*database.read("SELECT pg_backend_pid()")[0], flush=True)
"""
    result = subprocess.run([sys.executable, "-c", script, url], capture_output=True, text=True)
    assert len(set(result.stdout.split())) == 2, result.stderr


def test_two_servers_that_take_turns_send_the_requests_of_one(postgres, monkeypatch):
    @contextmanager
    def in_a_thread(store, traces, provider):
        monkeypatch.setenv("MIDFOLD_STORE", store)
        window = postgres_replicas.WINDOW
        with open_spans(traces) as spans, site(spans, provider, window=window) as client:
            yield str(client.base_url).rstrip("/")

    alone, together = postgres_replicas.run(postgres, turns=5, replica=in_a_thread, size=6)
    assert together == alone
    assert postgres_replicas.count_folds(alone) > 0
