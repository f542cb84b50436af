"""The documented agents, in a conversation long enough to fold, against a real prompt cache."""

from itertools import pairwise

import pytest
from agents import Runner

from tests.docs.examples import run_examples

OPENING = "Here is the incident. " + "The checkout is slow, and the queue is long. " * 60


def pydantic(names, history, prompt):
    agent = names["agent"]
    return agent.run_sync(prompt, message_history=history, deps="cy").all_messages()


def pydantic_claude(names, history, prompt):
    with names["agent"].override(model="anthropic:claude-opus-5-5"):
        return pydantic(names, history, prompt)


def langchain(names, history, prompt):
    return names["ask"]("cy", "t9", prompt)


def langchain_claude(names, history, prompt):
    return names["claude"].invoke({"messages": [*history, prompt]})["messages"]


def openai_agents(names, history, prompt):
    items = [*history, {"role": "user", "content": prompt}]
    return Runner.run_sync(names["agent"], items, context="cy").to_input_list()


@pytest.mark.parametrize(
    ("page", "ask"),
    [
        ("pydantic-ai", pydantic),
        ("pydantic-ai", pydantic_claude),
        ("langchain", langchain),
        ("langchain", langchain_claude),
        ("openai-agents", openai_agents),
    ],
)
def test_each_request_hits_the_one_before_or_after_a_fold_the_head(page, ask, provider):
    names, history = run_examples(f"docs/{page}.md"), []
    provider.requests.clear()
    provider.script = lambda request: f"Step {len(provider.requests)} is done. " * 120
    for prompt in [OPENING, *(f"Do step {number}." for number in range(16))]:
        history = ask(names, history, prompt)
    folds = 0
    for old, new in pairwise(provider.requests):
        has_folded = new.messages[: len(old.messages)] != old.messages
        folds += has_folded
        assert new.cached >= 0.85 * (provider.requests[0] if has_folded else old).tokens
        assert marks_in(new.body["messages" if new.api == "anthropic" else "input"][:2])
    assert 0 < folds < 6


def marks_in(messages):
    return any(mark in str(messages) for mark in ("cache_control", "prompt_cache_breakpoint"))
