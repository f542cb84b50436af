import json
import sqlite3

import pytest

from midfold import MidfoldError, Session
from midfold.text.tokens import estimate
from tests.context.histories import reply, system, tool_step, turns, user

SECRET = {"span_id": "7c1e9b40d2aa31f5", "request": "req-88213", "message": "refund declined"}


def history():
    found = tool_step([json.dumps({"spans": [SECRET], "padding": "so on " * 200})])
    return [*turns(10), user("Look again."), *found, reply("Done."), *turns(40, start=10)]


@pytest.mark.parametrize(
    "query", ["declining refunds", "e9b40d", "7c1e", "req-88213", '"refund* (OR']
)
def test_search_finds_words_and_parts_of_ids(query):
    session = Session(1_500)
    session.fit(history())
    best = session.recall(query=query).splitlines()[1]
    assert best.startswith("m42 lookup:")
    assert "span_id=7c1e9b40d2aa31f5" in best


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        ({}, "Give a query"),
        ({"query": "zeppelin"}, "Nothing in this conversation"),
        ({"ref": "m9999"}, "Refs run from m0 to m203"),
        ({"ref": "the last one"}, "Refs run from"),
        ({"ref": "m0", "offset": 500}, "past the end"),
        ({"ref": 0, "offset": None}, "How is depot 0 doing?"),
        ({"query": "m4"}, "How is depot 1 doing?"),
        ({"ref": "m4 user: How is"}, "How is depot 1 doing?"),
        ({"ref": "the last one", "query": "crate-7-2"}, "crate-7-2"),
        ({"ref": "m4-m7"}, "m7 assistant: Depot 1 holds"),
    ],
)
def test_any_arguments_get_a_useful_answer(arguments, answer):
    session = Session(1_500)
    session.fit(history())
    assert answer in session.recall(**arguments)


def test_pages_are_bounded():
    session = Session(1_500)
    session.fit(history())
    for page in (session.recall(query="crate stored"), session.recall(ref="m0-m200")):
        assert estimate(page) <= 450
        assert "offset=" in page


def test_conversations_in_one_store_never_see_each_other(tmp_path):
    store = tmp_path / "log.db"
    Session(1_500, store=store).fit([system("Hi."), *history()])
    other = Session(1_500, store=store)
    other.fit([system("Hi."), *turns(60)])
    assert "7c1e9b40" not in other.recall(query="refund declined") + other.recall(ref="m43")
    assert "nothing to recall" in Session(1_500, store=store).recall(ref="m43")


def test_a_named_conversation_is_found_again_among_others(tmp_path):
    store = tmp_path / "log.db"
    Session(1_500, store=store, name="monday").fit(history())
    Session(1_500, store=store, name="friday").fit(turns(60))
    assert "7c1e9b40d2aa31f5" in Session(1_500, store=store, name="monday").recall(ref="m42")


def test_a_store_from_a_later_release_is_refused(tmp_path):
    store = tmp_path / "log.db"
    Session(1_500, store=store).fit(turns(1))
    with sqlite3.connect(store) as connection:
        connection.execute("UPDATE midfold_format SET version = 99")
    with pytest.raises(MidfoldError, match=r"format 99.*Upgrade"):
        Session(1_500, store=store)


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes, " * 50)
    with pytest.raises(MidfoldError, match=r"notes\.txt"):
        Session(1_500, store=path)
    assert path.read_text() == "my notes, " * 50


def test_a_fork_starts_empty():
    session = Session(1_500)
    session.fit(history())
    assert "nothing to recall" in session.fork().recall(ref="m42")
