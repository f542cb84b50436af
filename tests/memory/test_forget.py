"""What is forgotten is gone from the bytes on disk, while other connections are still open."""

from random import Random

import pytest

from midfold import Memory, Session
from tests.support.messages import chat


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
