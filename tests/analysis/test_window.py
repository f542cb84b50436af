import pytest

from midfold.text.tokens import estimate
from midfold.traces import describe
from midfold.traces.analysis import scan
from midfold.traces.analysis.runs.window import UNRECORDED, Part
from midfold.traces.describe.runs import load_window
from midfold.traces.prices import rates
from tests.analysis.agents import Agent
from tests.analysis.building import START_NS

PAGE = "the quick brown fox jumps over it. " * 500
RULES = "Always be polite to the customer. " * 2_000
MINUTE = 60_000


def window(store):
    return load_window(store, "t1")[1]


def reader(**call):
    agent = Agent().user("Read the manual.").tool("read", PAGE, page=1)
    return agent.tool("list", "a b", call=call).tool("list", "c", call=call).reply("Done.", **call)


def test_each_prompt_is_split_into_parts_that_add_up_to_the_providers_count(holding):
    agent = reader()
    found = window(holding(agent.spans))
    counts = [span.input_tokens for span in agent.spans if span.kind == "llm"]
    assert [prompt.parts.total() for prompt in found.prompts] == counts
    assert found.peak.parts[Part("result", "read")] == pytest.approx(estimate(PAGE), rel=0.02)
    assert {Part("system"), Part("user"), Part("result", "list")} < found.peak.parts.keys()


def test_what_the_recording_lacks_is_a_part_of_its_own(holding):
    spans = [
        s._replace(input_tokens=s.input_tokens and s.input_tokens + 9_000) for s in reader().spans
    ]
    peak = window(holding(spans)).peak
    assert peak.parts[UNRECORDED] == pytest.approx(9_000, rel=0.01)
    assert peak.parts[Part("result", "read")] == pytest.approx(estimate(PAGE), rel=0.02)


def test_tool_schemas_are_a_part(holding):
    schemas = {"gen_ai.tool.definitions": [{"name": "read", "description": "Reads a page."}]}
    agent = Agent().user("Hi").reply("Hello.", attributes=schemas)
    assert window(holding(agent.spans)).peak.parts[Part("tools")]


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_result_costs_its_tokens_in_every_later_call(holding, is_cached):
    agent = Agent().user("Read.").tool("read", PAGE, page=1).tool("list", "a")
    agent.tool("list", "b", call={"cached": is_cached}).reply("Done.", cached=is_cached)
    result, price = window(holding(agent.spans)).results[0], rates("gpt-4o", 5_000, START_NS)
    assert (result.step.tool, result.calls) == ("read", 3)
    later = price.cached if is_cached else price.input
    assert result.cost == pytest.approx(result.tokens * (price.input + 2 * later))


def test_a_result_stops_costing_once_it_is_dropped_and_that_is_a_compaction(holding):
    agent = Agent().user("Read.").tool("read", PAGE, page=1).tool("list", "a")
    agent.messages[1:] = [{"role": "user", "content": "Summary: a page was read."}]
    found = window(holding(agent.tool("list", "b").reply("Done.").spans))
    assert found.results[0].calls == 1
    assert [(each.call, each.cause) for each in found.breaks] == [(3, "rewritten")]


def edit(agent, at, text):
    agent.messages[at] = {**agent.messages[at], "content": text}
    return {}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda agent: edit(agent, 0, f"It is 9:41. {RULES}"), "system"),
        (lambda agent: edit(agent, 1, f"Read this. {PAGE}"), "history"),
        (lambda agent: {"model": "gpt-4.1"}, "model"),
        (lambda agent: {"attributes": {"gen_ai.tool.definitions": [{"name": "new"}]}}, "tools"),
        (lambda agent: {"wait": 20 * MINUTE}, "idle"),
        (lambda agent: {}, "turn"),
    ],
)
def test_a_broken_cache_is_found_with_its_cause(holding, change, cause):
    agent = Agent(system=RULES).user(PAGE).reply("Yes?").user("More.").reply("Yes.", cached=0.99)
    store = holding(agent.user("Again.").reply("No.", **change(agent)).spans)
    assert [(each.call, each.cause) for each in window(store).breaks] == [(3, cause)]
    assert [finding.signature for finding in scan(store)] == [f"cache_break | {cause}"]


def test_a_break_within_a_turn_has_no_known_cause(holding):
    agent = Agent(system=RULES).user("Go.").tool("a", "1").tool("b", "2", call={"cached": 0.99})
    assert [each.cause for each in window(holding(agent.reply("Done.").spans)).breaks] == [
        "unknown"
    ]


def test_a_call_that_failed_hides_neither_a_compaction_nor_the_price(holding):
    agent = Agent().user("Read.").tool("read", PAGE, page=1).reply("Read.")
    agent.messages[1:] = [{"role": "user", "content": "Summary: a page was read."}]
    agent.reply("", input_tokens=None, output_tokens=None, error="overloaded").messages.pop()
    found = window(holding(agent.reply("Done.").spans))
    assert [each.cause for each in found.breaks] == ["rewritten"]
    assert found.results[0].cost


def test_a_cache_that_holds_or_was_never_used_has_no_break(holding):
    held = Agent(system=RULES).user("A").reply("B").user("C").reply("D", cached=0.95)
    unused = Agent("t2", system=RULES).user("A").reply("B").user("C").reply("D")
    assert scan(holding(held.spans, unused.spans)) == []


def test_the_tool_leads_with_what_fills_the_window_and_pages_through_the_calls(holding):
    store = holding(reader().spans)
    assert "by part: results of tool read" in describe.window(store, "", max_tokens=300)
    assert describe.window(store, "t1", 1, max_tokens=1_000).count("\nCall ") == 4
