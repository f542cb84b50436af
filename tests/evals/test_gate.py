"""The gate that CI holds the engine to, and proof that it can fail."""

import pytest

from midfold import Fold, MidfoldError
from midfold.context.policies import POLICIES
from midfold.context.policies.default import DefaultPolicy
from midfold.context.policies.weights import WEIGHTS
from midfold.evals import evaluate
from tests.evals.repairs import repair_run

SUITE_GATE = {10: 100, 100: 80, 1000: 80}  # The least score at each N.
VALUES_GATE = 95


def hold_to_the_suite(strategy, sweep):
    report = evaluate(strategies=[strategy], budget=4_000, turns=sweep)
    for turns in sweep:
        assert report.score(strategy, turns) >= SUITE_GATE[turns], report


def hold_to_the_recordings():
    runs = {f"run {seed}": repair_run(seed) for seed in range(4)}
    report = evaluate(conversations=runs, strategies=["midfold"], budget=700)
    report.require(100, measure="words")
    report.require(VALUES_GATE, measure="values")
    assert report.replayed("altered") == report.replayed("unsendable") == 0


def test_midfold_passes_the_gate():
    hold_to_the_suite("midfold", list(SUITE_GATE))
    hold_to_the_recordings()


def test_a_policy_that_keeps_nothing_fails_the_gate():
    with pytest.raises(AssertionError):
        hold_to_the_suite("keep-nothing", [100])


@pytest.mark.parametrize("factor", [-1, 0], ids=["reversed", "all values alike"])
def test_broken_value_ranking_fails_the_gate(monkeypatch, factor):
    broken = WEIGHTS._make(factor * weight for weight in WEIGHTS)._replace(bias=WEIGHTS.bias)
    monkeypatch.setitem(POLICIES, "midfold", DefaultPolicy(broken))
    with pytest.raises(AssertionError, match=r"midfold keeps .* of the values for calls"):
        hold_to_the_recordings()


def test_every_session_gets_the_same_retrieval():
    report = evaluate(
        strategies=["head-tail", "keep-nothing", lambda middle: Fold()], turns=[100], histories=1
    )
    for figures in report.to_json()["strategies"].values():
        assert figures["by_kind"]["exact value"] == 100
        assert figures["passed_without_recall"] >= 7


def test_a_reducer_with_one_argument_is_told_what_it_was_taken_for():
    with pytest.raises(MidfoldError, match="one argument is a policy"):
        evaluate(strategies=[lambda messages: messages[-10:]], turns=[100], histories=1)
