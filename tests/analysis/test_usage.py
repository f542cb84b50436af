import pytest

from midfold.traces.analysis.usage import model_calls, usage_by_model
from tests.analysis.building import span, tree_of


def used(id, parent, kind, sent, received=0, model="gpt-4o"):
    return span(id, parent, kind=kind, model=model, input_tokens=sent, output_tokens=received)


def usage(*spans):
    return usage_by_model(model_calls(tree_of(spans)))


def test_usage_repeated_above_a_call_counts_once():
    [row] = usage(
        used("agent", None, "agent", 3000, 300, model=None),
        used("wrapper", "agent", "llm", 1000, 100),
        used("call", "wrapper", "llm", 1000, 100, model=None),
        span("step", "agent"),
        used("second", "step", "llm", 2000, 200),
    )
    assert (row.model, row.calls, row.input_tokens, row.output_tokens) == ("gpt-4o", 2, 3000, 300)
    assert row.cost == pytest.approx(3000 * 2.5e-6 + 300 * 10e-6)


def test_a_call_whose_tool_calls_a_model_counts_too():
    [row] = usage(
        used("outer", None, "llm", 500),
        span("tool", "outer", kind="tool"),
        used("inner", "tool", "llm", 70),
    )
    assert row.input_tokens == 570


def test_an_agent_that_alone_records_usage_counts():
    rows = usage(used("agent", None, "agent", 900), used("e", "agent", "embedding", 9, model="x"))
    assert [(row.model, row.input_tokens) for row in rows] == [("gpt-4o", 900), ("x", 9)]
    assert rows[1].cost is None


def test_many_small_calls_are_not_priced_as_one_long_prompt():
    [one] = usage(used("a", None, "llm", 100_000, model="gemini-2.5-pro"))
    [five] = usage(*(used(id, None, "llm", 100_000, model="gemini-2.5-pro") for id in "abcde"))
    [long] = usage(used("a", None, "llm", 500_000, model="gemini-2.5-pro"))
    assert five.cost == pytest.approx(5 * one.cost)
    assert long.cost > five.cost


@pytest.mark.parametrize(
    "model",
    [
        "openai:gpt-4o",
        "mistral/mistral-small-latest",
        "text-embedding-3-small",
        "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0",
    ],
)
def test_models_are_priced_however_they_are_spelled(model):
    assert usage(used("a", None, "llm", 1000, model=model))[0].cost > 0
