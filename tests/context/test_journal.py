"""Whose a log is, how it is found again, what it costs, and how it is erased."""

import json
import sqlite3
from datetime import timedelta

import pytest

from midfold import Memory, MidfoldError, Session
from tests.context.histories import reply, system, text_of, tool_step, user

QUESTION = [user("What is my passport number?")]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "log.db"


def rows(store, table):
    with sqlite3.connect(store) as connection:
        return connection.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]


def on_disk(store):
    return b"".join(path.read_bytes() for path in store.parent.glob(f"{store.name}*"))


def sent(view):
    return "\n".join(map(text_of, view.messages))


def test_equal_names_in_two_scopes_never_meet(store):
    Session(2_000, store=store, scope="ann", name="chat").fit([user("Locker ZX-4471.")])
    bob = Session(2_000, store=store, scope="bob", name="chat")
    assert "ZX-4471" not in bob.recall(ref="m0")
    bob.fit([user("Hello.")])
    assert bob.erase() == 1
    assert "ZX-4471" in Session(2_000, store=store, scope="ann", name="chat").recall(ref="m0")


def test_recall_before_fit_needs_a_name(store):
    Session(2_000, store=store).fit([user("Locker ZX-4471.")])
    assert "ZX-4471" not in Session(2_000, store=store).recall(query="locker")


def test_a_layout_does_not_carry_a_note_from_one_memory_to_another(store):
    ann = Memory()
    ann.remember("My passport number is PX-7741902.")
    assert "PX-7741902" in sent(Session(2_000, store=store, memory=ann).fit(QUESTION))
    assert "PX-7741902" not in sent(Session(2_000, store=store, memory=Memory()).fit(QUESTION))
    assert b"PX-7741902" not in on_disk(store)


@pytest.mark.parametrize(
    ("scope", "first", "second", "is_shared"),
    [(None, None, None, False), ("team", None, None, True), (None, "a", "a", True),
     (None, "a", "b", False), ("team", "a", None, False)],
)  # fmt: skip
def test_forks_share_memory_only_in_a_named_scope(scope, first, second, is_shared):
    base = Session(2_000, memory=Memory(scope=scope))
    base.fork(scope=first).fit([user("My passport number is PX-7741902."), reply("Noted.")])
    other = base.fork(scope=second)
    assert ("PX-7741902" in sent(other.fit(QUESTION))) == is_shared
    assert ("PX-7741902" in other.recall(query="passport number")) == is_shared


def test_forks_of_a_named_session_do_not_replace_each_other():
    memory = Memory()
    base = Session(2_000, memory=memory, name="support")
    first = [user("Order ORD-1111 arrived broken"), reply("Sorry")]
    base.fork().fit(first)
    base.fork().fit([user("Reset my login"), reply("Done")])
    base.fork().fit([*first, user("Refund ORD-1111")])
    assert len(memory.entries(conversation="support")) == 3
    assert memory.search("login")


def test_an_open_session_stops_sending_a_forgotten_note(store):
    memory = Memory()
    note = memory.remember("My passport number is PX-7741902.")
    session = Session(2_000, store=store, memory=memory)
    assert "PX-7741902" in sent(session.fit(QUESTION))
    page = session.recall(query="passport number")
    history = [*QUESTION, *tool_step([page], name="recall")]
    assert sent(session.fit(history)).count("PX-7741902") == 2
    memory.forget(note)
    assert "PX-7741902" not in sent(session.fit(history))
    assert "PX-7741902" not in session.recall(ref="m2")


@pytest.mark.parametrize("name", [None, "chat"])
def test_erase_takes_the_bytes_and_spares_a_conversation_with_the_same_opening(store, name):
    opening = [system("Help."), user("Hi"), reply("Hello")]
    base = Session(2_000, store=store)
    ann, bob = base.fork(name), base.fork()
    for session in (ann, bob):
        session.fit(opening)
    ann.fit([*opening, user("Card CARD-1111")])
    bob.fit([*opening, user("Card CARD-2222")])
    assert ann.erase() == 1
    assert b"CARD-1111" not in on_disk(store)
    assert b"CARD-2222" in on_disk(store)
    assert "CARD-1111" not in ann.recall(query="card")


