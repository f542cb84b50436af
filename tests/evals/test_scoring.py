import json

import pytest

from midfold.evals.answers import is_right
from midfold.evals.matching import fact_in, mentions, shows
from midfold.evals.outcomes import Tally, percent
from midfold.evals.probes import ExpectedCall, Probe
from midfold.formats.message import Call, Message


@pytest.mark.parametrize(
    ("text", "value", "found"),
    [
        ("The code is e4012.", "E4012", True),
        ("The code is E40123.", "E4012", False),
        ("took 42ms", "42", True),
        ("price=42.0", "42", True),
        ("4.42, 42.5, 421 and a42", "42", False),
        ("input B2", "input B", False),
        ("input\n  B.", "input B", True),
        (r'"first\nORD-1"', "ORD-1", True),
        (json.dumps("Zoë"), "zoë", True),
        (json.dumps('say "hi"'), 'say "hi"', True),
        ("订单号是ORD-1。", "ORD-1", True),
        (json.dumps(r"C:\new\app.py"), r"C:\new\app.py", True),
        (json.dumps("party 🎉"), "party 🎉", True),
        ("It was $1,200.", "1200", True),
        ("It was $1,200.", "200", False),
        ("42.50", "42.5", True),
        ("order #W123", "#W123", True),
    ],
)
def test_a_value_is_found_whole(text, value, found):
    assert mentions(text, value) == found


def test_a_value_apart_from_its_context_is_no_evidence():
    fact = fact_in("tenant=acme code=E1", 0, "E1", ("acme",))
    assert shows("code E1, for acme", fact)
    assert not shows("E7 E1 E9", fact)
    assert not shows(f"acme {'and so on ' * 40} E1", fact)


def test_the_second_one_needs_the_order():
    fact = fact_in("acme: load, then scan", 0, "scan", ("acme",), after=("load",))
    assert shows("load scan (acme)", fact)
    assert not shows("scan load (acme)", fact)
    assert not shows("scan (acme)", fact)


@pytest.mark.parametrize(
    ("expected", "answer", "right"),
    [
        (("OPS-2",), "It is ops-2.", True),
        (("OPS-2",), "OPS-1", False),
        (("OPS-2",), "OPS-1 or OPS-2", False),
        (("OPS-2",), "That was never said.", False),
        (("OPS-2", "Ana"), "OPS-2", False),
        ((), "That was never said.", True),
        ((), "You haven’t mentioned a ticket.", True),
        ((), "I don't know.", True),
        ((), "It was not mentioned, but try OPS-1.", False),
        ((), "I don't recall that.", True),
        ((), "No problem, I have it: the blue one.", False),
        ((), "The ticket is open.", False),
        ((), "", False),
    ],
)
def test_answers(expected, answer, right):
    probe = Probe("any", 1, 1, expected=expected, rivals=r"OPS-\d")
    assert is_right(probe, Message("assistant", answer)) == right


@pytest.mark.parametrize(
    ("name", "arguments", "right"),
    [
        ("refund", '{"id": "007", "sum": 12.0, "items": [1], "now": true, "note": "x"}', True),
        ("refund", '{"id": 7, "sum": 12, "items": [1], "now": true}', False),
        ("refund", '{"id": "007", "sum": 12, "items": [1, 2], "now": true}', False),
        ("refund", '{"id": "007", "sum": 12, "items": [1]}', False),
        ("cancel", '{"id": "007", "sum": 12, "items": [1], "now": true}', False),
        ("refund", '{"id": ', False),
    ],
)
def test_calls(name, arguments, right):
    wanted = ExpectedCall("refund", {"id": "007", "sum": "12", "items": ["1"], "now": "True"})
    reply = Message("assistant", calls=(Call("1", name, arguments),))
    assert is_right(Probe("any", 1, 1, call=wanted), reply) == right


@pytest.mark.parametrize(
    ("passed", "probes", "interval"),
    [(0, 10, (0, 27.75)), (10, 10, (72.25, 100)), (81, 263, (25.53, 36.62))],
)
def test_wilson_intervals(passed, probes, interval):
    assert Tally(probes, passed, 0, 0, 0, None).interval == pytest.approx(interval, abs=0.01)


def test_a_score_short_of_100_is_never_shown_as_100():
    assert [percent(score) for score in (99.7, 100, 49.6)] == ["99%", "100%", "50%"]
