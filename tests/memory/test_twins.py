"""Forgetting takes all that says the same, and nothing else."""

import json

import pytest

from midfold import Memory
from tests.support.messages import chat, tool_step

SMALL_TALK = chat("How is the weather in Oslo?", "It is raining.")


def saving(request, note, reply):
    return [
        *chat(request),
        *tool_step("Saved.", json.dumps({"text": note})),
        {"role": "assistant", "content": reply},
    ]


def texts(memory):
    return sorted(entry.text for entry in memory.entries())


CASES = [
    (
        "Remember that my passport number is PX-7741902.",
        "my passport number is PX-7741902",
        "Noted: PX-7741902.",
    ),
    ("Remember that Priya is on call for payments", "Priya is on call for payments", "I will."),
    ("Bear in mind that I never eat meat.", "User is vegetarian", "So you are vegetarian."),
    ("Merk dir: Jörg wohnt in Köln.", "Jörg wohnt in Köln", "Gut, Jörg wohnt also in Köln."),
    ("请记住我的护照在保险柜里", "我的护照在保险柜里", "好的，你的护照在保险柜里"),  # noqa: RUF001
]


@pytest.mark.parametrize("made_in", ["monday", None])
@pytest.mark.parametrize(("request_", "note", "reply"), CASES)
def test_a_note_takes_the_turn_that_made_it_for_good(request_, note, reply, made_in):
    memory, history = Memory(), [*SMALL_TALK, *saving(request_, note, reply), *chat("Thanks", "ok")]
    memory.index("monday", history)
    memory.forget(memory.remember(note, conversation=made_in))
    left = sorted(["How is the weather in Oslo?", "It is raining.", "Saved.", "Thanks", "ok"])
    left = sorted(left + [reply] * (reply == "I will."))
    assert texts(memory) == left

    for again in (history, history[2:], [{"role": "system", "content": "Be brief."}, *history]):
        memory.index("monday", again)
        assert texts(memory) == left


@pytest.mark.parametrize(("request_", "note", "reply"), CASES)
def test_a_message_takes_the_note_that_it_made(request_, note, reply):
    memory = Memory()
    memory.index("monday", saving(request_, note, reply))
    memory.remember(note, conversation="monday")
    memory.remember("Deploys are on Fridays", conversation="monday")
    memory.forget(next(each.id for each in memory.entries() if each.text == request_))
    assert set(texts(memory)) - {"I will."} == {"Deploys are on Fridays", "Saved."}


def test_a_paraphrase_saved_by_the_program_takes_the_message_most_like_it():
    memory = Memory()
    history = chat("I react badly to peanuts, a real allergy", "ok", "Any good films?", "Yes")
    memory.index("monday", history)
    assert memory.forget(memory.remember("Has a peanut allergy", conversation="monday")) == 2
    assert texts(memory) == ["Any good films?", "Yes", "ok"]


def test_repeats_go_from_every_conversation_of_the_scope_and_from_no_other_scope():
    memory = Memory()
    said = chat("Remember that the vault code is 88213.", "ok")
    memory.index("monday", said)
    memory.in_scope("bob").index("monday", said)
    memory.index("friday", chat("What was it?", "You said the code for the vault is 88213."))
    memory.record_finding("The vault code is 88213, so the call failed.", conversation="friday")
    assert memory.forget(memory.remember("The vault code is 88213")) == 4
    memory.index("the same history, renamed", said)
    assert texts(memory) == ["What was it?", "ok", "ok"]
    assert len(memory.in_scope("bob").entries()) == 2


@pytest.mark.parametrize(
    ("forgotten", "others"),
    [
        ("ok", ["ok, the pool is full", "Is it ok?"]),
        ("Why is checkout timing out?", ["Checkout is timing out as its pool is full."]),
        ("The pool holds 10 connections.", ["Fine.", "The pool holds 50 connections."]),
        ("Check the pool", ["I checked the pool: " + "each host is busy with slow queries, " * 5]),
    ],
)
@pytest.mark.parametrize("as_note", [False, True])
def test_what_merely_shares_words_stays(forgotten, others, as_note):
    memory = Memory()
    memory.index("monday", chat(forgotten, *others))
    [message] = [each for each in memory.entries() if each.position == 0]
    memory.forget(memory.remember(forgotten) if as_note and "10" in forgotten else message.id)
    assert texts(memory) == sorted(others)


def test_a_note_outlives_a_question_about_it_and_another_note():
    memory = Memory()
    note = memory.remember("Priya is on call for payments")
    memory.index("friday", chat("Is Priya on call for payments?"))
    memory.forget(memory.entries("message")[0].id)
    memory.forget(memory.remember("Priya is on call for payments until May"))
    assert [each.id for each in memory.entries()] == [note]


@pytest.mark.parametrize("other", ["tuesday", None])
@pytest.mark.parametrize("order", [1, -1])
def test_a_note_stays_while_another_conversation_or_none_also_made_it(other, order):
    origin, memory = Memory(), Memory()
    for conversation in ["monday", other][::order]:
        origin.remember("Deploys are on Fridays", conversation=conversation)
    memory.restore(origin.export())
    assert memory.forget(conversation="monday") == 0
    assert [note.conversations for note in memory.entries()] == [(other,)]
    assert memory.forget(conversation="tuesday") == (other is not None)


def test_pruned_spans_take_what_was_copied_from_them_in_every_scope():
    memory, span = Memory(), "00F067AA0BA902B7"
    history = [*chat(f"Show {span}"), *tool_step(f"{span}: card declined"), *tool_step("a1b2c3d4")]
    for each in (memory, memory.in_scope("billing")):
        each.index("monday", history)
        each.record_finding("It was declined.", span_ids=[span, "ffff0000"])
        each.record_finding("It was slow.", span_ids=["a1b2c3d4"])
    pruned = (f"{number:016x}" for number in [*range(1_000), int(span, 16)])
    assert memory.forget_spans(pruned) == 4
    memory.index("monday", history)
    assert memory.search("declined") == []
    assert [len(memory.search(id)) for id in (span, "a1b2c3d4")] == [1, 2]


def test_quotations_of_what_is_gone_are_replaced():
    memory = Memory()
    gone, kept = (memory.get(memory.remember(text)) for text in ("an axolotl", "a newt"))
    memory.forget(gone.id)
    text = memory.without_forgotten(f"{gone.quote()}\n{kept.quote()}")
    assert text == f"[memory: forgotten]\n{kept.quote()}"


@pytest.mark.parametrize("made_in", [None, "first"])
def test_a_short_note_spares_another_statement_that_has_its_words(made_in):
    memory = Memory()
    other = "My son is allergic to peanuts and shellfish, and his school is Oakfield."
    memory.index("first", chat("Remember that I am allergic to peanuts."))
    memory.index("second", chat(other))
    memory.forget(memory.remember("I am allergic to peanuts", conversation=made_in))
    assert [entry.text for entry in memory.entries()] == [other]
