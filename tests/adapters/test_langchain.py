import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field

from midfold import BudgetTooSmall, Memory, Session
from midfold.adapters.langchain import Midfold
from tests.adapters.drivers import TOOLS, LangChain, order_text
from tests.adapters.scripts import THINKING, read_orders, think_and_obey
from tests.support.provider import Provider, call, together

IMAGE = {"type": "image", "base64": "bm90IGEgcGljdHVyZQ==", "mime_type": "image/png"}
CACHED = {"cache_control": {"type": "ephemeral"}}


def make_agent(provider, api="anthropic", session=None, **options):
    middleware = [Midfold(session or Session(6_000))]
    return create_agent(LangChain.model(api, provider), TOOLS, middleware=middleware, **options)


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_conversation_that_fits_is_sent_as_without_midfold(api):
    def converse(middleware):
        with Provider(
            [together(call("read_order", number=1), thinking=THINKING), "OK"]
        ) as provider:
            agent = create_agent(LangChain.model(api, provider), TOOLS, middleware=middleware)
            prompt = HumanMessage([IMAGE, {"type": "text", "text": "Whose?", **CACHED}], name="ann")
            agent.invoke({"messages": [prompt]})
        return [request.body | {"tools": None} for request in provider.requests]

    assert converse([Midfold(Session(20_000))]) == converse([])


def test_a_shrunk_prompt_keeps_its_image_and_cache_point(provider):
    text = {"type": "text", "text": order_text(1, lines=600), **CACHED}
    make_agent(provider).invoke({"messages": [HumanMessage([IMAGE, text])]})
    [request] = provider.requests
    assert request.tokens < 6_000
    assert request.last.images == 1
    assert "cache_control" in request.body["messages"][0]["content"][-1]


def test_images_that_cannot_fit_are_left_out(provider):
    make_agent(provider).invoke({"messages": [HumanMessage(["Ten photos:", *[IMAGE] * 10])]})
    assert provider.requests[0].last.images == 1
    assert "Ten photos" in provider.requests[0].last.text


def test_an_aborted_call_and_a_stray_result_are_mended(provider):
    aborted = AIMessage("", tool_calls=[{"name": "read_order", "args": {}, "id": "aborted"}])
    stray = ToolMessage("Order 9 is lost.", tool_call_id="unknown")
    history = [HumanMessage("Read."), aborted, HumanMessage("Stop."), stray, HumanMessage("Well?")]
    make_agent(provider).invoke({"messages": history})
    assert provider.invalid == []
    assert "Order 9 is lost." in provider.requests[0].text


def test_thinking_that_is_bound_to_its_prefix_survives_folds():
    with Provider(think_and_obey, window=2_000, bind_thinking=True) as provider:
        read_orders(LangChain("anthropic", provider, Session(2_000)), range(10))
    assert len(provider.accepted) == 20
    assert len(provider.invalid) <= 1


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy, lambda schema: schema])
def test_the_schema_of_structured_output_counts(provider, strategy):
    class Order(BaseModel):
        number: int = Field(description=order_text(1, lines=400))

    with pytest.raises(BudgetTooSmall):
        make_agent(provider, response_format=strategy(Order)).invoke({"messages": ["Which?"]})


def test_recall_works_in_a_run_that_another_process_resumes(provider):
    saver, config = InMemorySaver(), {"configurable": {"thread_id": "t1"}}
    first = make_agent(provider, checkpointer=saver, interrupt_before=["tools"])
    first.invoke({"messages": ["The gate code is 4417."]}, config)
    first.invoke({"messages": ["Recall ref=m0"]}, config)
    make_agent(provider, checkpointer=saver).invoke(None, config)
    assert "4417" in provider.requests[-1].last.text


def test_threads_with_checkpoints_never_mix_and_are_named_in_memory(provider):
    memory = Memory()
    agent = make_agent(
        provider, "chat", Session(2_000, memory=memory), checkpointer=InMemorySaver()
    )
    provider.latency = 0.005

    def converse(own):
        config = {"configurable": {"thread_id": f"thread-{own}"}}
        for prompt in ["Hello", *(f"Read order {own + n}" for n in range(6)), "Recall ref=m4"]:
            state = agent.invoke({"messages": [prompt]}, config)
        return state["messages"][-2].text

    starts = (100, 200, 300, 400)
    with ThreadPoolExecutor(len(starts)) as pool:
        for own, recalled in zip(starts, pool.map(converse, starts), strict=True):
            assert order_text(own) in recalled
    assert {hit.conversation for hit in memory.search("Hello")} == {f"thread-{n}" for n in starts}


def test_a_conversation_is_forgotten_with_its_history(provider):
    views = []
    driver = LangChain("chat", provider, Session(2_000), on_view=views.append)
    history = driver.ask([], "Hello", "sync")
    view = weakref.ref(views.pop())
    assert view() is not None
    del history
    gc.collect()
    assert view() is None


LONG = "word " * 9_000
FOUND = {"type": "search_result", "source": "kb", "content": [{"type": "text", "text": LONG}]}
CALL = {"id": "a", "name": "read_order", "args": {}}


@pytest.mark.parametrize(
    "history",
    [
        [HumanMessage([{"type": "text-plain", "text": LONG, "mime_type": "text/plain"}])],
        ["Look.", AIMessage("", tool_calls=[CALL]), ToolMessage([FOUND], tool_call_id="a")],
        [
            "Look.",
            AIMessage("", invalid_tool_calls=[{**CALL, "args": '{"a": "' + LONG, "error": None}]),
            ToolMessage("Not JSON.", tool_call_id="a"),
        ],
    ],
)
def test_text_in_any_kind_of_block_is_really_shrunk(history):
    with Provider(["OK"]) as provider:
        make_agent(provider, "chat", Session(2_000)).invoke({"messages": history})
    assert str(provider.requests[0].body).count("word") < 2_000
