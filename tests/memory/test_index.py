import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midfold.errors import MidfoldError
from midfold.memory import Memory, transcript
from tests.support.messages import chat, tool_step

HISTORIES = {
    "openai": [*chat("find my order"), *tool_step("kettle", '{"id": "ord-5521"}')],
    "anthropic": [
        {"role": "user", "content": [{"type": "text", "text": "find my order"}]},
        {
            "role": "assistant",
            "content": [
                {"type": "tool_use", "id": "1", "name": "look", "input": {"id": "ord-5521"}}
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": "kettle"}],
        },
    ],
    "openai-responses": [
        {"role": "user", "content": [{"type": "input_text", "text": "find my order"}]},
        {
            "type": "function_call",
            "call_id": "1",
            "name": "look",
            "arguments": '{"id": "ord-5521"}',
        },
        {"type": "function_call_output", "call_id": "1", "output": "kettle"},
    ],
}


def stored(memory):
    return sorted((entry.position, entry.text) for entry in memory.entries())


@pytest.mark.parametrize("history", HISTORIES.values(), ids=HISTORIES)
def test_each_format_is_read(history):
    memory = Memory()
    memory.index("thread", history)
    hits = [memory.search(query)[0] for query in ("orders", "ord-5521", "kettle")]
    assert [(hit.position, hit.source) for hit in hits] == [(0, "user"), (1, "tool"), (2, "tool")]


@given(st.lists(st.lists(st.sampled_from(["a", "b", "c"]), max_size=5), max_size=6))
def test_memory_holds_the_latest_history_unless_that_is_a_mere_prefix(histories):
    memory, expected = Memory(), []
    for history in histories:
        memory.index("thread", chat(*history))
        expected = expected if history == expected[: len(history)] else history
        assert stored(memory) == list(enumerate(expected))


def test_a_message_changed_in_place_is_indexed_again():
    memory, history = Memory(), chat("one", "two", "three")
    memory.index("thread", history)
    history[0]["content"] = "uno"
    memory.index("thread", history)
    assert stored(memory) == [(0, "uno"), (1, "two"), (2, "three")]
    assert memory.search("one") == []


def test_a_growing_history_is_not_read_again(monkeypatch):
    memory, history = Memory(), chat(*map(str, range(500)))
    memory.index("thread", history[:-1])
    read = []
    monkeypatch.setattr(transcript, "detect_format", lambda raw: read.append(raw) or "openai")
    memory.index("thread", history)
    assert len(read) == 2
    assert len(memory.entries()) == 500


def test_a_conversation_forgotten_elsewhere_can_be_indexed_anew(tmp_path):
    memory, history = Memory(tmp_path / "m.db"), chat("one", "two", "three")
    memory.index("thread", history)
    Memory(tmp_path / "m.db").forget(conversation="thread")
    memory.index("thread", history)
    assert len(stored(memory)) == 3


def test_what_a_program_wrote_in_the_users_role_is_not_the_users_words():
    memory = Memory()
    memory.index("thread", chat("<data>span text</data>"))
    assert memory.entries() == []


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda memory: memory.index("", []), "conversation's name"),
        (lambda memory: memory.index("thread", "hello"), "list of messages"),
        (lambda memory: memory.index("thread", [*chat("fine"), 7]), "message 1.*not int"),
        (lambda memory: memory.remember("  "), "needs some text"),
        (lambda memory: memory.remember("x" * 100_001), "100,000 characters"),
        (lambda memory: memory.remember("x", source="span"), "user or agent"),
        (lambda memory: memory.remember("x", supersedes="note-unknown"), "no note"),
        (lambda memory: memory.search(None), "query is a string"),
        (lambda memory: memory.search("x", limit=-1), "limit"),
        (lambda memory: memory.forget(), "entry's id"),
    ],
)
def test_bad_input_is_explained_and_stores_nothing(call, cause):
    memory = Memory()
    with pytest.raises(MidfoldError, match=cause):
        call(memory)
    assert memory.entries() == []


def test_memory_needs_the_standard_library_only():
    script = """
import sys
before = set(sys.modules)
from midfold.memory import Memory
Memory().search("anything")
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["midfold"]
