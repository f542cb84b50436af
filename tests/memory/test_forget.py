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
            memory.index("affair-xyzzy", chat(secret))
            memory.index("affair-xyzzy", chat(f"{secret} edited"))
    traces = [b"qxjvkwh", "ψχφ".encode(), b"xyzzy"][: 3 if whole_conversation else 2]
    assert all(trace in on_disk(tmp_path) for trace in traces)

    [hit] = other.search("zzqxjvkwh")
    assert memory.forget(hit.conversation if whole_conversation else hit.id) == 1

    assert [trace for trace in traces if trace in on_disk(tmp_path)] == []
    assert other.search("zzqxjvkwh") == []
    assert len(other.search("words", limit=2_000)) == 1_200


def test_a_sessions_log_and_its_quotations_in_the_same_file_go_too(tmp_path):
    memory = Memory(tmp_path / "m.db")
    session = Session(2_000, store=tmp_path / "m.db", memory=memory)
    session.fork("monday").fit(chat("What is the vault code?", "It is qxjvkwh."))
    assert "qxjvkwh" in str(session.fork("friday").fit(chat("The vault code again?")).messages)

    memory.forget(conversation="monday")

    assert b"qxjvkwh" not in on_disk(tmp_path)
    assert "qxjvkwh" not in str(session.fork("friday").fit(chat("The vault code again?")).messages)
