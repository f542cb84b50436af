"""What is forgotten leaves saved conversations, open analysts and the disk."""

from contextlib import closing

import pytest

from midfold import Memory, MidfoldError
from midfold.analyst.analyst import Analyst, Workspace
from midfold.analyst.conversations import Conversations, Turn
from midfold.analyst.transcript import openai_messages
from midfold.home import prompt_cache_folder
from midfold.memory.saved_turns import conversations_quoting_spans
from midfold.models import open_model
from midfold.store import open_database
from tests.analyst.shop import INVENTED, QUERY
from tests.support.provider import call

pytestmark = pytest.mark.anyio

NOTE = "Zephyrine is on call for the payments pool"


@pytest.fixture
def database(tmp_path):
    with closing(open_database(tmp_path / "store.db")) as opened:
        yield opened


@pytest.fixture
def start(provider, shop, database, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    with open_model("openai:big", provider.openai_url, 32_000) as model:
        yield lambda name, scope="ada": Analyst(
            Workspace(model, shop, database, Memory(database, scope)), name
        )


async def test_a_note_leaves_the_turn_that_made_it_and_those_that_quote_it(
    start, provider, database, tmp_path
):
    memory = Memory(database, "ada")
    memory.remember("Bartholomew is on call for search")
    maker, reader = start("maker"), start("reader")
    provider.script = [call("remember", text=NOTE), "Kept."]
    await maker.ask(f"Remember that {NOTE}.")
    provider.script = [call("search_memory", query="on call"), f"{NOTE}."]
    await reader.ask("Who is on call?")
    cached = prompt_cache_folder() / "prompt"
    cached.parent.mkdir(exist_ok=True)
    cached.write_text(NOTE)

    assert memory.forget(memory.entries("note")[0].id) > 1
    assert not cached.exists()
    provider.script = "I do not know."
    for analyst in (maker, reader, start("later")):
        await analyst.ask("And who is on call for the payments pool?")
    assert not any("ephyrine" in request.text for request in provider.requests[-3:])
    assert not any(b"ephyrin" in file.read_bytes() for file in tmp_path.iterdir())
    kept = str(openai_messages(reader.conversations, "reader"))
    assert "Who is on call?" in kept and "Bartholomew" in kept


async def test_a_conversation_leaves_those_that_quote_it_and_no_other_scope(
    start, provider, database
):
    provider.script = "Noted."
    for scope in ("ada", "bo"):
        await start("told", scope).ask("The vault code is VX-90817.")
        provider.script = [call("search_memory", query="vault code"), "Found it."]
        await start("asked", scope).ask("Look it up.")
        provider.script = "Noted."
    Memory(database, "ada").forget(conversation="told")
    assert "VX-90817" not in str(Conversations(database, "ada").turns("asked"))
    for name in ("told", "asked"):
        assert "VX-90817" in str(Conversations(database, "bo").turns(name))


async def test_a_running_turn_stops_and_does_not_save_the_words_again(start, provider, database):
    memory = Memory(database, "ada")
    id = memory.remember(NOTE)

    def forget_before_answering(request):
        if request.last.role != "tool":
            return call("search_memory", query="on call")
        memory.forget(id)
        return f"{NOTE}."

    provider.script = forget_before_answering
    with pytest.raises(MidfoldError, match="just been forgotten"):
        await start("running").ask("Who is on call?")
    [turn] = Conversations(database, "ada").turns("running")
    assert turn.status == "stopped" and "Zephyrine" not in str(turn)
    provider.script = "Nobody."
    assert (await start("running").ask("Who, then?")).text == "Nobody."


@pytest.mark.parametrize("word", ["text", "request", "answered"])
async def test_forgetting_a_word_of_the_format_leaves_turns_readable(
    start, provider, database, word
):
    provider.script, memory = "Fine.", Memory(database, "ada")
    await start("talk").ask(word)
    memory.forget(memory.search(word)[0].id)
    assert (await start("talk").ask("Still there?")).text == "Fine."
    assert Conversations(database, "ada").turns("talk")[0].question != word


def test_prune_learns_which_conversations_quote_its_spans(database):
    ada, bo = Conversations(database, "ada"), Conversations(database, "bo")
    ada.save(ada.open("own").name, Turn("Why?", events=[{"text": f"spans:\n{QUERY} failed"}]))
    ada.save(ada.open("other").name, Turn("Nothing here."))
    bo.save(bo.open_child(bo.open("parent").name).name, Turn(f"Read {QUERY.upper()}."))
    assert conversations_quoting_spans(database, iter([INVENTED, QUERY])) == [
        ("ada", "own"),
        ("bo", "parent"),
    ]
    assert conversations_quoting_spans(database, [INVENTED]) == []
