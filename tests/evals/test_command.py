import json
import shutil
from contextlib import closing
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from typer.testing import CliRunner

from midfold import MidfoldError, Session
from midfold.analyst.conversations import Conversations, Turn
from midfold.analyst.transcript import to_json
from midfold.cli.eval import app
from midfold.evals import evaluate
from midfold.evals.strategies import BUILT_IN
from midfold.home import store_location
from midfold.store import open_database
from midfold.traces.importing import import_paths
from midfold.traces.store import open_spans
from tests.evals.recordings import ORDER, recording, save
from tests.support.cli import midfold

SMALL = ["--turns", "5,30", "--histories", "1", "--budget", "1500"]
MARKUP = "</pre></template><img src=x onerror=document.title=1><b id=planted>[red]\x1b[31m\ud800"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_table_and_the_json_say_their_mode_and_agree():
    table, document = run(*SMALL).stdout, json.loads(run(*SMALL, "--json").stdout)
    assert table.startswith("Without a model") and "never said" in table
    assert document["mode"] == "no-model"
    assert list(document["strategies"]) == [name for name in BUILT_IN if name != "summary"]
    full = document["strategies"]["full"]
    assert (full["by_turn"], full["decays_at"]) == ({"5": 100, "30": 0}, 30)
    row = next(line for line in table.splitlines() if line.startswith("full")).split()
    assert row[1] == f"{full['score']:.0f}%" and f"0/{full['turns']['30']['probes']}" in row


def test_fail_under_gates_the_named_strategies_or_else_midfold():
    assert run(*SMALL, "--fail-under", 70).exit_code == 0
    failed = run(*SMALL, "--strategy", "midfold", "--strategy", "full", "--fail-under", 70)
    assert isinstance(failed.exception, MidfoldError)
    assert str(failed.exception).startswith("full scores")


def test_fail_under_gates_a_measure_of_recordings(tmp_path):
    options = [save(tmp_path, recording()), "--budget", 700, "--fail-under", "values=90"]
    assert run(*options, "--strategy", "head").exit_code == 0
    failed = run(*options, "--strategy", "tail", "--fail-under", 0)
    assert str(failed.exception) == "tail keeps 0.00% of the values for calls, under 90."
    assert "user's words" in failed.stdout
    assert "on recordings" in str(run(*SMALL, "--strategy", "tail", *options[-2:]).exception)


def test_a_strategy_in_the_current_folder_fails_the_gate_with_status_1(tmp_path):
    save(tmp_path, "def trim(messages, budget):\n    return messages[-1:]\n", "mine.py")
    options = ["--strategy", "mine:trim", "--fail-under", 98, "--json", "--html", "out/report.html"]
    result = midfold("eval", *SMALL, *options, cwd=tmp_path)
    assert result.returncode == 1
    assert json.loads(result.stdout)["strategies"]["mine:trim"]["score"] < 10
    assert "mine:trim scores " in result.stderr and "Traceback" not in result.stderr
    assert "Without a model" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "arguments",
    [
        *(["--strategy", name] for name in ("summary", "x")),
        *(["--fail-under", gate] for gate in ("nan", "101", "price=20", "values=")),
        ["--turns", "0"],
        ["--wordings", "x"],
    ],
)
def test_wrong_usage_has_status_2(arguments):
    assert run(*arguments).exit_code == 2


def test_the_chart_is_an_svg_with_a_curve_for_each_strategy():
    report = evaluate(strategies=["head", "tail"], turns=[5, 30], histories=1, budget=1500)
    chart = ElementTree.fromstring(report.to_svg())
    labels = [group.find("{*}text").text for group in chart.findall("{*}g")]
    assert labels == [f"{name} {report.score(name, 30):.0f}%" for name in ("head", "tail")]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_shows_a_failures_view_as_text_and_loads_nothing(tmp_path):
    record = recording() | {"id": MARKUP}
    record["messages"][-5]["content"] = MARKUP
    report = evaluate(save(tmp_path, record), strategies=["tail"], budget=700)
    path = save(tmp_path, report.to_html(), "report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        page.click("section > details > summary")
        page.click(".failure summary")
        page.wait_for_selector(".view pre")
        assert MARKUP[:-1] in page.inner_text(".view")
        assert f"{ORDER}, from m5, is not in the view" in page.inner_text(".failure dl")
        assert page.locator("img, #planted").count() == 0
    assert (requests, complaints) == ([path.as_uri()], [])


def test_a_saved_conversation_is_an_input():
    messages = [
        ModelRequest([UserPromptPart("Why did span 4f9a11c0 fail?")]),
        ModelResponse([ToolCallPart("span", {"id": "4f9a11c0"}, "call_1")]),
        ModelRequest([ToolReturnPart("span", "timeout", "call_1")]),
        ModelResponse([TextPart("It timed out.")]),
    ]
    with closing(open_database(store_location())) as database:
        saved = Conversations(database)
        saved.save(saved.open("monday").name, Turn("Why?", "answered", messages=to_json(messages)))
    document = json.loads(run("--session", "monday", "--json").stdout)
    assert (document["source"], document["strategies"]["tail"]["passed"]) == ("monday", 1)
    assert "No conversation is named" in str(run("--session", "friday").exception)


def test_an_imported_run_is_replayed_as_its_file_is(tmp_path):
    path = save(tmp_path, recording())
    with open_spans() as store:
        [trace_id] = import_paths(store, [path]).trace_ids
    stored, saved = (
        json.loads(run(*source, "--budget", 700, "--json").stdout)["replay"]
        for source in (["--trace", trace_id[:8]], [path])
    )
    assert stored == saved and stored["tail"]["words"] < stored["midfold"]["words"]
    assert isinstance(run("--trace", "ffff").exception, MidfoldError)


def test_a_session_is_read_from_the_log_of_its_own_scope(monkeypatch):
    messages = recording()["messages"]
    Session(700, store=store_location(), name="monday", scope="ana").fit(messages)
    with pytest.raises(MidfoldError, match="No conversation is named 'monday'"):
        evaluate(sessions=["monday"])
    monkeypatch.setenv("MIDFOLD_SCOPE", "ana")
    logged = evaluate(sessions=["monday"], budget=700)
    assert logged.to_json() == evaluate(conversations={"monday": messages}, budget=700).to_json()
