from dataclasses import replace
from itertools import pairwise

import pytest

from midfold import MidfoldError, Session
from midfold.evals import count_tokens, evaluate
from midfold.evals.inputs.recordings import read_recordings
from midfold.evals.outcomes import Verdict
from midfold.evals.run import run_probes
from midfold.evals.strategies import BUILT_IN
from midfold.evals.strategies.base import Strategy
from midfold.evals.suite import build_suite
from midfold.evals.transcript import Transcript
from midfold.formats import FORMATS
from tests.evals.recordings import ORDER, exchange, recording, save

[CASE] = build_suite([40], seed=0, histories=1)


def verdicts(report, name):
    return {failure["verdict"] for failure in report.to_json()["strategies"][name]["failures"]}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["head", "tail", "masking"])
def test_baselines_send_what_a_provider_accepts_and_use_their_budget(tmp_path, name, format):
    record = recording(format, filler=8)
    messages = record.get("messages") or record["input"]
    messages += [{"role": "user", "content": "Check the stock."}]
    for number, size in enumerate([5, 4000, 30, 30, 30, 30]):
        messages += exchange(format, f"stock_{number}", "stock", {}, "kettle " * size)
    transcript = read_recordings(save(tmp_path, record))[0]
    strategy = BUILT_IN[name](transcript, 400)
    for loaded in transcript.requests:
        history = transcript.messages[:loaded]
        view = strategy.fit(history)
        read = [message for message in map(transcript.read, view) if message.role != "system"]
        request = [m for m in map(transcript.read, history) if m.role == "user"][-1]
        assert transcript.tokens(view) <= strategy.room
        assert transcript.unpaired(view) is None
        assert read[0].role == "user" and request in read
        assert read[-1].full_text[:20] == transcript.read(history[-1]).full_text[:20]
        if transcript.tokens(history) <= strategy.room:
            assert view == history
        elif name == "head":
            assert transcript.tokens(view) > 0.8 * strategy.room


@pytest.mark.parametrize("format", FORMATS)
def test_each_strategy_keeps_what_it_should_of_a_recording(tmp_path, format):
    report = evaluate(save(tmp_path, recording(format)), budget=700)
    scores = {name: report.score(name, turns=33) for name in ("full", "head", "tail", "midfold")}
    assert scores == {"full": 0, "head": 100, "tail": 0, "midfold": 100}
    assert verdicts(report, "full") == {"overflow"}
    [failure] = report.to_json()["strategies"]["tail"]["failures"]
    assert failure["evidence"][0].startswith(ORDER) and "not in the view" in failure["evidence"][0]


def test_masking_clears_old_results_in_batches_and_keeps_their_calls():
    messages = [{"role": "user", "content": "Count the stock."}]
    for number in range(60):
        messages += exchange("openai", f"{number}", "stock", {"shelf": number}, "kettle " * 60)
    transcript = Transcript("stock", messages)
    strategy = BUILT_IN["masking"](transcript, 2_000)
    views = [strategy.fit(messages[:loaded]) for loaded in transcript.requests]
    batches = [later for view, later in pairwise(views) if later[: len(view)] != view]
    assert 2 <= len(batches) <= len(views) / 5
    for view in batches:
        results = [raw["content"] for raw in view if raw["role"] == "tool"]
        assert results == sorted(results) and results[0] == "[cleared]" != results[-2]
        assert all(raw in messages for raw in view if raw["role"] != "tool")
        assert view[0] == messages[0]


def test_every_strategy_is_measured_by_the_engines_own_count():
    messages = CASE.transcript.messages
    assert count_tokens(messages) == Session(10**6).fit(messages).tokens


@pytest.mark.parametrize("name", ["midfold", "masking"])
def test_no_probe_affects_another(name):
    def run(probes):
        strategy = BUILT_IN[name](CASE.transcript, 1500)
        return list(run_probes(strategy, probes))

    probes = tuple(probe for probe in CASE.probes if probe.facts)
    assert run(probes) == run(probes[::-1])[::-1]


