import json
import signal
import subprocess
import threading

import pytest
from rich.console import Console
from typer.testing import CliRunner

from midfold import MidfoldError
from midfold.cli.main import app
from tests.analyst.shop import INVENTED, QUERY, SPANS
from tests.support.cli import MIDFOLD
from tests.support.otlp import write_otlp
from tests.support.provider import call, fail, say


@pytest.fixture
def file(tmp_path):
    write_otlp(SPANS, tmp_path / "shop.json")
    return str(tmp_path / "shop.json")


@pytest.fixture
def model(provider):
    return ["--model", "openai:test", "--base-url", provider.openai_url]


def run(*arguments, input=None):
    return CliRunner().invoke(app, arguments, input=input, catch_exceptions=False)


def test_ask_prints_json_and_sessions_lists_reads_and_deletes(provider, model, file):
    provider.script = [call("span", id=QUERY), *[f"See {QUERY} and {INVENTED}."] * 2]
    printed = json.loads(run("ask", "Why?", file, *model, "--json").stdout)
    assert printed["answer"] == f"See {QUERY} and {INVENTED} [unverified]."
    assert (printed["citations"], printed["unverified"]) == ([QUERY], [INVENTED])
    assert printed["usage"]["requests"] == printed["usage"]["main"]["requests"] == 3

    name = printed["session"]
    assert name in run("sessions").stdout
    assert f'→ span(id="{QUERY}")' in run("sessions", name).stdout
    messages = json.loads(run("sessions", name, "--json").stdout)["messages"]
    assert messages[-1] == {"role": "assistant", "content": printed["answer"]}
    run("sessions", name, "--delete")
    assert json.loads(run("sessions", "--json").stdout) == []


def test_only_the_answer_goes_to_stdout_and_it_stays_text(provider, model, file):
    provider.script = [call("sql", query="SELECT '\x1b[2J'"), "[red]Fine\x1b[2J :smile:"]
    result = run("ask", "Well?", file, *model)
    assert result.stdout == "[red]Fine\\x1b[2J :smile:\n"
    assert "→ sql(" in result.stderr
    assert "of 7,168 tokens" in result.stderr
    assert "\x1b" not in result.stderr


def test_wrong_usage_is_refused_before_any_model_is_opened(tmp_path):
    assert run("ask", "  ").exit_code == 2
    assert run("chat", "-").exit_code == 2
    assert run("sessions", "--delete").exit_code == 2
    with pytest.raises(MidfoldError, match="printable"):
        run("ask", "Why?", "--session", "a\nb")
    with pytest.raises(MidfoldError, match=r"No spans|absent"):
        run("ask", "Why?", str(tmp_path / "absent.json"))


def test_chat_obeys_commands_and_outlives_a_failed_turn(provider, model, file):
    provider.script = [fail(401), "Second answer."]
    lines = "/help\n/nope\nFirst?\n\n/pay slow?\n/context\n/remember It is old\n/quit\nLost"
    result = run("chat", file, *model, input=lines)
    for expected in ("/remember TEXT", "Second answer.", "the head", "Kept as note-"):
        assert expected in result.stdout
    assert "no command /nope" in result.stderr
    assert "refused the API key" in result.stderr
    assert (result.exit_code, len(provider.requests)) == (1, 2)


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_conversation_resumes_after_its_process_ends_in_mid_turn(
    provider, model, file, how, status
):
    waiting = threading.Event()
    provider.script = [
        call("span", id=QUERY),
        lambda _: waiting.set() or say("Late", delay=60),
        "Back.",
    ]
    options = [*model, "--session", "cut"]
    command = [*MIDFOLD, "ask", "Read the insert.", file, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert waiting.wait(120)
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status

    assert run("ask", "Go on.", *options).stdout == "Back.\n"
    before, after = (request.body["messages"] for request in provider.requests[1:])
    assert after == [*before, {"role": "user", "content": "Go on."}]


def test_a_terminal_gets_a_streamed_answer(provider, model, file, monkeypatch):
    monkeypatch.setattr(Console, "is_terminal", True)
    provider.script = "All is well."
    assert "All is well." in run("ask", "Well?", file, *model).stdout
    assert provider.requests[0].body["stream"]


def test_the_demo_folds_and_leaves_the_home_empty(provider, model, home):
    provider.script = "It is as the data says. " * 12
    result = run("demo", *model)
    assert int(result.stdout.partition(" times the window")[0].split()[-1]) >= 100
    for found in ("1. suspect: payments", "PoolTimeout", "The prompt cache broke"):
        assert found in result.stdout
    assert "the middle of the conversation was folded" in result.stdout
    assert "OPS-4821" in provider.requests[-1].text
    assert "The model missed it" in result.stdout
    assert list(home.iterdir()) == []
