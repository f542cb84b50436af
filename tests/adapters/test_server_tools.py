"""The provider's own work goes through each adapter: its tools, compaction and summed usage."""

import json

import pytest
from pydantic_ai import Agent, WebFetchTool
from pydantic_ai.capabilities import NativeTool

from midfold import Session
from midfold.adapters.pydantic_ai import Midfold
from tests.adapters.drivers import FRAMEWORKS, TOOLS, order_text
from tests.adapters.scripts import read_orders
from tests.support.provider import call, say, together

SUMMARY = "Earlier, the user chose the Bremen depot."


@pytest.fixture(params=["pydantic-ai", "langchain"])
def driver(request, provider):
    driver = FRAMEWORKS[request.param]("anthropic", provider, Session(3_000))
    if request.param == "pydantic-ai":  # It drops a call to a tool that it did not offer.
        capabilities = [NativeTool(WebFetchTool()), Midfold(Session(3_000))]
        model = driver.model("anthropic", provider)
        driver.agent = Agent(model, tools=TOOLS, capabilities=capabilities)
    yield driver
    assert provider.invalid == []


def fetch(number):
    url = {"url": f"https://shop.test/{number}"}
    return {"type": "server_tool_use", "id": f"srv_{number}", "name": "web_fetch", "input": url}


def fetched(number, lines=12):
    source = {"type": "text", "media_type": "text/plain", "data": order_text(number, lines)}
    page = {"type": "web_fetch_result", "url": f"https://shop.test/{number}"}
    page["content"] = {"type": "document", "source": source}
    return {"type": "web_fetch_tool_result", "tool_use_id": f"srv_{number}", "content": page}


@pytest.mark.parametrize("mode", ["async", "stream"])
def test_a_servers_call_stays_with_its_result_in_the_next_reply(driver, provider, mode):
    history = []
    for number in range(8):
        provider.script = [
            together(call("read_order", number=number), blocks=(fetch(number),)),
            say("Fetched.", blocks=(fetched(number),), passes=5),
        ]
        history = driver.ask(history, f"Fetch page {number}", mode)
    sent = [json.dumps(request.body) for request in provider.requests]
    assert sent[2].count('"srv_0"') == 2
    assert '"srv_7"' in sent[-1] and sent[-1].count('"server_tool_use"') < 8


def test_a_servers_result_is_shrunk_and_recalled(driver, provider):
    line = order_text(1, 900).splitlines()[450]
    provider.script = [
        together(call("save_report", text="Got it."), blocks=(fetch(1), fetched(1, 900)), passes=5),
        call("recall", query=line.split()[-1]),
        "Found.",
    ]
    driver.ask([], "Fetch page 1")
    _, shrunk, recalled = provider.requests
    assert shrunk.tokens <= 3_000 and "web_fetch_tool_result" in json.dumps(shrunk.body)
    assert line in recalled.last.text


def test_a_compaction_is_never_folded(driver, provider):
    script, history = provider.script, read_orders(driver, [0])
    provider.script = [say("Noted.", blocks=({"type": "compaction", "content": SUMMARY},))]
    history = driver.ask(history, "Go on.")
    provider.script = script
    read_orders(driver, range(1, 12), history)
    request = provider.requests[-1]
    replies = [it["content"] for it in request.body["messages"] if it["role"] == "assistant"]
    assert replies[0][0]["type"] == "compaction" and replies[0][0]["content"] == SUMMARY
    assert order_text(2) not in request.text