class Rigged(Strategy):
    """Shows the chosen messages, and recalls all or nothing."""

    def __init__(self, positions, recalls):
        super().__init__(CASE.transcript, 10**6)
        self.positions, self.recalls, self.queries = positions, recalls, []
        self.tools = [{"name": "recall"}]

    def fit(self, messages):
        spoken = [self.transcript.text([CASE.transcript.messages[at]]) for at in self.positions]
        return [*({"role": "user", "content": text} for text in spoken), messages[-1]]

    def recall(self, arguments):
        self.queries.append(arguments["query"])
        return self.transcript.text(CASE.transcript.messages) if self.recalls else ""


def try_rigged(kind, shown=lambda probe: [], recalls=True):
    probe = next(probe for probe in CASE.probes if probe.kind == kind)
    strategy = Rigged(shown(probe), recalls)
    [outcome] = run_probes(strategy, (probe,))
    return probe, outcome.verdict, strategy.queries


def test_the_one_search_is_for_the_question():
    probe, verdict, queries = try_rigged("exact value")
    assert (verdict, queries) == (Verdict.RECALLED, [probe.question])
    assert try_rigged("exact value", recalls=False)[1] == Verdict.MISSING


def test_a_join_searches_for_its_link_only_once_that_is_in_view():
    probe, _, queries = try_rigged("join")
    assert queries == [probe.question]
    probe, _, queries = try_rigged("join", lambda probe: [probe.facts[0].position])
    assert probe.facts[0].value in queries[0]


def test_nobody_searches_for_a_forgotten_instruction_or_an_unsuspected_correction():
    assert try_rigged("instruction")[1:] == (Verdict.MISSING, [])
    stale = try_rigged("correction", lambda probe: [probe.outdated.position])
    assert stale[1:] == (Verdict.OUTDATED, [])


def test_a_lifted_rule_fails_only_when_it_is_shown_without_its_lifting():
    def verdict(*shown):
        return try_rigged("lifted rule", lambda probe: [pick(probe).position for pick in shown])[1]

    rule, lifting = (lambda probe: probe.outdated), (lambda probe: probe.facts[0])
    assert verdict(rule) == Verdict.OUTDATED
    assert verdict().passed and verdict(rule, lifting).passed


def test_the_cache_share_is_the_part_that_repeats_the_request_before():
    said = [{"role": role, "content": "word " * 20} for role in ["user", "assistant"] * 3]
    strategy = BUILT_IN["full"](Transcript("equal", said), 1000)
    probe = replace(CASE.probes[0], loaded=6)
    [outcome] = run_probes(strategy, (probe,))
    assert outcome.cache_share == (1 + 3) / (3 + 5)


def test_own_functions_are_held_to_the_budget_and_to_providers_rules(tmp_path):
    def everything(messages, budget):
        return messages

    def results_alone(messages, budget):
        return [m for m in messages if m["role"] == "tool"] + messages[-1:]

    def vandal(messages, budget):
        for message in messages:
            message["content"] = "gone"
        return messages[-1:]

    strategies = [everything, results_alone, vandal, "head"]
    report = evaluate(save(tmp_path, recording()), strategies=strategies, budget=700)
    assert verdicts(report, "everything") == {"overflow"}
    assert "invalid view" in verdicts(report, "results_alone")
    assert (report.score("vandal"), report.score("head")) == (0, 100)


@pytest.mark.parametrize(
    ("strategy", "error"),
    [
        (lambda messages, budget: 1 / 0, r"ZeroDivisionError.* at .*test_strategies.py, line"),
        (lambda messages, budget: None, "must return a list of messages"),
        (lambda messages, budget: ["hello"], "must return a list of messages"),
        (lambda: [], r"called as function\(messages, budget\)"),
        ("math:pi", "not a function"),
        ("absent_module:trim", "No module named 'absent_module'"),
        ("middle", "no strategy 'middle'"),
        ("summary", "needs a model"),
    ],
)
def test_a_faulty_strategy_is_explained(strategy, error):
    with pytest.raises(MidfoldError, match=error):
        evaluate(strategies=[strategy], turns=[3], histories=1)
