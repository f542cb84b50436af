"""What release c56c5d1 stored opens whole. `make.py` wrote the archive, and shows what it holds."""

import json
import tarfile
import uuid
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from typer.testing import CliRunner

from midfold import Memory, Session
from midfold.cli.main import app
from tests.released.make import history
from tests.support.provider import Provider

LOCKERS = {"ada": "ZX-4471", "bo": "QP-9082"}


@pytest.fixture(params=["sqlite", "postgres"])
def stores(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("c56c5d1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("MIDFOLD_HOME", str(tmp_path / "home"))
    if request.param == "sqlite":
        home, library, log = (tmp_path / f for f in ("home/midfold.db", "library.db", "log.db"))
    else:
        server, name = request.getfixturevalue("postgres"), f"released_{uuid.uuid4().hex}"
        server.administer(f"CREATE DATABASE {name}")
        url = server.url.removesuffix("postgres") + name
        with psycopg.connect(url) as connection:
            connection.execute((tmp_path / "postgres.sql").read_text())
        home, library, log = (
            f"{url}?options=-csearch_path%3D{schema}" for schema in ("home", "library", "log")
        )
        monkeypatch.setenv("MIDFOLD_STORE", home)
    return SimpleNamespace(home=home, library=library, log=log)


def run(*arguments, scope=None):
    variables = {"MIDFOLD_SCOPE": scope, "OPENAI_API_KEY": "test"}
    result = CliRunner().invoke(app, [*arguments, "--json"], env=variables, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout or "null")


def restored(store, name, count=28, **options):
    """The first messages of a conversation, as a new process reads them before any `fit`."""
    session = Session(8_000, store=store, name=name, **options)
    return "\n".join(session.recall(ref=f"m{position}") for position in range(count))


def test_a_home_has_its_spans_notes_and_conversations(stores):
    sql = "SELECT count(*) AS spans, count(value) AS labels FROM spans LEFT JOIN annotations"
    assert run("sql", f"{sql} USING (trace_id, span_id)") == [{"spans": 6, "labels": 2}]
    assert run("memory", "search", "Priya")[0]["text"] == "Priya is on call for payments"
    assert [each["kind"] for each in run("memory", "list")].count("finding") == 1

    assert {each["name"]: each["turns"] for each in run("sessions")} == {"audit": 2, "aside": 1}
    first, second = run("sessions", "audit")["turns"]
    assert first["answer"]["citations"] == ["abcdef0000000005"]
    assert (second["question"], second["answer"]["text"]) == ("Whom do I page?", "Page the rota.")
    assert [each["name"] for each in run("sessions", scope="team")] == ["review"]
    assert run("sessions", "review/1", scope="team")["title"] == "Count the orders."


def test_a_saved_conversation_goes_on_and_forgets_what_it_quoted(stores):
    with Provider("As before.") as provider:
        model = ["--model", "openai:scripted", "--base-url", provider.openai_url]
        run("ask", "And now?", "--session", "audit", *model)
        [note] = run("memory", "list", "--kind", "note")
        run("memory", "forget", note["id"])
        run("ask", "And now?", "--session", "audit", *model)
    before, after = (request.text for request in provider.requests)
    assert "What failed?" in after and "Page the rota." in after
    assert "Priya" in before and "Priya" not in after


def test_deleting_a_conversation_takes_its_logs_and_its_subagents(stores):
    logs = {"aside": "off the record", "review": "orders fine", "review/1": "Count the orders"}
    owners = [{}, {"memory": Memory(stores.home, "team")}]

    def readable():
        return {
            name
            for name, text in logs.items()
            if any(text in restored(stores.home, name, 3, **owner) for owner in owners)
        }

    assert readable() == set(logs)
    run("sessions", "aside", "--delete")
    run("sessions", "review", "--delete", scope="team")
    assert readable() == set()
    assert "What failed?" in restored(stores.home, "audit")


@pytest.mark.parametrize(("scope", "other"), [("ada", "bo"), ("bo", "ada")])
def test_each_scope_of_a_library_has_its_own_memory_and_logs(stores, scope, other):
    with Memory(stores.library, scope) as memory:
        notes = {note.text: bool(note.superseded_by) for note in memory.entries("note")}
        assert notes == {f"{scope} sits on the {n} floor": n == "first" for n in ("first", "third")}
        assert len(memory.entries(conversation=f"{scope}-locker")) == 28
        assert LOCKERS[scope] in memory.recollect("What is my locker code?")[0]
        assert memory.search(LOCKERS[other]) == []

        locker = restored(stores.library, f"{scope}-locker", memory=memory)
        assert LOCKERS[scope] in locker and all(f"Parcel {n} " in locker for n in range(12))
        assert restored(stores.library, f"{scope}-locker", scope=scope) == locker
        assert LOCKERS[scope] not in restored(stores.library, f"{scope}-locker")
        support = restored(stores.library, "support", memory=memory)
        assert f"{LOCKERS[scope]}-T" in support and LOCKERS[other] not in support
        assert LOCKERS[other] not in restored(stores.library, f"{other}-locker", memory=memory)


def test_what_was_forgotten_stays_forgotten(stores):
    with Memory(stores.library, "ada") as memory:
        memory.index("gate", [{"role": "user", "content": text} for text in ("Keep", "Drop 7731")])
        assert [entry.text for entry in memory.entries(conversation="gate")] == ["Keep"]


def test_a_separate_log_is_read_by_name_and_scope(stores):
    assert "GT-1207" in restored(stores.log, "plain")
    ada, bo = Memory(stores.library, "ada"), Memory(stores.library, "bo")
    assert "SF-5530" in restored(stores.log, "apart", memory=ada)
    assert "SF-5530" not in restored(stores.log, "apart", memory=bo)
    ada.forget(conversation="apart")
    assert "SF-5530" not in restored(stores.log, "apart")


def test_an_adapters_fork_goes_on_with_a_stored_conversation(stores):
    with Memory(stores.library, "ada") as memory:
        session = Session(8_000, store=stores.library, memory=memory, name="ada-locker")
        stored = history(f"My locker code is {LOCKERS['ada']}.")
        session.fork().fit([*stored, {"role": "user", "content": "Thanks."}])
        assert len(memory.entries(conversation="ada-locker")) == 29
