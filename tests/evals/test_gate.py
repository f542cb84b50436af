"""The gate that CI holds the engine to, and proof that it can fail."""

import pytest

from midfold import Fold, MidfoldError
from midfold.evals import evaluate

SWEEP = (10, 100, 1000)
GATE = 98


def forget_the_middle(middle):
    return Fold()


def test_midfold_passes_the_gate_at_every_length():
    report = evaluate(strategies=["midfold"], budget=4_000, turns=SWEEP)
    report.require(GATE)
    assert min(report.score(turns=turns) for turns in SWEEP) >= GATE, report


def test_a_broken_policy_fails_the_gate():
    report = evaluate(strategies=[forget_the_middle], budget=4_000, turns=SWEEP, histories=1)
    with pytest.raises(AssertionError, match=r"forget_the_middle scores .* under 98"):
        report.require(GATE)
    assert report.score("forget_the_middle", turns=10) == 100


def test_a_reducer_with_one_argument_is_told_what_it_was_taken_for():
    with pytest.raises(MidfoldError, match="one argument is a policy"):
        evaluate(strategies=[lambda messages: messages[-10:]], turns=[100], histories=1)
