import asyncio
import json
import re
import threading
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from midfold.cli.main import app
from tests.support.provider import call, count, fail, say, together
from tests.support.specialists import answering, chat, chats, span_id, spots_refusals

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def some_spans(spans):
    spans.add([*chats(200, [3]), chat(900, "The voucher code is ZEBRA-4471.")], source="test")


def delegating(child, *tasks):
    def reply(request):
        if "delegate" not in request.tools:
            return child(request)
        if request.last.role == "tool":
            return "Done."
        return together(*(call("delegate", task=task) for task in tasks or ["Look."]))

    return reply


def reports(provider):
    return [message.text for message in provider.requests[-1].messages if message.role == "tool"]


def reading_the_voucher(request):
    return "Seen it." if request.last.role == "tool" else call("span", id=span_id(900))


async def test_a_subagent_has_its_task_but_not_the_history_and_cannot_delegate(provider, start):
    provider.script = delegating(lambda _: "Nothing.", "Count the sheep.")
    await start().ask("This is confidential.")
    child = provider.requests[1]
    assert "Count the sheep." in child.text and "confidential" not in child.text
    assert "deep_search" in child.tools and "delegate" not in child.tools


async def test_a_report_is_bounded_and_its_citations_are_checked(provider, start):
    text = f"See span {span_id(3)} and span 0123456789abcdef.\n" + "And so on, at length.\n" * 400
    provider.script = delegating(lambda _: text)
    await start().ask("Go.")
    [report] = reports(provider)
    assert f"{span_id(3)} and span 0123456789abcdef [unverified]" in report
    assert count(report) < 1000


async def test_the_parent_recalls_from_a_transcript_after_a_restart(provider, start):
    provider.script = delegating(reading_the_voucher)
    await start().ask("Go.")
    [report] = reports(provider)
    assert "ZEBRA" not in report
    ref = re.search(r'ref="(.*?)"', report)[1]
    recalls = [{"ref": ref}, {"query": "voucher code"}, {"ref": ref, "offset": 9}, {"ref": "s7"}]
    provider.script = [together(*(call("recall", **each) for each in recalls)), "Done."]
    await start().ask("And then?")
    _, page, hits, rest, missing = reports(provider)
    assert "ZEBRA-4471" in page and "ZEBRA-4471" in hits
    assert rest.partition("\n")[2] == page.partition("\n")[2][9:]
    assert "no subagent" in missing


async def test_one_that_fails_costs_only_its_own_part(provider, start):
    def child(request):
        if "Task B" in request.text:
            return fail(500)
        if "Task C" in request.text:
            return call("sql", query=f"SELECT {len(request.messages)}")
        return "All clear."

    provider.script = delegating(child, "Task A", "Task B", "Task C", "Task D")
    answer = await start().ask("Go.")
    a, b, c, d = reports(provider)
    assert a.startswith("All clear.") and d.startswith("All clear.")
    assert "part is missing" in b and "500" in b and "steps" in c
    assert sorted(usage.requests for usage in answer.subagent_usage.values())[-1] >= 12


@pytest.mark.parametrize(("limit", "said"), [("TOKENS", "1 tokens"), ("SECONDS", "within 1 s")])
async def test_tokens_and_time_are_limited(limit, said, provider, start, monkeypatch):
    monkeypatch.setenv(f"MIDFOLD_SUBAGENT_{limit}", "1")
    provider.script = delegating(lambda _: say("Late.", delay=60 * (limit == "SECONDS")))
    assert (await start().ask("Go.")).text == "Done."
    assert said in reports(provider)[0]


async def test_they_run_together_up_to_the_limit(provider, start, monkeypatch):
    monkeypatch.setenv("MIDFOLD_SUBAGENT_WORKERS", "2")
    pair, running, seen = threading.Barrier(2, timeout=30), [], []

    def child(request):
        running.append(request)
        pair.wait()
        time.sleep(0.1)
        seen.append(len(running))
        running.pop()
        return "Fine."

    provider.script = delegating(child, "A", "B", "C", "D")
    await start().ask("Go.")
    assert max(seen) == 2 and len(seen) == 4


