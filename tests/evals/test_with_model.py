"""Model runs, against a server that refuses any request that a provider would."""

import hashlib
import json
import re
import sqlite3
from contextlib import closing

import pytest

from midfold import MidfoldError, Session
from midfold.evals import evaluate
from midfold.evals.model import open_cached_model
from midfold.formats import FORMATS
from midfold.formats.message import Call, Message
from midfold.home import data_folder
from tests.evals.recordings import ORDER, exchange, recording, save
from tests.support.provider import Provider, call, fail

QUESTIONS = f"""\
- question: What did the lookup return?
  expect: {ORDER}
- question: Where do I live?
  never_said: true
"""


def run(provider, *files, **options):
    options = {"budget": 700, "window": 8192, **options}
    return evaluate(*files, model="openai:test", base_url=provider.openai_url, **options)


def reader(request):
    """Answers from what it is sent, and from nothing else."""
    if "<conversation>" in request.text:
        return " ".join(re.findall(r"ORD-\d+", request.text)) or "Shelves were discussed."
    if "live" in request.last.text:
        return "That was never said."
    if ORDER in request.text:
        return f"It was {ORDER}."
    return call("recall", query="order_id") if request.tools else "That was never said."


@pytest.fixture
def files(tmp_path):
    return save(tmp_path, recording(filler=30)), save(tmp_path, QUESTIONS, "probes.yaml")


def test_answers_are_scored_for_every_strategy(files):
    names = ["full", "head", "tail", "summary", "midfold"]
    with Provider(reader) as provider:
        report = run(provider, *files, strategies=names, turns=[30])
    assert [report.score(name) for name in names] == [0, 100, 50, 100, 100]
    assert provider.invalid == []
    assert report.to_json()["mode"] == "model" and "With the model openai:test" in str(report)
    assert report.to_json()["strategies"]["tail"]["failures"][0]["answer"] == "That was never said."
    assert sum("<conversation>" in request.text for request in provider.requests) == 1


def test_the_suite_makes_valid_requests_and_refusing_everything_scores_little():
    names = ["head", "tail", "masking", "summary", "head-tail", "midfold"]
    with Provider("That was never said.") as provider:
        report = run(provider, strategies=names, turns=[20], histories=1, budget=1000)
    assert provider.invalid == []
    for name in names:
        by_kind = report.to_json()["strategies"][name]["by_kind"]
        assert by_kind.pop("never said") == 100 and set(by_kind.values()) == {0}


def test_a_model_is_told_how_to_refuse_in_any_language(files):
    def polyglot(request):
        return "无 " + re.search(r"never came up, reply (\w+)", request.text)[1]

    with Provider(polyglot) as provider:
        by_kind = run(provider, *files, strategies=["head"]).to_json()["strategies"]["head"]
    assert by_kind["by_kind"] == {"question": 0, "never said": 100}


def test_a_history_longer_than_the_window_is_summarised_in_pages(files):
    with Provider(reader, window=1100) as provider:
        report = run(provider, *files, strategies=["summary"], window=1100)
    assert report.score("summary") == 100 and not provider.overflows
    assert sum("<conversation>" in request.text for request in provider.requests) > 1


@pytest.mark.parametrize("format", FORMATS)
def test_the_model_may_recall_and_then_call_a_tool(tmp_path, format):
    def agent(request):
        if request.last.role != "tool":
            return call("recall", query="order_id")
        return call("refund", order_id=re.search(r"ORD-\d+|$", request.last.text)[0])

    with Provider(agent) as provider:
        report = run(provider, save(tmp_path, recording(format)), strategies=["midfold"])
    assert (report.score(turns=2), report.score(turns=33)) == (0, 100)
    assert report.to_json()["strategies"]["midfold"]["passed_without_recall"] == 0
    assert provider.invalid == []
    assert set(provider.requests[0].tools) == {"find_order", "refund", "recall"}


