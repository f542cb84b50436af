import asyncio

import agents
import pytest
from agents import Agent, Runner, function_tool
from agents.tracing import get_trace_provider, set_trace_provider
from agents.tracing.provider import DefaultTraceProvider
from openai import AsyncOpenAI

from midfold import Memory, MidfoldError, Session
from midfold.adapters.openai_agents import Midfold
from tests.adapters.drivers import OpenAIAgents, order_text, read_order
from tests.adapters.scripts import THINKING
from tests.support.provider import Provider, call, together

IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,bm90IGEgcGljdHVyZQ=="}


def make_agent(provider, name="Orders", **options):
    model = OpenAIAgents.model("responses", provider)
    return Agent(name, model=model, tools=[function_tool(read_order)], **options)


@pytest.mark.parametrize("use_responses", [True, False])
def test_a_named_model_gets_what_it_would_without_midfold(use_responses):
    def converse(wrap):
        with Provider(
            [together(call("read_order", number=1), thinking=THINKING), "OK"]
        ) as provider:
            client = AsyncOpenAI(base_url=provider.openai_url, api_key="test")
            models = agents.OpenAIProvider(openai_client=client, use_responses=use_responses)
            agent = wrap(Agent("Orders", tools=[function_tool(read_order)]), model_provider=models)
            prompt = [
                {"role": "user", "content": [IMAGE, {"type": "input_text", "text": "Whose?"}]}
            ]
            Runner.run_sync(agent, prompt, run_config=agents.RunConfig(model_provider=models))
        return [request.body | {"tools": None} for request in provider.requests]

    assert converse(Midfold(Session(20_000)).wrap) == converse(lambda agent, **_: agent)


def test_the_original_agent_is_left_alone_and_clones_keep_midfold(provider):
    original, midfold = make_agent(provider), Midfold(Session(2_000))
    wrapped = midfold.wrap(original)
    assert midfold.wrap(wrapped) is wrapped
    Runner.run_sync(original, order_text(1, lines=200))
    Runner.run_sync(wrapped.clone(model=original.model), order_text(1, lines=200))
    plain, fitted = provider.requests
    assert (plain.tools, fitted.tools) == (["read_order"], ["read_order", "recall"])
    assert fitted.tokens < 2_000 < plain.tokens


def test_agents_that_hand_off_to_each_other_share_the_conversation(provider):
    front = make_agent(provider, "Front")
    back = make_agent(provider, "Back", handoffs=[front])
    front.handoffs.append(back)
    provider.window = 2_000
    provider.script = [
        call("read_order", number=1, lines=200),
        call("transfer_to_back"),
        call("recall", ref="m2"),
        "Done.",
    ]
    result = Runner.run_sync(Midfold(Session(2_000)).wrap(front), "Hello")
    assert result.last_agent.name == "Back"
    assert provider.overflows == []
    assert "Order 1 passed depot 3" in provider.requests[-1].last.text


def test_an_agent_used_as_a_tool_has_a_conversation_of_its_own(provider):
    midfold = Midfold(Session(2_000))
    inner = midfold.wrap(make_agent(provider, "Inner")).as_tool("inner", "Ask for help.")
    outer = midfold.wrap(make_agent(provider).clone(tools=[inner]))
    recall = call("recall", ref="m0")
    provider.script = [call("inner", input="inner task"), recall, "Helped.", recall, "Done."]
    Runner.run_sync(outer, "outer task")
    assert "inner task" in provider.requests[2].last.text
    assert "outer task" in provider.requests[4].last.text


def test_a_run_that_was_saved_for_approval_resumes(provider):
    tool = function_tool(read_order, needs_approval=True)
    agent = Midfold(Session(2_000)).wrap(make_agent(provider).clone(tools=[tool]))
    provider.window = 2_000
    provider.script = [call("read_order", number=1, lines=200), call("recall", ref="m2"), "Done."]
    saved = Runner.run_sync(agent, "Hello").to_state().to_json()
    state = asyncio.get_event_loop().run_until_complete(agents.RunState.from_json(agent, saved))
    state.approve(*state.get_interruptions())
    assert Runner.run_sync(agent, state).final_output == "Done."
    assert "Order 1 passed depot 3" in provider.requests[-1].last.text


def test_the_sdks_own_session_keeps_everything(provider):
    agent, stored = Midfold(Session(2_000)).wrap(make_agent(provider)), agents.SQLiteSession("s1")
    provider.window = 2_000
    for number in range(8):
        Runner.run_sync(agent, f"Read order {number}", session=stored)
    items = asyncio.get_event_loop().run_until_complete(stored.get_items())
    assert [item["output"] for item in items if "output" in item] == [*map(order_text, range(8))]
    assert len(items) == 4 * 8


@pytest.fixture
def tracing():
    """Tracing that is on, and exports nothing."""
    before, silent = get_trace_provider(), DefaultTraceProvider()
    silent.set_disabled(False)
    set_trace_provider(silent)
    yield
    set_trace_provider(before)


def test_the_group_id_is_the_name_in_memory(provider, tracing):
    memory = Memory()
    agent = Midfold(Session(2_000, memory=memory)).wrap(make_agent(provider))
    Runner.run_sync(agent, "The gate code is 4417.", run_config=agents.RunConfig(group_id="gates"))
    assert {hit.conversation for hit in memory.search("gate code")} == {"gates"}


def test_history_that_the_provider_keeps_is_refused(provider):
    agent = Midfold(Session(2_000)).wrap(make_agent(provider))
    with pytest.raises(MidfoldError, match="to_input_list"):
        Runner.run_sync(agent, "Hello", previous_response_id="resp_1")


def test_a_borrowed_model_is_explained(provider):
    agent = Midfold(Session(2_000)).wrap(make_agent(provider))
    with pytest.raises(MidfoldError, match="Wrap each agent"):
        Runner.run_sync(Agent("Other", model=agent.model), "Hello")


def recall_the_first(request):
    return request.last.text if request.last.role == "tool" else call("recall", ref="m0")


@pytest.mark.anyio
async def test_runs_that_share_a_context_wrapper_stay_apart():
    with Provider(recall_the_first) as provider:
        agent = Midfold(Session(4_000)).wrap(make_agent(provider))
        context = agents.RunContextWrapper(None)
        runs = (Runner.run(agent, name, context=context) for name in ("alice", "bob"))
        results = await asyncio.gather(*runs)
    assert [result.final_output.split()[-1] for result in results] == ["alice", "bob"]


@pytest.mark.anyio
async def test_a_recall_does_not_end_a_run_that_stops_on_its_first_tool():
    with Provider([call("recall", ref="m0"), call("read_order", number=1)]) as provider:
        agent = make_agent(provider, tool_use_behavior="stop_on_first_tool")
        result = await Runner.run(Midfold(Session(20_000)).wrap(agent), "Whose?")
    assert result.final_output == order_text(1)


@pytest.mark.anyio
@pytest.mark.parametrize("streamed", [False, True])
async def test_a_run_does_not_read_its_history_afresh_at_each_step(streamed, monkeypatch):
    session, forks = Session(20_000), []
    monkeypatch.setattr(
        session, "fork", lambda *a, **k: forks.append(Session.fork(session, *a, **k)) or forks[-1]
    )
    with Provider([call("read_order", number=1), call("read_order", number=2), "OK"]) as provider:
        agent = Midfold(session).wrap(make_agent(provider))
        if streamed:
            async for _ in Runner.run_streamed(agent, "Whose?").stream_events():
                pass
        else:
            await Runner.run(agent, "Whose?")
    assert len(forks) <= 2  # The SDK may take the first step in a task of its own.
