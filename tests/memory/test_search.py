import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midfold.errors import MidfoldError
from midfold.memory import Memory, lookup
from tests.support.messages import chat


def holding(*texts, **options):
    memory = Memory(**options)
    for number, text in enumerate(texts):
        memory.index(f"thread-{number}", chat(text))
    return memory


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("timeouts", "the call timed out"),
        ("timeout", "raised ConnectionPoolTimeoutError"),
        ("retry", "it retried twice"),
        ("failure", "the job fails"),
        ("buying", "she bought it"),
        ("connections", "could not connect"),
        ("process", "two processes"),
        ("status", "all statuses"),
        ("deploy", "after the deployment"),
        ("pool size", "db.pool_size=10"),
        ("ord-991", "GET /orders/ord-991/items"),
        ("denied", '{"log": "start\\ndenied"}'),
        ("Zurich", "in Zürich"),
        ("ошибка", "Ошибка базы"),
        ("beef", "span 00deadbeef01"),
    ],
)
def test_other_forms_of_a_word_are_found(query, text):
    assert [hit.text for hit in holding(text, "something else").search(query)] == [text]


def test_an_answer_gets_credit_for_the_words_of_its_question():
    memory = Memory()
    memory.index("a", chat("Which region is the replica in?", "Ann moved it to Frankfurt."))
    memory.index("b", chat("Ann moved it to Tuesday."))
    hits = memory.search("replica region, according to Ann")
    assert [(hit.conversation, hit.position) for hit in hits] == [("a", 1), ("a", 0), ("b", 0)]


def test_a_short_message_beats_a_dump_that_happens_to_hold_the_words():
    dump = "pool exhausted " + " ".join(f"field{number}" for number in range(2_000))
    assert holding("the pool is exhausted", dump).search("pool exhausted")[0].text != dump


def test_an_old_entry_with_several_common_words_is_still_found(monkeypatch):
    monkeypatch.setattr(lookup, "MAX_KEYS_PER_TERM", 10)
    memory = holding("red green", *["red only", "green only"] * 30)
    assert memory.search("red green")[0].text == "red green"


def test_the_limit_holds_and_scores_fall():
    memory = holding(*(f"pool {'full ' * (number % 2)}{number}" for number in range(150)))
    scores = [hit.score for hit in memory.search("pool full", limit=120)]
    assert len(scores) == 120
    assert scores == sorted(scores, reverse=True)
    assert memory.search("pool", limit=0) == []


@given(st.text(st.characters(), max_size=40))
def test_any_text_is_a_valid_message_and_a_valid_query(text):
    memory = holding(f"zebra {text}")
    assert [hit.text for hit in memory.search(f"zebra {text}")] == [f"zebra {text}"]


def test_embeddings_without_the_extra_name_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "midfold.memory.embeddings", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MidfoldError, match=r"midfold\[embeddings\]"):
        Memory(embeddings=True)
