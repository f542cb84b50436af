"""What is forgotten is gone from the bytes on disk, while other connections are still open."""

from datetime import timedelta
from random import Random

import pytest

from midfold import Memory, Session
from tests.support.messages import chat, tool_step


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize("whole_conversation", [False, True])
def test_no_trace_is_left_in_the_file_or_its_log(tmp_path, whole_conversation):
    rng = Random(0)
    memory, other = Memory(tmp_path / "m.db"), Memory(tmp_path / "m.db")
    # The index stores a word without the prefix that it shares with the word before it.
    secret = "the zzqxjvkwh key is " + "padding " * 2_000 + "zz9-ωψχφ7"
    for number in range(60):
        memory.index(f"other-{number}", chat(*(f"{rng.random()} words" for _ in range(20))))
        if number == 30:
            memory.index("affair-xyzzy", chat("Well?", secret))
            memory.index("affair-xyzzy", chat("Well?", f"{secret} edited"))
    traces = [b"qxjvkwh", "ψχφ".encode(), b"xyzzy"][: 3 if whole_conversation else 2]
    assert all(trace in on_disk(tmp_path) for trace in traces)

    [hit] = other.search("zzqxjvkwh")
    assert (
        memory.forget(hit.conversation if whole_conversation else hit.id) == 1 + whole_conversation
    )

    assert [trace for trace in traces if trace in on_disk(tmp_path)] == []
    assert other.search("zzqxjvkwh") == []
    assert len(other.search("words", limit=2_000)) == 1_200


def test_a_sessions_log_and_its_quotations_in_the_same_file_go_too(tmp_path):
    memory = Memory(tmp_path / "m.db", "team")
    session = Session(2_000, store=tmp_path / "m.db", memory=memory)
    session.fork("monday").fit(chat("What is the vault code?", "It is qxjvkwh."))
    assert "qxjvkwh" in str(session.fork("friday").fit(chat("The vault code again?")).messages)

    memory.forget(conversation="monday")

    assert b"qxjvkwh" not in on_disk(tmp_path)
    assert "qxjvkwh" not in str(session.fork("friday").fit(chat("The vault code again?")).messages)


@pytest.mark.parametrize("whole_conversation", [False, True])
def test_a_log_in_another_file_is_reached_by_a_later_process(tmp_path, whole_conversation):
    history = chat("Remember that my card is qxjvkwh-99887766.", "ok", "What next?")
    with Memory(tmp_path / "memory.db", "alice") as memory:
        Session(2_000, store=tmp_path / "log.db", memory=memory, name="c").fit(history)
        note = memory.remember("My card is qxjvkwh-99887766", conversation="c")
    Session(2_000, store=tmp_path / "log.db", scope="bob", name="c").fit(chat("Bob's own"))

    Memory(tmp_path / "memory.db", "alice").forget("c" if whole_conversation else note)

    words = [b"qxjvkwh", b"What next?", b"Bob's own"]
    assert [word in on_disk(tmp_path) for word in words] == [False, not whole_conversation, True]


def test_a_log_goes_even_if_memory_has_no_entry_of_it(tmp_path):
    Session(2_000, store=tmp_path / "log.db", name="c").fit(chat("qxjvkwh"))
    assert Memory(tmp_path / "log.db").forget(conversation="c") == 0
    assert b"qxjvkwh" not in on_disk(tmp_path)


def test_a_models_thinking_about_a_note_goes_from_the_log(tmp_path):
    memory = Memory()
    note = memory.remember("My locker is ZX-88213.")
    thinking = {"type": "thinking", "thinking": "So the locker is ZX-88213.", "signature": "s"}
    history = chat("Where is my bag?", "Downstairs.")
    history[1]["content"] = [thinking, {"type": "text", "text": "Downstairs."}]
    Session(2_000, store=tmp_path / "log.db", memory=memory, format="anthropic").fit(history)
    memory.forget(note)
    assert not any(b"ZX-88213" in path.read_bytes() for path in tmp_path.iterdir())


def test_what_was_forgotten_is_kept_when_said_again_but_not_when_resent():
    memory, said = Memory(), "My locker is ZX-88213."
    history = chat(said, f"Noted. {said}")
    memory.index("first", history)
    assert memory.forget(memory.entries()[-1].id) == 2
    memory.index("first", history[:1])
    memory.index("resent", history)
    assert memory.entries() == []
    memory.index("again", chat(said))
    memory.index("again", chat(said, "Fine.", "Thanks."))
    assert [hit.conversation for hit in memory.search("locker")] == ["again"]


@pytest.mark.parametrize("scope", [None, "notes"])
def test_two_memories_that_share_a_log_keep_their_conversations_apart(tmp_path, scope):
    def session(user=None):
        memory = user and Memory(tmp_path / f"{user}.db", scope)
        return Session(2_000, store=tmp_path / "log.db", memory=memory, name="chat", scope=scope)

    question = chat("What is my passport number?")
    for user in ("ann", "bob"):
        Memory(tmp_path / f"{user}.db", scope).remember(f"My passport number is {user}-7741902")
    assert "ann-7741902" in str(session("ann").fit(question).messages)
    shown = str(session("bob").fit(question).messages)
    assert "bob-7741902" in shown and "ann" not in shown
    session("ann").fit(chat("My diagnosis is DX-5512."))
    assert "DX-5512" not in session("bob").recall(ref="m0") + session("carl").recall(ref="m0")

    Memory(tmp_path / "bob.db", scope).forget(conversation="chat")
    assert "DX-5512" in session("ann").recall(ref="m0")
    assert session().erase_older_than(timedelta(0)) == 1  # With no memory, it reaches them all.
    assert b"DX-5512" not in b"".join(path.read_bytes() for path in tmp_path.glob("log.db*"))


def test_a_memory_that_was_moved_still_reaches_its_logs(tmp_path):
    with Memory(tmp_path / "old.db") as memory:
        Session(2_000, store=tmp_path / "log.db", memory=memory, name="c").fit(chat("qxjvkwh"))
    Memory((tmp_path / "old.db").rename(tmp_path / "new.db")).forget(conversation="c")
    assert b"qxjvkwh" not in on_disk(tmp_path)


@pytest.mark.parametrize("name", ["first", "renamed", None])
@pytest.mark.parametrize(
    "said",
    [
        chat("My locker is qxjvkwh-88213. Never tell anyone."),
        chat("Locker qxjvkwh"),
        chat("My locker is qxjvkwh-88213. " + "It is by the door. " * 900),
        tool_step("Written.", '{"path": "notes/qxjvkwh-88213.txt", "content": "the locker"}'),
    ],
    ids=["words", "brief", "oversized", "call"],
)
def test_a_forgotten_message_that_is_sent_again_is_stored_nowhere(tmp_path, name, said):
    memory = Memory(tmp_path / "memory.db")
    base = Session(1_500, store=tmp_path / "log.db", memory=memory)
    history = [*chat("Help me move.", "Gladly."), *said]
    base.fork("first").fit(history)
    memory.forget(memory.search("qxjvkwh")[0].id)
    for number in range(8):
        base.fork(name).fit(history)
        assert b"qxjvkwh" not in on_disk(tmp_path)
        history += chat("Go on.", f"Box {number} is packed. " * 60, "Which locker is mine?")[1:]
    assert base.fork(name).fit(history).history_tokens > 1_500
    assert memory.search("packed")
