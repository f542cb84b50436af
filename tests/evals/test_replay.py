"""The measures of a replay, on runs small enough to work out by hand."""

import copy
import json

import pytest

from midfold import MidfoldError
from midfold.evals import count_tokens, evaluate
from midfold.evals.replay.fidelity import RecordedCalls
from midfold.evals.replay.needs import needs_of
from midfold.evals.transcript import Transcript
from midfold.formats import FORMATS
from midfold.formats.message import Call
from tests.evals.recordings import exchange

OLD = 'def total_price(cart):\n    return sum(cart, "\\n")'
SOURCE = '   1→def total_price(cart):\n   2→    return sum(cart, "\\n")\n   3→TAX_RATE = 0.2\n'
TASK = "Arregla el total. 价格必须含税。"


def run_ending_in(arguments, format="openai", shown=SOURCE):
    return [
        {"role": "user", "content": TASK},
        *exchange(format, "1", "leer", {"ruta": "src/cart.py"}, shown),
        *exchange(format, "2", "correr", {"orden": "make all the tests"}, "ok\n" * 300),
        *exchange(format, "3", "cambiar", arguments, "done"),
    ]


def last_needs(*given, **options):
    return list(needs_of(Transcript("run", run_ending_in(*given, **options))).values())[-1]


LINES = ("def total_price(cart):", 'return sum(cart, " ")')
PATCH = '*** Begin Patch\n@@\n def total_price(cart):\n-    return sum(cart, "\\n")\n+    return 0'


@pytest.mark.parametrize(
    ("arguments", "passages"),
    [
        ({"antes": OLD, "después": "def total_price(cart):\n    return 0"}, (LINES,)),
        ({"cambios": [{"a": OLD, "b": ""}]}, (LINES,)),
        ({"entrada": PATCH}, (LINES,)),
        ({"antes": "TAX_RATE = 0.2", "después": "TAX_RATE = 0.3"}, (("tax_rate = 0.2",),)),
        ({"contenido": f"{OLD}\nprint('new')"}, ()),
        ({"orden": "make all the tests"}, ()),
        ({"ruta": "src/cart.py"}, ()),
    ],
    ids=["replace", "nested", "patch", "one line", "new file", "command", "path"],
)
def test_an_edit_is_known_by_what_it_quotes_whatever_its_names(arguments, passages):
    assert last_needs(arguments).passages == passages


def test_text_is_found_inside_a_json_result():
    shown = json.dumps({"output": SOURCE})
    assert last_needs({"a": "TAX_RATE = 0.2"}, shown=shown).passages == (("tax_rate = 0.2",),)


def test_values_come_from_arguments_of_any_length_but_not_from_the_agents_own_phrases():
    code = "x = total_price(new_name) * TAX_RATE\n" * 20
    needs = last_needs({"ruta": "src/cart.py", "texto": code, "orden": "make all the tests"})
    assert needs.values == ("src/cart.py", "total_price", "TAX_RATE")


REAL = {"path": "a.py", "text": "one two three", "lines": [1, 2, 3], "limit": 5}


@pytest.mark.parametrize(
    ("id", "name", "arguments", "is_altered"),
    [
        ("1", "write", REAL, False),
        ("1", "write", REAL | {"text": "one [2 words cut]"}, False),
        ("1", "write", REAL | {"lines": [1, "2 more"]}, False),
        ("1", "write", {}, True),
        ("1", "write", {"path": "a.py"}, True),
        ("1", "write", REAL | {"text": "one two"}, True),
        ("1", "write", REAL | {"text": ""}, True),
        ("1", "write", REAL | {"lines": [1]}, True),
        ("1", "write", REAL | {"limit": 6}, True),
        ("1", "read", REAL, True),
        ("2", "write", REAL, True),
    ],
)
def test_a_call_is_altered_unless_it_keeps_its_keys_and_marks_its_cuts(
    id, name, arguments, is_altered
):
    calls = RecordedCalls(Transcript("run", exchange("openai", "1", "write", REAL, "ok")))
    assert calls.is_altered(Call(id, name, json.dumps(arguments, indent=1))) == is_altered


def figures(strategy, format="openai"):
    """Only the third request is over the budget."""
    run = run_ending_in({"ruta": "src/cart.py", "antes": OLD, "después": "pass"}, format)
    report = evaluate(conversations={"run": run}, strategies=[strategy], budget=400)
    [found] = report.to_json()["replay"].values()
    return [found[name] for name in ("unsendable", "altered", "words", "edits", "values")]


@pytest.mark.parametrize("format", FORMATS)
def test_each_measure_sees_what_a_strategy_loses(format):
    size = len(exchange(format, "", "", {}, ""))
    assert figures(lambda messages, budget: messages[: 1 + size], format) == [0, 0, 100, 100, 100]
    assert figures(lambda messages, budget: messages[:1], format) == [0, 0, 100, 0, 0]
    assert figures(lambda messages, budget: messages[1 : 1 + size], format) == [0, 0, 0, 100, 100]
    assert figures("full", format) == [100, 0, 0, 0, 0]
    assert figures(lambda messages, budget: messages[:size], format)[0] == 100


def test_emptied_arguments_half_a_request_and_a_list_of_names_are_seen():
    def careless(messages, budget):
        view = copy.deepcopy(messages[:3])
        view[0]["content"] = "Arregla   el total."
        if len(view) == 3:
            view[1]["tool_calls"][0]["function"]["arguments"] = "{}"
            view[2]["content"] = "total_price src/cart.py"
        return view

    assert figures(careless) == [0, 100, round(100 * 17 / 24, 2), 0, 100]


def test_the_price_counts_a_repeated_start_at_a_tenth_and_the_rest_at_125_percent():
    said = [
        {"role": role, "content": f"{n} words"} for n in "123" for role in ("user", "assistant")
    ]
    strategies = ["full", lambda messages, budget: messages[-1:]]
    report = evaluate(conversations={"chat": said}, strategies=strategies)
    everything = 1.25 * (1 + 2 + 2) + 0.1 * (1 + 3)
    assert report.to_json()["replay"]["full"]["billed_tokens"] == round(
        everything * count_tokens(said[:1])
    )
    assert report.replayed("price", "<lambda>") == pytest.approx(100 * 1.25 * 3 / everything)
    assert "100.0%" in str(report) and "100.0%" in report.to_html()
    with pytest.raises(MidfoldError, match="Write probes"):
        report.require(0)
    with pytest.raises(MidfoldError, match="has any text for edits"):
        report.require(0, measure="edits")
