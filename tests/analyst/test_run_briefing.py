import pytest

from midfold.analyst.briefing.lookup import Lookup
from midfold.analyst.briefing.summary import Summary
from midfold.traces.store import open_spans
from tests.analysis.agents import Agent, shopper


@pytest.fixture
def store():
    with open_spans() as store:
        yield store


def briefed(store, question):
    return Lookup(Summary(store), question, []).briefing(700).text


@pytest.mark.parametrize(
    ("question", "fact"),
    [
        ("Were there problems?", 'step 3 (span_id t1-2), tool stock failed with "Error: no such'),
        ("What happened at step 4?", "Step 4 (span_id t1-4): tool stock("),
        ("What is the price of all this?", "The total cost is $0.00"),
        ("What is in the prompt?", "What filled that window, most first: "),
        ("Did the prompt cache work?", "No cached tokens are recorded."),
    ],
)
def test_the_facts_on_a_questions_topic_come_beside_it(store, question, fact):
    store.add(shopper().spans, source="test")
    assert fact in briefed(store, question)


def test_a_failed_call_is_found_by_the_words_of_its_arguments(store):
    agent = Agent().tool("sh", "fatal: disk full", run="docker build .")
    store.add(agent.tool("sh", "fatal: no lock file", run="npm install").spans, source="test")
    text = briefed(store, "What made npm install fail?")
    assert "no lock file" in text
    assert "disk full" not in text


def test_a_question_about_something_else_gets_no_facts_on_runs(store):
    store.add(shopper().spans, source="test")
    assert "result" not in briefed(store, "How many output tokens were there?")


def test_a_tool_that_is_named_brings_its_own_errors(store):
    agent = Agent().tool("pay", "Error: card refused").tool("ship", "Error: no address")
    store.add(agent.spans, source="test")
    text = briefed(store, "Why did ship fail?")
    assert "no address" in text
    assert "card refused" not in text
