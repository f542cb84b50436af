"""What `Memory` must do on every backend."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import memory_writers
from midfold.errors import MidfoldError
from midfold.memory import Memory
from tests.support.messages import chat


@pytest.fixture
def memory(database):
    return Memory(database, scope="checkout")


def texts(entries):
    return [entry.text for entry in entries]


def test_a_conversation_is_found_from_another_connection(memory, location):
    history = chat("Why is checkout timing out?", "The connection pools were exhausted.")
    memory.index("monday", [{"role": "system", "content": "Mind the pool."}, *history])
    memory.index("monday", [{"role": "system", "content": "Mind the pool."}, *history])
    with Memory(location, scope="checkout") as later:
        [hit] = later.search("exhausting a pool")
    assert (hit.conversation, hit.position, hit.source, hit.scope) == (
        "monday",
        2,
        "assistant",
        "checkout",
    )
    assert hit.text == "The connection pools were exhausted."
    assert hit.score > 0


def test_ids_are_exact_and_parts_of_ids_are_found(memory):
    said = ["req-123 failed", "req-1234 failed", "req-124 failed", "span 4bf92f3577b34da6 is slow"]
    memory.index("ids", chat(*said))
    assert texts(memory.search("REQ-123")) == ["req-123 failed"]
    assert texts(memory.search("req-125")) == []
    assert texts(memory.search("2f3577")) == [said[3]]
    assert memory.search("why was req-124 a slow span")[0].text == "req-124 failed"


def test_awkward_text_is_kept_exactly(memory):
    said = ["nul \x00 and lone \ud800 zebra", "数据库连接超时了", "Café 100% 'naïve' \\ \"x\" 🎉"]
    memory.index("awkward", chat(*said))
    for query, expected in zip(
        ["zebra\x00\ud800", "连接超时", "CAFE: (\"' OR *"], said, strict=True
    ):
        assert texts(memory.search(query)) == [expected]


def test_nothing_crosses_a_scope(memory, database):
    other = Memory(database, scope="billing")
    memory.index("thread", chat("the pool is exhausted at req-77001"))
    note = memory.remember("the pool holds ten connections")
    memory.record_finding("the pool was full", signatures=["PoolTimeout"])
    other.index("thread", chat("invoices are late"))

    assert other.search("pool 7700") == other.recollect("pool connections") == []
    assert other.seen(["PoolTimeout"]) == {}
    assert texts(other.entries()) == texts(other.export()) == ["invoices are late"]
    assert other.forget(note) == 0
    with pytest.raises(MidfoldError, match="no note"):
        other.remember("twenty", supersedes=note)
    assert other.forget(conversation="thread") == 1
    assert len(memory.search("pool")) == 3


def test_notes_merge_and_supersede(memory):
    old = memory.remember("The pool holds 10 connections.")
    assert memory.remember("  the pool  holds 10 connections") == old
    new = memory.remember("The pool holds 50 connections.", supersedes=old)

    assert [hit.id for hit in memory.search("pool")] == [new]
    assert [(note.id, note.superseded_by) for note in memory.entries()] == [(new, None), (old, new)]
    memory.remember("The pool holds 10 connections.", supersedes=new)
    assert [hit.id for hit in memory.search("pool")] == [old]


def test_findings_gather_evidence_and_are_known_by_signature(memory):
    first = memory.record_finding(
        "Pool full.", conversation="monday", span_ids=["a1"], signatures=["A"]
    )
    again = memory.record_finding(
        "Pool full.", conversation="monday", span_ids=["b2"], signatures=["B"]
    )
    memory.record_finding("Pool full.", conversation="tuesday", signatures=["A"])

    seen = memory.seen(["A", "B", "C"])
    assert first == again == seen["A"].id == seen["B"].id
    assert seen.keys() == {"A", "B"}
    assert seen["A"].span_ids == ("a1", "b2")
    assert memory.seen(["A"], exclude="monday")["A"].conversation == "tuesday"


def test_forget_takes_an_entry_or_all_that_came_from_a_conversation(memory, database):
    history = chat("my key is sk-4417zz", "noted, that key")
    memory.index("secret", history)
    memory.remember("rotate the key", conversation="secret")
    memory.remember("the key ring is in the vault")

    assert memory.forget(memory.search("sk-4417zz")[0].id) == 1
    Memory(database, "checkout").index("secret", history)
    assert memory.search("sk-4417zz") == memory.search("4417z") == []
    assert memory.forget("secret") == 2
    assert texts(memory.search("key")) == ["the key ring is in the vault"]


def test_an_export_restores_into_another_scope(memory, database):
    memory.index("thread", chat("hello", "there"))
    memory.remember("new", supersedes=memory.remember("old"))
    memory.record_finding("found", question="why?", span_ids=["a1"], signatures=["A"])
    other = Memory(database, scope="copy")

    assert (other.restore(memory.export()), other.restore(memory.export())) == (5, 0)
    assert [entry.to_json() | {"scope": "checkout"} for entry in other.entries()] == [
        entry.to_json() for entry in memory.entries()
    ]


def test_two_writers_on_one_conversation_store_each_message_once(memory, location):
    history = chat(*(f"step {number}" for number in range(20)))

    def write(_):
        with Memory(location, scope="checkout") as own:
            for length in range(1, 21):
                own.index("shared", history[:length])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    assert sorted(entry.position for entry in memory.entries()) == list(range(20))


@pytest.mark.model
def test_embeddings_find_a_paraphrase_and_go_with_their_entry(memory, database):
    memory.index("pets", chat("My puppy chewed the sofa.", "The invoice req-5512 is overdue."))
    meaning = Memory(database, scope="checkout", embeddings=True)
    assert memory.search("dog damaged furniture") == []
    [hit] = meaning.search("dog damaged furniture")
    assert hit.text == "My puppy chewed the sofa."
    assert meaning.search("req-5513") == meaning.recollect("What is the capital of France?") == []
    assert hit.text in meaning.recollect("My dog was biting the couch")[0]

    memory.forget(hit.id)
    assert meaning.search("dog damaged furniture") == []
    assert database.read("SELECT COUNT(*) FROM memory_vectors") == [(1,)]


def test_four_writers_with_one_killed_lose_nothing_acknowledged(location):
    acknowledged, lost = memory_writers.run(location, count=20)
    assert len(acknowledged) > 60
    assert lost == []
