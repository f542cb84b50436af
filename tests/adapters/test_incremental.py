"""Each message is converted once, and again when it is edited."""

from types import SimpleNamespace

import agents
import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from midfold import MidfoldError, Session
from midfold.adapters import langchain
from midfold.adapters._converting import Conversions
from midfold.adapters.pydantic_ai import reading
from midfold.context.core.log import Log
from tests.adapters.drivers import FRAMEWORKS, TOOLS, LangChain, OpenAIAgents
from tests.adapters.scripts import read_orders
from tests.support.provider import call


@pytest.fixture
def counted(monkeypatch):
    def count(owner, name):
        calls, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or original(*given))
        return calls

    return count


@pytest.mark.parametrize(
    ("framework", "module"), [("langchain", langchain), ("pydantic-ai", reading)]
)
def test_a_later_run_reads_only_what_is_new(framework, module, provider, counted):
    driver = FRAMEWORKS[framework]("chat", provider, Session(2_000))
    history = read_orders(driver, range(4))
    converted, taken = counted(module, "read_message"), counted(Log, "_take")
    read_orders(driver, [4], history)
    assert len(converted) == len(taken) == 4


def test_so_does_a_thread_that_comes_from_a_checkpoint(provider, counted):
    middleware = [langchain.Midfold(Session(2_000))]
    model = LangChain.model("chat", provider)
    agent = create_agent(model, TOOLS, middleware=middleware, checkpointer=InMemorySaver())
    converted = counted(langchain, "read_message")
    for number in range(4):
        agent.invoke({"messages": [f"Read order {number}"]}, {"configurable": {"thread_id": "t"}})
    assert len(converted) == 15


def test_so_does_a_run_in_a_group(provider, counted, monkeypatch):
    monkeypatch.setattr(agents, "get_current_trace", lambda: SimpleNamespace(group_id="g"))
    driver, history = OpenAIAgents("responses", provider, Session(2_000)), []
    taken = counted(Log, "_take")
    for number in range(4):
        history = read_orders(driver, [number], history)
    assert len(taken) == 15


@pytest.mark.parametrize("framework", ["langchain", "pydantic-ai"])
def test_an_edit_in_place_is_noticed(framework, provider):
    driver = FRAMEWORKS[framework]("chat", provider, Session(2_000))
    history = read_orders(driver, range(8))
    if framework == "langchain":
        history[5].tool_calls[0]["args"]["number"] = 778899
    else:
        history[5].parts[0].args = {"number": 778899}
    provider.script = [call("recall", ref="m5"), "Done."]
    driver.ask(history, "Look.")
    assert "778899" in provider.requests[-1].last.text


def test_values_that_cannot_be_copied_or_compared_are_read_each_time():
    class Array:
        def __eq__(self, other):
            raise ValueError("ambiguous")

    conversions, read = Conversions(), []
    states = [{"a": [1]}, Array(), (n for n in ()), {"b": [2]}]
    conversions.of(states, zip, read.append)
    states[3]["b"].append(3)
    conversions.of(states, zip, read.append)
    assert read == [0, 1, 2, 3, 1, 2, 3]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_run_config_that_would_turn_midfold_off_is_refused(provider, streamed):
    driver = OpenAIAgents("chat", provider, Session(2_000))
    config = agents.RunConfig(model=driver.model("chat", provider))

    async def run():
        if not streamed:
            return await agents.Runner.run(driver.agent, "Hi", run_config=config)
        result = agents.Runner.run_streamed(driver.agent, "Hi", run_config=config)
        return [event async for event in result.stream_events()]

    with pytest.raises(MidfoldError, match=r"RunConfig\(model"):
        driver.wait(run())
    assert provider.requests == []
