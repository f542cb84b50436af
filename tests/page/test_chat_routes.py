"""Asking, following and stopping, on one server and across two that share a store."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from midfold.server.api import leases
from midfold.server.api.leases import Lease, Leases
from midfold.store import open_database
from tests.page.site import CHARGE, CHECKOUT, HEALTHY, Held, ask, site
from tests.support.provider import call, fail

pytestmark = pytest.mark.usefixtures("store")


def start_and_leave(client, held):
    """Asks, and hangs up while the model is still thinking."""
    with client.stream("POST", "/api/ask", json={"question": "Why?", "conversation": "c"}):
        assert held.reached.wait(60)


def saved(client):
    return client.get("/api/conversation?name=c").json()


def test_an_answer_streams_its_steps_and_text_and_ends_checked(client, provider):
    text = f"The card was declined in span {CHARGE}, and so the checkout failed."
    provider.script = [call("span", id=CHARGE), text]
    lines = ask(client, "Why?")
    kinds = [line["type"] for line in lines]
    assert (kinds[0], kinds[-1]) == ("Started", "Ended")
    assert kinds.index("ToolCalled") < kinds.index("ToolReturned") < kinds.index("Text")
    pieces = [line["text"] for line in lines if line["type"] == "Text"]
    assert len(pieces) > 1 and "".join(pieces) == text
    assert lines[-1]["turn"]["answer"]["citations"] == [CHARGE]


def test_another_server_follows_an_answer_whose_asker_has_left(client, store, provider):
    provider.script = [call("span", id=CHARGE), held := Held("It was declined.")]
    start_and_leave(client, held)
    with site(store, provider) as other:
        assert saved(other)["is_running"]
        again = other.post("/api/ask", json={"question": "And?", "conversation": "c"})
        assert again.status_code == other.delete("/api/conversation?name=c").status_code == 409
        with other.stream("GET", "/api/follow?name=c") as response:
            lines = map(json.loads, response.iter_lines())
            assert next(line for line in lines if line["type"] == "ToolCalled")["name"] == "span"
            held.open()
            assert list(lines)[-1]["turn"]["answer"]["text"] == "It was declined."
        assert other.get("/api/follow?name=c").status_code == 204


def test_another_server_stops_an_answer_and_takes_the_next_turn(client, store, provider):
    provider.script = [held := Held("Too late."), "Second."]
    start_and_leave(client, held)
    with site(store, provider) as other:
        other.post("/api/stop?name=c")
        other.get("/api/follow?name=c")
        ask(other, "Again?", conversation="c")
    held.open()
    assert [turn["status"] for turn in saved(client)["turns"]] == ["stopped", "answered"]


def test_a_server_that_shuts_down_saves_its_turn_as_stopped(client, store, provider):
    provider.script = [held := Held("Too late.")]
    with site(store, provider) as leaving:
        start_and_leave(leaving, held)
    held.open()
    assert not saved(client)["is_running"]
    assert saved(client)["turns"][0]["status"] == "stopped"


def test_the_lease_of_a_killed_server_expires(monkeypatch):
    with closing(open_database(None)) as database:
        table = Leases(database)
        assert table.take(Lease("c", 0)) and not table.take(Lease("c", 1))
        monkeypatch.setattr(leases, "EXPIRY_SECONDS", -1)
        assert table.on("c") is None and table.take(Lease("c", 1))


def test_a_providers_refusal_is_the_turns_error(client, provider):
    provider.script = [fail(404, "There is no such model.")]
    turn = ask(client, "Why?")[-1]["turn"]
    assert turn["status"] == "failed" and "scripted" in turn["error"]


def test_a_model_that_cannot_be_opened_keeps_the_question(store, provider):
    with site(store, provider, window=10) as client:
        ask(client, "Why?", conversation="c")
        [turn] = saved(client)["turns"]
    assert turn["question"] == "Why?" and "too small" in turn["error"]


@pytest.mark.parametrize(
    ("traces", "scope"), [([CHECKOUT, HEALTHY], [CHECKOUT, HEALTHY]), ([None, HEALTHY], None)]
)
def test_a_conversation_widens_but_never_narrows(client, traces, scope):
    for trace in traces:
        ask(client, "Why?", conversation="c", trace=trace)
    assert saved(client)["trace_ids"] == scope


def test_the_model_is_told_which_of_its_traces_is_open(client, provider):
    ask(client, "Is this trace slow?", open_trace=HEALTHY)
    assert f"has open: trace_id={HEALTHY}" in json.dumps(provider.requests[-1].body)


def test_a_bad_question_is_refused_and_starts_nothing(client):
    bodies = ["", "[]", "{}", '{"question": " "}', '{"question": 1}', "[" * 10_000]
    bodies += ['{"question": "a", "trace": []}', '{"question": "a", "conversation": "\\n"}']
    assert {client.post("/api/ask", content=body).status_code for body in bodies} == {400}
    assert client.post("/api/ask", json={"question": "a" * 2**20}).status_code == 413
    assert client.get("/api/conversations").json() == []
    assert "No conversation is named" in client.get("/api/follow?name=x").json()["message"]


def test_the_server_starts_without_the_agents_libraries():
    code = "import sys, midfold.cli.serve; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic_ai", "xllamacpp", "openai"} & set(loaded)
