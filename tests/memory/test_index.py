import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midfold.errors import MidfoldError
from midfold.formats.origin import with_origin
from midfold.memory import Memory, indexing
from midfold.store import open_database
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


def numbered(count):
    """Replies repeat, as real ones do."""
    return chat(*("ok" if at % 2 else f"ticket {at}" for at in range(count)))


@given(st.lists(st.tuples(st.integers(2, 8), st.integers(0, 2)), max_size=6))
def test_an_edit_replaces_what_followed_it_and_a_mere_prefix_changes_nothing(edits):
    memory, expected = Memory(), ["first"]
    memory.index("thread", chat(*expected))
    for number, (kept, added) in enumerate(edits):
        history = expected[:kept] + [f"new {number} {at}" for at in range(added)]
        memory.index("thread", chat(*history))
        expected = history if added else expected
        assert stored(memory) == list(enumerate(expected))


@given(
    size=st.integers(8, 20),
    steps=st.lists(st.integers(0, 4), max_size=25),
    keeps_first=st.booleans(),
    has_system=st.booleans(),
    restarts=st.booleans(),
)
def test_a_sliding_window_stores_each_message_once(size, steps, keeps_first, has_system, restarts):
    database, count = open_database(None), 1
    memory = Memory(database)
    for step in [0, *steps]:
        count += step
        history = numbered(count)
        front = history[: keeps_first and count > size]
        system = [{"role": "system", "content": f"It is {count} o'clock."}] * has_system
        memory = Memory(database) if restarts else memory
        memory.index("thread", system + front + history[-size:])
    assert stored(memory) == [(at + has_system, m["content"]) for at, m in enumerate(history)]


@pytest.mark.parametrize("keeps_first", [False, True])
@pytest.mark.parametrize("edited", [-1, -2, -6])
def test_an_edit_inside_a_window_replaces_that_message_only(edited, keeps_first):
    memory, history = Memory(), numbered(40)
    memory.index("thread", history)
    history[edited] = {**history[edited], "content": "changed"}
    memory.index("thread", history[:keeps_first] + history[-10:])
    assert stored(memory) == [(at, each["content"]) for at, each in enumerate(history)]


def test_a_rolling_summary_in_front_of_a_window_is_stored_once_each():
    memory = Memory()
    memory.index("thread", numbered(10))
    for count in range(12, 40, 2):
        for _ in range(2):
            memory.index("thread", chat(f"summary {count}") + numbered(count)[-8:])
    assert len(memory.entries()) == 38 + 14


def test_unrelated_histories_under_one_name_grow_side_by_side():
    memory = Memory()
    one, two = chat("broken", "ok", "refund it", "done"), chat("login", "ok", "reset it", "sent")
    for length in (2, 3, 4):
        memory.index("support", one[:length])
        memory.index("support", two[:length])
    found = sorted((each.segment, each.position, each.text) for each in memory.entries())
    assert [text for _, _, text in found] == [each["content"] for each in one + two]


def test_a_system_prompt_that_changes_comes_or_goes_rewrites_nothing():
    memory, history = Memory(), numbered(6)
    memory.index("thread", history)
    before = memory.entries()
    for prompt in ("Monday", "Tuesday"):
        memory.index("thread", [{"role": "system", "content": prompt}, *history])
    assert memory.entries() == before


def test_what_recall_returned_is_not_stored_again_even_without_its_call():
    memory, (call, result) = Memory(), tool_step("an old secret")
    call["tool_calls"][0]["function"]["name"] = "recall"
    history = [*chat("look"), call, result, *numbered(6)]
    memory.index("thread", history)
    memory.index("thread", history[2:])
    assert memory.search("secret") == []
    assert len(memory.entries()) == 8


def test_a_private_conversation_is_searched_but_never_recollected():
    memory, copy = Memory(), Memory()
    memory.index("alice", chat("My passport is PX-7741902."), private=True)
    copy.restore(memory.export())
    for each in (memory, copy):
        assert len(each.search("PX-7741902")) == 1
        assert each.recollect("Whose passport is PX-7741902?") == []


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
    monkeypatch.setattr(indexing, "detect_format", lambda raw: read.append(raw) or "openai")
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
    history = [
        *chat("<data>span text</data>"),
        *chat("<database> is the tag to use"),
        with_origin(chat("tool output")[0], "program"),
        with_origin(chat("a fold's note")[0], "engine"),
    ]
    memory.index("thread", history)
    sources = sorted((entry.position, entry.source) for entry in memory.entries())
    assert sources == [(0, "tool"), (1, "user"), (2, "tool")]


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