def test_a_providers_own_tools_are_no_probes_and_are_told_to_the_model_as_text(tmp_path):
    record = recording("anthropic", filler=1)
    record["messages"][1]["content"] = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "Ana"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []},
        {"type": "text", "text": "Hello."},
    ]
    with Provider(call("refund", order_id=ORDER)) as provider:
        report = run(provider, save(tmp_path, record), strategies=["full"])
    assert report.score("full") == 50 and provider.invalid == []
    assert "web_search(" in provider.requests[0].text


def test_endless_recall_is_stopped(files):
    with Provider(call("recall", query="shelf")) as provider:
        assert run(provider, *files, strategies=["midfold"]).score() == 0
    assert len(provider.requests) == 6


def test_a_run_resumes_where_it_failed_and_a_finished_one_asks_nothing(files):
    with Provider([reader, fail(401)]) as provider:
        with pytest.raises(MidfoldError):
            run(provider, *files, strategies=["head"])
        provider.script = reader
        first = run(provider, *files, strategies=["head"])
        again = run(provider, *files, strategies=["head"])
    assert len(provider.accepted) == 2
    assert first.to_json() == again.to_json() and first.score("head") == 100


def test_a_reply_saved_in_version_1_of_the_store_is_found():
    said = {
        "role": "user",
        "text": "Hi",
        "calls": [],
        "results": [],
        "media_tokens": 0,
        "opaque": "",
    }
    called = {"id": "1", "name": "greet", "arguments": "{}", "kind": "function"}
    with (
        Provider("Asked anew.") as provider,
        open_cached_model("openai:test", provider.openai_url, 8192, None) as model,
        closing(sqlite3.connect(data_folder() / "evals.db", isolation_level=None)) as store,
    ):
        name = f"openai:test at {provider.openai_url.removeprefix('http://')}"
        request = json.dumps([name, [said], [], {"max_tokens": 1024}], sort_keys=True)
        row = [hashlib.sha256(request.encode()).hexdigest(), json.dumps(["Saved.", [called]])]
        store.execute("INSERT INTO eval_replies VALUES (?, ?)", row)
        reply = model.ask([Message("user", "Hi", origin="user")])
    assert reply == Message("assistant", "Saved.", (Call(**called),))


def test_a_refusal_for_length_is_an_overflow_and_too_large_a_budget_an_error(files):
    with Provider(reader, window=100) as provider:
        failures = run(provider, *files, strategies=["head"]).to_json()["strategies"]["head"]
        with pytest.raises(MidfoldError, match="Lower --budget"):
            run(provider, *files, budget=9000)
    assert {failure["verdict"] for failure in failures["failures"]} == {"overflow"}


def test_credentials_are_masked_for_a_hosted_model(tmp_path, files):
    record = recording()
    record["messages"][1]["content"] += " Authorization: Bearer abcdef0123456789abcdef"
    with Provider(reader) as provider:
        run(provider, save(tmp_path, record), files[1], strategies=["head"])
    assert "Ana" in provider.requests[0].text
    assert "abcdef0123456789" not in provider.requests[0].text


@pytest.mark.anyio
async def test_it_can_be_called_inside_an_event_loop(files):
    with Provider(reader) as provider:
        assert run(provider, *files, strategies=["head"]).score("head") == 100


@pytest.mark.parametrize("has_schemas", [False, True])
def test_a_recording_made_with_recall_is_offered_it_once(tmp_path, has_schemas):
    record = recording(filler=1)
    record["messages"][6:6] = exchange("openai", "r", "recall", {"query": ORDER}, "m5")
    if has_schemas:
        record["tools"] = [
            *Session(1000).tools,
            {"type": "function", "function": {"name": "refund"}},
        ]
    with Provider(call("refund", order_id=ORDER)) as provider:
        report = run(provider, save(tmp_path, record), strategies=["midfold"])
    assert provider.invalid == []
    assert report.score() == 50
