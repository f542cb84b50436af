import csv
import json
import signal
import subprocess
import time
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from midfold.cli.main import app
from midfold.errors import MidfoldError
from tests.support.cli import MIDFOLD
from tests.support.provider import call, fail
from tests.support.specialists import answering, chat, chats, items, span_id, spots_refusals, team

REFUSED = ["refused", "Did it refuse?", "--choices", "yes,no"]


@pytest.fixture(autouse=True)
def some_spans(spans, provider):
    spans.add(chats(100, [3, 4, 50]), source="test")
    provider.script = answering(spots_refusals)


@pytest.fixture
def model(provider):
    return ["--model", "openai:gpt-4o-mini", "--base-url", provider.openai_url, "--window", "8192"]


@pytest.fixture
def augment(model):
    def augment(*arguments):
        command = ["augment", *map(str, arguments), *model]
        return CliRunner().invoke(app, command, catch_exceptions=False)

    return augment


def test_labels_can_be_queried_and_spans_never_change(augment, spans):
    before = spans.find()
    assert "Labelled 100 of 100 spans." in augment(*REFUSED).stdout
    joined = "spans JOIN annotations a USING (trace_id, span_id) WHERE value = 'yes' ORDER BY 1"
    rows = spans.query(f"SELECT span_id, a.model FROM {joined}").rows
    assert rows == [(span_id(n), "openai:gpt-4o-mini") for n in (3, 4, 50)]
    assert spans.find() == before


def test_a_trace_is_read_whole_and_gets_a_score(augment, spans, provider):
    provider.script = answering(lambda text: text.count("span: chat"))
    augment("size", "How long?", "--score", 5, "--per", "trace", "--where", "output LIKE 'I must%'")
    assert [(label.span_id, label.number) for label in spans.annotations()] == [(None, 5)] * 2


def test_a_value_of_the_wrong_type_is_never_stored(augment, spans, provider):
    provider.script = answering(lambda text: "perhaps" if "Order 2 " in text else "no")
    with pytest.raises(MidfoldError, match="Labelled 7 of 8"):
        augment(*REFUSED, "--where", "start_ns < 8")
    assert {label.value for label in spans.annotations()} == {"no"}


def test_a_dry_run_gives_an_estimate_near_the_real_cost(augment, provider):
    estimate = json.loads(augment(*REFUSED, "--dry-run", "--json").stdout)["estimate"]
    assert not provider.requests and estimate["dollars"] > 0
    usage = json.loads(augment(*REFUSED, "--json").stdout)["usage"]
    assert usage["requests"] == estimate["requests"]
    assert 0.8 < estimate["input_tokens"] / usage["input_tokens"] < 1.5


