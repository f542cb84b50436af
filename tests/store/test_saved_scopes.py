"""Saved conversations and their leases keep to one scope."""

from dataclasses import replace

import pytest

from midfold import Memory, MidfoldError
from midfold.analyst.answer import Answer, Usage
from midfold.analyst.conversations import Conversations, Turn
from midfold.memory.saved_turns import redaction
from midfold.server.api.leases import Lease, Leases


def test_equal_names_in_two_scopes_never_meet(database):
    ada, bo = Conversations(database, "ada"), Conversations(database, "bo")
    for saved in (ada, bo):
        saved.open("support", [saved.scope], remembers=saved is ada)
        saved.save("support", Turn(f"asked by {saved.scope}"))
        assert saved.open_child("support").name == "support/1"
        saved.save("support/1", Turn(f"for {saved.scope}"))
    bo.save("support", Turn("and again"))

    [listed] = ada.all()
    assert (listed.title, listed.turns, listed.trace_ids) == ("asked by ada", 1, ("ada",))
    assert listed.remembers
    assert Conversations(database).all() == []
    Memory(database, "bo").forget(conversation="support")
    assert bo.turns("support") == bo.turns("support/1") == []
    assert [turn.question for turn in ada.turns("support/1")] == ["for ada"]
    with pytest.raises(MidfoldError, match="in the scope 'bo'"):
        bo.get("support")
    with pytest.raises(MidfoldError, match="was deleted"):
        bo.save("support", Turn("late"))


def test_a_turn_is_loaded_as_it_was_saved(database):
    answer = Answer("odd \ud800 \x00", ("a1",), ("7 ms",), Usage(1, 2), {"search": Usage(3)})
    turn = Turn("why \udfff?", "answered", answer, events=[{"text": "\ud800"}], messages=[])
    saved = Conversations(database)
    saved.save(saved.open("thread").name, turn)
    assert saved.turns("thread") == [turn]


def test_a_redaction_reaches_a_step_that_is_saved_after_its_search(database):
    saved, turn = Conversations(database), Turn("Well?", messages=[{"text": "harmless"}])
    saved.save(saved.open("thread").name, turn)
    write = redaction(database, saved.scope, lambda text: text.replace("secret", ""))
    saved.save("thread", replace(turn, messages=[*turn.messages, {"text": "a secret"}]))
    database.write(write)
    [after] = saved.turns("thread")
    assert (after.status, after.messages) == ("stopped", [*turn.messages, {"text": "a "}])


def test_a_lease_holds_and_stops_its_own_scope_alone(database):
    ada, bo = Leases(database, "ada"), Leases(database, "bo")
    hers, his = Lease("support", 0), Lease("support", 3)
    assert ada.take(hers)
    assert bo.on("support") is None
    assert bo.take(his)
    bo.ask_to_stop("support")
    assert (ada.renew(hers), bo.renew(his)) == (True, False)
