import os
import re
from contextlib import ExitStack
from random import Random

import pytest
import toktok
from mcp import Client, StdioServerParameters

from midfold.memory import Memory
from midfold.server.mcp import mcp_server
from tests.analysis.building import in_a_row, span
from tests.support.cli import MIDFOLD
from tests.support.nightly import big_trace
from tests.support.server import serving

pytestmark = pytest.mark.anyio


async def reply(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    [content] = result.content
    return f"ERROR {content.text}" if result.is_error else content.text


def tokens(text):
    return toktok.batch_count([text], "o200k_base")[0]


@pytest.fixture(params=["stdio", "http"])
def address(request):
    with ExitStack() as stack:
        if request.param == "http":
            yield stack.enter_context(serving("--mcp-tokens", 1000)).url + "/mcp"
        else:
            arguments = [*MIDFOLD[1:], "mcp", "--mcp-tokens", "1000"]
            yield StdioServerParameters(command=MIDFOLD[0], args=arguments, env=dict(os.environ))


async def test_a_real_client_reads_traces_and_memory(address, holding):
    trace = big_trace(1, 500)
    async with Client(address) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"overview", "trace", "span", "sql", "search_memory"} <= names
        holding(trace.spans)  # after the server started

        tree = await reply(client, "trace", id=trace.trace_id)
        assert trace.fault_ids[0] in tree
        assert trace.fault_ids[-1] in tree
        assert 500 < tokens(await reply(client, "find_spans")) <= 1000
        assert "n=500" in await reply(client, "sql", query="SELECT count(*) n FROM spans")

        await reply(client, "remember", text="The review disk fills up on Mondays.")
        assert "Mondays" in await reply(client, "search_memory", query="review disk")
    async with Client(address, mode="legacy") as client:
        assert "500 spans" in await reply(client, "overview")


async def test_a_bad_call_gets_advice(store):
    async with Client(mcp_server(store, Memory(), 1000)) as client:
        assert (await reply(client, "nothing")).startswith("ERROR There is no tool nothing. Use")
        assert "'id' is missing" in await reply(client, "span")
        assert (await reply(client, "sql", query="DROP TABLE spans")).startswith("ERROR")
        assert tokens(await reply(client, "sql", query="SELECT " + "q7 x" * 9000)) <= 1000


async def test_credentials_are_masked(holding):
    store = holding([span("a", attributes={"http.request.header.authorization": "Basic c2VjcmV0"})])
    async with Client(mcp_server(store, Memory(), 1000)) as client:
        assert 'authorization="[masked]"' in await reply(client, "span", id="a")


async def test_an_excerpt_of_a_note_does_not_part_a_credential_from_its_name(store):
    memory = Memory()
    memory.remember("password: " + "horse " * 400 + "battery staple")
    async with Client(mcp_server(store, memory, 1000)) as client:
        assert "staple" not in await reply(client, "search_memory", query="battery")


async def test_a_long_note_is_read_in_pages(store):
    memory = Memory()
    note = memory.remember("start " + "filler " * 1200 + "finish")
    async with Client(mcp_server(store, memory, 1000)) as client:
        text = await reply(client, "read_memory", id=note)
        assert "finish" not in text
        while more := re.search(r"offset=(\d+)", text):
            text = await reply(client, "read_memory", id=note, offset=int(more[1]))
        assert "finish" in text


@pytest.mark.parametrize("codes", [(0x21, 0x7E), (0x400, 0x4FF), (0xAC00, 0xD7A3)])
async def test_replies_fit_even_when_the_text_is_noise(holding, codes):
    rng = Random(1)

    def noise(length):
        return "".join(chr(rng.randint(*codes)) for _ in range(length))

    spans = in_a_row(20, noise(60), input=lambda n: noise(2000), error=lambda n: noise(200))
    store = holding([each._replace(span_id=f"s{n}") for n, each in enumerate(spans)])
    async with Client(mcp_server(store, Memory(), 2000)) as client:
        for tool, arguments in [
            ("overview", {}),
            ("find_spans", {}),
            ("trace", {"id": "t1", "offset": 1}),
            ("span", {"id": "s1"}),
            ("analyse", {"what": "problems"}),
            ("sql", {"query": "SELECT * FROM spans"}),
        ]:
            text = await reply(client, tool, **arguments)
            assert not text.startswith("ERROR")
            assert not text.endswith("[cut short]")
            assert tokens(text) <= 2000, tool


async def test_long_names_do_not_crowd_out_the_ids_of_the_root_and_the_origin(holding):
    fields = {"name": "\U00020000" * 200, "error": "\U00020001" * 300}
    store = holding([span("root", ms=100, **fields), span("origin", "root", **fields)])
    async with Client(mcp_server(store, Memory(), 1000)) as client:
        text = await reply(client, "trace", id="t1")
    assert "span_id=root" in text
    assert "span_id=origin" in text
    assert tokens(text) <= 1000