async def test_stopping_stops_them_all_and_keeps_what_finished(provider, start):
    provider.script = delegating(
        lambda request: say("Found.", delay=0 if "Quick" in request.text else 60), "Quick", "Slow"
    )
    analyst = start()

    def stop_after_one(event):
        if getattr(event, "state", None) == "done":
            task.cancel()

    task = asyncio.create_task(analyst.ask("Go.", stop_after_one))
    with pytest.raises(asyncio.CancelledError):
        await task
    turns = [analyst.conversations.turns(name)[0] for name in ("main/1", "main/2")]
    assert [turn.status for turn in turns] == ["answered", "stopped"]
    provider.script = [call("recall", query="quick found"), "Done."]
    await start().ask("What came of it?")
    assert "Report: Found." in reports(provider)[-1]


async def test_subagents_may_use_a_cheaper_model(provider, start, monkeypatch):
    monkeypatch.setenv("MIDFOLD_SUBAGENT_MODEL", "openai:small")
    provider.script = delegating(lambda _: "Fine.")
    await start().ask("Go.")
    assert [request.body["model"] for request in provider.requests] == ["big", "small", "big"]


async def test_only_a_result_too_big_to_read_says_to_delegate(provider, start):
    everything = call("sql", query="SELECT * FROM spans"), call("find_spans")
    provider.script = [together(*everything, call("sql", query="SELECT 5000")), "Done."]
    await start().ask("Go.")
    assert ["delegate" in text for text in reports(provider)] == [True, True, False]


async def test_folding_never_removes_the_newest_plan(provider, start):
    plans = [call("plan", steps=steps) for steps in ("Old: nothing", "New: read, then compare")]
    pages = [call("find_spans", offset=n) for n in range(10)]
    provider.script = [pages[0], *plans, *pages[1:], "Done."]
    analyst = start(window=4096)
    await analyst.ask("Go.")
    for request in provider.requests[3:]:
        assert any("New:" in c.arguments for m in request.messages for c in m.calls)
    assert not any("Old:" in c.arguments for m in request.messages for c in m.calls)


def searching_child(request):
    if "report" in request.tools:
        return answering(spots_refusals)(request)
    search = call("deep_search", question="A refusal?", where="true", read="output")
    return "One refused." if request.last.role == "tool" else search


def run(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def ask(provider):
    provider.script = delegating(searching_child)
    model = ["--model", "openai:big", "--base-url", provider.openai_url]
    return json.loads(run("ask", "Go.", *model, "--session", "main", "--json"))


def test_json_has_each_subagents_usage_and_the_user_can_open_them(provider):
    usage = ask(provider)["usage"]
    requests = {name: each["requests"] for name, each in usage["subagents"].items()}
    assert requests == {"main/1": 2, "main/1/1": len(provider.requests) - 4}
    assert usage["input_tokens"] == sum(request.tokens for request in provider.requests)
    assert "One refused." in run("sessions", "main/1")
    assert "Read 201 of 201" in run("sessions", "main/1/1")


def test_midfold_can_analyse_its_own_spans(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("MIDFOLD_TELEMETRY", file := str(tmp_path / "own.jsonl"))
    ask(provider)
    assert Path(file).stat().st_mode & 0o077 == 0
    assert json.loads(run("import", file, "--json"))["traces"] == 1
    query = "SELECT kind, count(*) n, sum(input_tokens) tokens FROM spans WHERE service = 'midfold'"
    kinds = {row["kind"]: row for row in json.loads(run("sql", f"{query} GROUP BY 1", "--json"))}
    assert kinds["llm"]["n"] == len(provider.requests) and kinds["tool"]["n"] == 2
    assert kinds["llm"]["tokens"] == sum(request.tokens for request in provider.requests)


def test_telemetry_that_cannot_be_written_warns_once(provider, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("MIDFOLD_TELEMETRY", str(tmp_path / "missing" / "own.jsonl"))
    assert ask(provider)["answer"] == "Done."
    assert caplog.text.count("Cannot write to MIDFOLD_TELEMETRY") == 1
