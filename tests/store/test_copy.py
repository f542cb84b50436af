import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from midfold import Memory, MidfoldError, Session
from midfold.analyst.conversations import Conversations, Turn
from midfold.cli.copy import TABLES
from midfold.cli.main import app
from midfold.store import open_database
from midfold.traces.span import Span
from midfold.traces.store import open_spans
from tests.support.messages import chat

HISTORY = chat(*(f"Step {number} is about ord-{7000 + number}." for number in range(451)))


def copy():
    return CliRunner().invoke(app, ["copy", "--json"], catch_exceptions=False)


@pytest.fixture
def origin(home):
    with closing(open_database(home / "midfold.db")) as database:
        saved, memory = Conversations(database), Memory(database)
        saved.save(saved.open("monday").name, Turn("why?"))
        Session(600, store=database, memory=memory, name="monday").fit(HISTORY)
        memory.forget(memory.search("ord-7001")[0].id)
        Memory(database, "billing").remember("invoices go out on Fridays")
        yield database


def test_everything_arrives_and_a_second_copy_changes_nothing(
    origin, database, location, monkeypatch
):
    Memory(database, "theirs").remember("the target is in use")
    monkeypatch.setenv("MIDFOLD_STORE", location)
    counts = json.loads(copy().stdout)
    assert json.loads(copy().stdout) == counts
    assert (counts["turns"], counts["log_messages"], counts["memory_entries"]) == (1, 451, 451)

    assert Conversations(database).turns("monday") == Conversations(origin).turns("monday")
    page = Session(600, store=database, name="monday").recall(ref="m0-m2")
    assert ["ord-7001" in page, "ord-7002" in page] == [False, True]
    memory = Memory(database)
    memory.index("monday", HISTORY)
    assert [len(memory.search(id)) for id in ("ord-7001", "ord-7002")] == [0, 1]
    assert [len(Memory(database, scope).entries()) for scope in ("billing", "theirs")] == [1, 1]


def test_no_table_is_overlooked(origin):
    tables = {
        name for (name,) in origin.read("SELECT name FROM sqlite_master WHERE type = 'table'")
    }
    rebuilt = {name for name in tables if name.startswith(("memory_", "midfold_format"))}
    assert tables - rebuilt <= {table for _, table, _ in TABLES}


def test_another_conversation_of_the_same_name_stops_the_copy(
    origin, database, location, monkeypatch
):
    Conversations(database).open("monday")
    monkeypatch.setenv("MIDFOLD_STORE", location)
    with pytest.raises(MidfoldError, match="another conversation named 'monday'"):
        copy()
    assert Conversations(database).turns("monday") == []


def test_another_log_of_the_same_name_is_not_spliced(origin, database, location, monkeypatch):
    Session(600, store=database, name="monday").fit(chat("Theirs"))
    monkeypatch.setenv("MIDFOLD_STORE", location)
    with pytest.raises(MidfoldError, match="another conversation named 'monday'"):
        copy()
    assert database.read("SELECT COUNT(*) FROM log_positions") == [(1,)]


def test_a_row_that_did_not_arrive_fails_the_copy(origin, tmp_path, monkeypatch):
    monkeypatch.setenv("MIDFOLD_STORE", str(tmp_path / "target.db"))
    copy()
    with closing(open_database(tmp_path / "target.db")) as target:
        Conversations(target).save("monday", Turn("asked there"))
    Conversations(origin).save("monday", Turn("asked here"))
    with pytest.raises(MidfoldError, match="1 of 2 turns"):
        copy()


def test_a_conversation_that_changed_after_a_copy_is_not_called_verified(
    origin, location, monkeypatch
):
    monkeypatch.setenv("MIDFOLD_STORE", location)
    Conversations(origin).open("tuesday", ["t1"])
    copy()
    Conversations(origin).open("tuesday", ["t2"])
    with pytest.raises(MidfoldError, match="1 of 2 conversations"):
        copy()


def test_spans_are_copied_too(home, tmp_path, monkeypatch):
    with open_spans(home / "traces") as spans:
        spans.add([Span("t", "s", None, "step", None, "internal", 1, 1)], source="test")
    monkeypatch.setenv("MIDFOLD_TRACES", str(tmp_path / "elsewhere"))
    assert json.loads(copy().stdout) == {"spans": 1, "annotations": 0}
    with open_spans() as spans:
        assert spans.totals().spans == 1


def test_a_copy_needs_a_target_and_something_to_copy(tmp_path, monkeypatch):
    assert copy().exit_code == 2
    monkeypatch.setenv("MIDFOLD_STORE", str(tmp_path / "target.db"))
    with pytest.raises(MidfoldError, match="nothing to copy"):
        copy()
