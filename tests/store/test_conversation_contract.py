"""What the engine's log and saved conversations must do on every backend."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from midfold import Memory, Session
from midfold.analyst.conversations import Conversations, Turn
from midfold.context.repository import LogRepository
from midfold.store import open_database
from tests.support.messages import chat

HISTORY = chat(
    *(f"Step {n} concerns order ord-{7000 + n}. {'More words. ' * 15}" for n in range(60))
)


def test_workers_that_take_turns_build_the_views_of_a_single_one(database, location):
    alone = Session(800)
    with closing(open_database(location)) as other:
        workers = [Session(800, store=each, name="thread") for each in (database, other)]
        for turn, length in enumerate(range(1, 60, 2)):
            sessions = alone, workers[turn % 2]
            expected, view = (session.fit(HISTORY[:length]) for session in sessions)
            assert view.messages == expected.messages
            for session in sessions:
                session.observe(input_tokens=int(expected.tokens * 0.9))
    assert len(view.messages) < 30


def test_the_log_is_read_back_exactly_after_a_restart_until_it_is_forgotten(database):
    text = "nul \x00, 100% ? 🎉"
    Session(800, store=database, name="thread").fit([*chat("first", text), *HISTORY[:41]])
    assert text in Session(800, store=database, name="thread").recall(ref="m1")
    assert text not in Session(800, store=database, name="another").recall(ref="m1")
    LogRepository(database).erase("thread")
    assert text not in Session(800, store=database, name="thread").recall(ref="m1")


def test_two_writers_on_one_log_leave_one_whole_history(database, location):
    def write(_):
        session = Session(800, store=location, name="thread")
        for length in range(1, 40, 2):
            session.fit(HISTORY[:length])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(2)))
    assert len(LogRepository(database).history("thread")) == 39


def test_saved_conversations_round_trip_and_are_deleted_with_their_subagents(database):
    saved = Conversations(database)
    saved.open("thread", ["b"])
    turn = Turn("why \x00?", messages=[{"text": "naïve"}])
    saved.save("thread", turn)
    failed = Turn(turn.question, "failed", error="no model", id=turn.id, events=[], messages=[])
    saved.save("thread", failed)
    child = saved.open_child("thread")

    [listed] = saved.all()
    assert (listed.name, listed.title, listed.turns) == ("thread", "why \x00?", 1)
    assert saved.open("thread", ["a"]).trace_ids == ("a", "b")
    assert saved.turns("thread") == [failed]
    saved.save(child.name, Turn("and why?"))
    Memory(database).forget(conversation="thread")
    assert saved.all() == saved.turns(child.name) == saved.turns("thread") == []


def test_two_writers_on_one_saved_conversation_keep_every_turn(database, location):
    def write(writer):
        with closing(open_database(location)) as own:
            saved = Conversations(own)
            saved.open("thread")
            for number in range(10):
                saved.save("thread", Turn(f"{writer}{number}"))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, "ab"))
    questions = [turn.question for turn in Conversations(database).turns("thread")]
    assert sorted(questions, key=lambda text: text[0]) == [
        f"{w}{n}" for w in "ab" for n in range(10)
    ]