def test_ctrl_c_keeps_what_finished_and_a_second_run_reads_the_rest(
    augment, model, spans, provider
):
    healthy = provider.script
    provider.script = lambda it: replace(healthy(it), delay=60 * ("Order 99 " in it.text))
    with subprocess.Popen(
        [*MIDFOLD, "augment", *REFUSED, *model],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(spans.annotations()) < 80 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Labelled 80 of 100" in process.stderr.read()
    assert process.returncode == 130
    provider.script, provider.requests = healthy, []
    assert "Labelled 100 of 100" in augment(*REFUSED).stdout
    assert sum(len(items(request)) for request in provider.requests) == 20


def test_another_question_does_not_overwrite_a_label_unasked(augment, spans, provider):
    augment(*REFUSED)
    provider.script = answering(lambda _: "other")
    with pytest.raises(MidfoldError, match="--replace"):
        augment("refused", "What else?")
    augment("refused", "What else?", "--replace", "--where", "start_ns < 10")
    assert json.loads(augment("refused", "What else?", "--json").stdout)["resumed"] == 10
    assert {label.value for label in spans.annotations()} == {"other"}


def test_a_wrong_key_stops_the_run_early(augment, spans, provider):
    spans.add(chats(2000), source="test")
    provider.script = fail(401)
    with pytest.raises(MidfoldError, match="refused the API key"):
        augment(*REFUSED)
    assert len(provider.requests) < 15


def test_an_oversized_span_is_shortened_and_that_is_said(augment, spans):
    spans.add([chat(500, "Many words. " * 9000)], source="test")
    assert "Shortened 1 span" in augment(*REFUSED).stdout


def test_variations_export_as_a_row_each_beside_their_source(augment, provider, tmp_path):
    provider.script = answering(lambda text: [text.upper(), text.lower()])
    file = tmp_path / "set.jsonl"
    augment("set", "Reword.", "--variations", 2, "--read", "output", "--export", file)
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    assert len(rows) == 200 and [row["name"] for row in rows[:2]] == ["set.1", "set.2"]
    assert all(row["value"].lower() == row["output"].lower() for row in rows)


def test_a_formula_stays_text_in_csv(augment, spans, provider, tmp_path):
    spans.add([chat(500, "=1+1"), chat(501, "-5")], source="test")
    provider.script = answering(str)
    augment("copy", "Copy it.", "--read", "output", "--where", "start_ns >= 500")
    augment("copy", "--export", file := tmp_path / "copy.csv")
    rows = list(csv.DictReader(file.read_text().splitlines(keepends=True)))
    assert [(row["value"], row["output"]) for row in rows] == [("'=1+1",) * 2, ("-5",) * 2]


@pytest.mark.parametrize(
    "arguments",
    [
        ["a"],
        ["a", " "],
        ["a b", "Why?"],
        ["a", "--export", "a.xlsx"],
        ["a", "Why?", "--choices", "one"],
        [*REFUSED, "--score", "5"],
    ],
)
def test_wrong_usage_exits_with_2(augment, arguments):
    assert augment(*arguments).exit_code == 2


@pytest.mark.anyio
async def test_the_analyst_can_augment(provider, start):
    labelling = call("augment", name="refused", instruction="Did it refuse?", choices="yes, no")
    provider.script = team(labelling)
    await start().ask("Label them.")
    report = provider.requests[-1].last.text
    assert '"no": 97 spans' in report and f'"yes": 3 spans, span_id={span_id(3)}' in report


def test_a_server_that_answers_in_plain_text_can_label(augment, spans, provider):
    provider.script = lambda request: spots_refusals(request.text).capitalize() + "."
    assert "Labelled 6 of 6" in augment(*REFUSED, "--where", "start_ns < 6").stdout
    found = {label.span_id for label in spans.annotations() if label.value == "yes"}
    assert found == {span_id(3), span_id(4)}


@pytest.mark.parametrize("option", [["--model", "bogus"], ["--window", "100"]])
def test_a_malformed_model_or_window_is_wrong_usage(option):
    assert CliRunner().invoke(app, ["augment", *REFUSED, *option]).exit_code == 2


def discovering(request):
    if "Name up to" in request.text:
        return call("report", categories=["Order, status", "Refusal", "refusal"])
    return answering(lambda text: "refusal" if "decline" in text else "order status")(request)


def test_categories_are_discovered_in_a_sample_and_kept_for_a_later_run(augment, spans, provider):
    provider.script = discovering
    command = ["topic", "What is it about?", "--discover", "--read", "output", "--json"]
    first = json.loads(augment(*command).stdout)
    assert first["categories"] == ["order status", "refusal", "other"]
    assert sum(label.value == "refusal" for label in spans.annotations("topic")) == 3
    spans.add([chat(500, "I must decline.")], source="later")
    provider.script = answering(lambda text: "other")  # It would fail to name categories again.
    later = json.loads(augment(*command).stdout)
    assert (later["categories"], later["resumed"], later["labelled"]) == (
        first["categories"],
        100,
        101,
    )


def test_a_request_is_the_users_own_words_once(augment, spans, provider):
    asked = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Refund me."}]
    calls = [chat(n, "No.", input=json.dumps(asked))._replace(trace_id="t") for n in (600, 601)]
    spans.add(calls, source="later")
    provider.script = answering(lambda text: text)
    augment("ask", "What is asked?", "--per", "trace", "--read", "request")
    assert [label.value for label in spans.annotations("ask")] == ["Refund me."]