def test_erasing_by_age_stays_in_its_scope(store):
    for scope in ("ann", "bob"):
        Session(2_000, store=store, scope=scope).fit([user(f"I am {scope}-77")])
    ann = Session(2_000, store=store, scope="ann")
    assert ann.erase_older_than(timedelta(days=1)) == 0
    assert ann.erase_older_than(timedelta(0)) == 1
    assert (b"ann-77" in on_disk(store), b"bob-77" in on_disk(store)) == (False, True)


@pytest.mark.parametrize("scope", ["", 7, "a\x00"])
def test_a_scope_that_is_no_name_is_refused(scope):
    with pytest.raises(MidfoldError, match="scope's name"):
        Session(2_000).fork(scope=scope)


SHAPES = {
    "clock": lambda history, n: [system(f"The time is {n}."), *history],
    "window": lambda history, n: history[-10:],
    "window behind a prompt": lambda history, n: [system("Help."), history[0], *history[1:][-9:]],
}


@pytest.mark.parametrize("name", [None, "chat"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_message_is_stored_once(store, shape, name):
    base, history = Session(600, store=store), []
    for n in range(30):
        history += [user(f"Question {n} about parcel P-{n}00"), reply(f"Answer {n} " * 9)]
        last = SHAPES[shape](history, n)
        base.fork(name).fit(last)
    assert rows(store, "log_heads") == 1
    assert rows(store, "log_bodies") <= 60 + 30
    assert rows(store, "log_decisions") <= 8
    if name:
        assert json.dumps(last[-3]) in base.fork(name).recall(ref=f"m{len(last) - 3}.json")


def test_a_clock_in_the_system_prompt_causes_no_fold():
    session, history = Session(1_500), []
    for n in range(100):
        history += [user(f"Question {n} about parcel P-{n}00"), reply(f"Answer {n} " * 9)]
    first = session.fit([system("The time is 1."), *history])
    second = session.fit([system("The time is 2."), *history, user("Thanks")])
    assert second.messages[0] == system("The time is 2.")
    assert second.messages[1 : len(first.messages)] == first.messages[1:]


def test_a_session_with_no_name_edits_its_conversation_in_place(store):
    memory, history = Memory(), []
    session = Session(8_000, store=store, memory=memory)
    for n in range(20):
        history += [user(f"Question {n} about parcel P-{n}00"), reply(f"Answer {n}")]
        view = session.fit([*history, user(f"Reminder {n}: parcel P-100 is urgent.")])
    assert (rows(store, "log_heads"), len(memory.entries())) == (1, 41)
    assert len(view.messages) == 41


def test_erase_takes_the_branch_that_an_early_edit_left_behind(store):
    session, opening = Session(2_000, store=store), [user("Hi"), reply("Hello")]
    session.fit([*opening, user("Card CARD-1111"), reply("Saved"), user("Thanks"), reply("Bye")])
    session.fit([*opening, user("No card")])
    assert session.erase() == 1
    assert b"CARD-1111" not in on_disk(store)


def test_a_slip_in_erasing_erases_nothing(store):
    session = Session(2_000, store=store)
    session.fit(QUESTION)
    with pytest.raises(MidfoldError, match="conversation's name"):
        session.erase("")
    with pytest.raises(ValueError, match="negative"):
        session.erase_older_than(timedelta(days=-30))
    assert rows(store, "log_heads") == 1


def test_the_default_store_frees_finished_forks_and_keeps_open_ones(monkeypatch):
    monkeypatch.setattr("midfold.context.eviction.MAX_FINISHED_BYTES", 20_000)
    base = Session(2_000)
    still_open = base.fork("open")
    still_open.fit([user("Kept K-1.")])
    for n in range(50):
        base.fork(f"c{n}").fit([user(f"Text {n}. " + "word " * 400)])
    assert "nothing to recall" in base.fork("c0").recall(ref="m0")
    assert "Text 48." in base.fork("c48").recall(ref="m0")
    assert "K-1" in base.fork("open").recall(ref="m0")
