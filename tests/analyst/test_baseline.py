import json

from typer.testing import CliRunner

from benchmarks.incidents import measure_answers, read_cases
from midfold.cli.main import app
from midfold.traces.store import open_spans
from tests.analysis.shop import requests
from tests.support.provider import call, say


def test_the_briefing_leads_with_the_suspect_and_the_baseline_is_resumed(provider):
    with open_spans() as store:
        store.add([*requests("old"), *requests("new", 60, link={"db": 300})], source="test")

    def ask(question, *options):
        model = ["--model", "openai:test", "--base-url", provider.openai_url]
        arguments = ["ask", question, "--session", "outage", *model, *options]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
        return provider.requests[-1].body["messages"]

    provider.script = [say("It is db."), call("analyse", what="suspects"), say("Still db.")]
    briefing = json.dumps(ask("Wer ist schuld?", "--baseline-where", "trace_id LIKE 'old%'"))
    assert briefing.count("The service most likely at fault is db: calls to its") == 2
    assert ") are not suspects. So the likeliest root cause is db." in briefing
    assert briefing.index("most likely at fault") < briefing.index("Total number of traces: 30.")
    assert "slowest" not in briefing and "bottleneck" not in briefing
    assert ask("And now?")[-1]["content"].startswith("30 traces compared with a baseline of 30.")
    provider.script = [say("The root.")]
    assert "The slowest span: " in json.dumps(ask("Which span is the slowest?")[-2:])


def test_a_real_incident_is_briefed_and_its_benchmark_judges_the_answer(
    provider, shared_data, capsys
):
    data = shared_data / "incidents"
    [case] = [case for case in read_cases(data) if case["incident"] == "tickets-30-1229"]
    provider.script = [say(f"It is {case['service']}."), say("ts-auth-service waits longest.")]
    measure_answers(data, [case, case], "openai:test", provider.openai_url)
    assert f"most likely at fault is {case['service']}" in json.dumps(provider.requests[0].body)
    assert "1 of 2 answers" in capsys.readouterr().out
