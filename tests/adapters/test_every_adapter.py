"""What all adapters promise, through each framework's own loop and a strict provider."""

import asyncio
import importlib
import json
import sys
from itertools import pairwise

import pytest

from midfold import BudgetTooSmall, Memory, MidfoldError, Session
from tests.adapters.drivers import FRAMEWORKS, INSTRUCTIONS, PAIRS, Driver, order_text
from tests.adapters.scripts import read_orders, think_and_obey
from tests.support.provider import Call, Reply, call, fail, together

BUDGET = 2_000

every_api = pytest.mark.parametrize(("framework", "api"), PAIRS)
every_framework = pytest.mark.parametrize(("framework", "api"), [(f, "chat") for f in FRAMEWORKS])


@pytest.fixture
def start(framework, api, provider):
    def start(session=None, **options):
        return FRAMEWORKS[framework](api, provider, session or Session(BUDGET), **options)

    yield start
    assert provider.invalid == []


def seal(number):
    return order_text(number).splitlines()[5].split()[-1]


@every_api
def test_a_long_conversation_fits_in_every_mode_and_its_history_stays_whole(start, provider):
    provider.window, provider.script = BUDGET, think_and_obey
    driver, history = start(), []
    for number, mode in enumerate(["sync", "async", "stream"] * 3):
        before = driver.dump(history)
        longer = read_orders(driver, [number], history, mode)
        assert driver.dump(history) == before
        history = longer
    assert provider.overflows == []
    assert driver.streamed == "That is done now." * 3
    stored, sent = driver.dump(history), provider.requests[-1].text
    assert all(json.dumps(order_text(number)) in stored for number in range(9))
    assert order_text(1) not in sent
    assert all(text in sent for text in (INSTRUCTIONS, "Read order 0", order_text(8)))

    driver.ask(history, f"Recall query={seal(1)}")
    assert order_text(1).splitlines()[5] in provider.requests[-1].last.text


@every_api
@pytest.mark.parametrize("mode", ["sync", "async", "stream"])
def test_an_overflow_is_retried_with_less(start, provider, mode):
    driver = start(Session(100_000))
    provider.window = BUDGET
    provider.script = [together(*(call("read_order", number=n) for n in range(8))), "It fits now."]
    history = driver.ask([], "Read them all.", mode)
    assert provider.overflows
    assert driver.dump(history).count("It fits now.") == 1
    assert driver.streamed == ("It fits now." if mode == "stream" else "")


@pytest.mark.parametrize(("framework", "api"), [(f, "responses") for f in FRAMEWORKS])
def test_an_overflow_inside_a_stream_is_retried(start, provider):
    driver = start(Session(100_000))
    history = driver.ask([], "Read order 1, 120 lines")
    provider.window, provider.late_overflow = BUDGET, True
    driver.ask(history, "And now?", "stream")
    assert provider.overflows
    assert driver.streamed == "Noted."


@every_framework
def test_what_an_overflow_taught_outlasts_the_run(start, provider):
    provider.window = BUDGET
    read_orders(start(Session(3 * BUDGET)), range(12))
    assert 1 <= len(provider.overflows) <= 2


@every_framework
@pytest.mark.parametrize("mode", ["async", "stream"])
def test_retries_end(start, provider, mode):
    provider.window = 10
    with pytest.raises(Exception, match=r"maximum context length|Raise the budget"):
        start().ask([], "Hello", mode)
    assert len(provider.requests) <= 6


@every_framework
@pytest.mark.parametrize("mode", ["sync", "async", "stream"])
def test_other_errors_pass_through_at_once(start, provider, mode):
    provider.script = fail(401, "Incorrect API key provided.")
    with pytest.raises(Exception, match="Incorrect API key"):
        start().ask([], "Hello", mode)
    assert len(provider.requests) == 1


@every_api
def test_reported_usage_is_observed(start, provider, monkeypatch):
    seen = []
    monkeypatch.setattr(Session, "observe", lambda self, input_tokens: seen.append(input_tokens))
    driver = start()
    for mode in ("sync", "async", "stream"):
        driver.ask([], "Read order 1", mode)
    assert seen == [request.tokens for request in provider.requests]


@every_api
def test_oversized_results_arguments_and_prompts_are_shrunk(start, provider):
    provider.window = BUDGET
    driver, large = start(), order_text(7, lines=300)
    provider.script = [
        call("read_order", number=7, lines=300),
        call("save_report", text=large),
        "OK",
    ]
    history = driver.ask([], large)
    assert provider.overflows == []
    assert driver.dump(history).count(seal(7)) >= 3
    assert "Order 7 passed depot 0" in provider.requests[1].last.text


@every_framework
def test_instructions_and_tool_schemas_count(start, provider):
    def verbose() -> str:
        return ""

    verbose.__doc__ = order_text(1, lines=100)
    for options in ({"instructions": verbose.__doc__}, {"tools": [verbose]}):
        with pytest.raises(BudgetTooSmall):
            start(**options).ask([], "Hello")
    assert provider.requests == []


@every_framework
def test_requests_extend_each_other_between_folds_and_across_runs(start, provider):
    read_orders(start(Session(4_000)), range(16))
    sent = [request.messages for request in provider.requests]
    breaks = sum(after[: len(before)] != before for before, after in pairwise(sent))
    assert 1 <= breaks <= 5


@every_framework
def test_a_pinned_message_stays_and_views_are_reported(start, provider):
    def pin(messages):
        return [i for i, m in enumerate(messages) if seal(2) in json.dumps(m)]

    views = []
    read_orders(start(pin=pin, on_view=views.append), range(9))
    assert len(views) == len(provider.requests)
    assert order_text(2) in provider.requests[-1].text
    assert order_text(3) not in provider.requests[-1].text


@every_framework
def test_bad_recall_arguments_get_advice(start, provider, framework):
    odd = '{"query": 7, "ref": null, "offset": "x", "page": 2}'
    arguments = ["{}", '{"ref": "m999"}', odd, '{"ref": ', "[1]"]
    if framework == "langchain":
        arguments.pop()  # LangChain refuses the reply before any tool sees it.
    provider.script = [Reply(calls=tuple(Call("recall", a) for a in arguments)), "Sorry."]
    start().ask([], "Hello")
    results = [m.text for m in provider.requests[-1].messages if m.role == "tool"]
    assert len(results) == len(arguments)
    assert all(results)


@every_framework
def test_conversations_that_begin_alike_never_mix(start, provider, tmp_path):
    driver = start(Session(BUDGET, store=tmp_path / "log.db"))
    provider.latency = 0.005

    async def converse(own):
        history = await driver.arun([], "Hello")
        for number in range(own, own + 6):
            history = await driver.arun(history, f"Read order {number}")
        history = await driver.arun(history, "Recall ref=m4")
        return driver.dump(await driver.arun(history, "Recall query=passed depot"))

    async def converse_all():
        return await asyncio.gather(*map(converse, starts))

    starts = (100, 200, 300, 400)
    for own, stored in zip(starts, driver.wait(converse_all()), strict=True):
        assert stored.count(seal(own)) >= 2
        assert [n for n in starts if f"Order {n // 10}" in stored] == [own]
    for request in provider.requests:
        assert sum(f"rder {n // 10}" in request.text for n in starts) <= 1


@every_framework
def test_branches_of_one_history_never_mix(start, provider):
    driver = start()
    trunk = read_orders(driver, [1])
    provider.latency = 0.02
    provider.script = lambda r: call("recall", ref="m4") if r.last.role == "user" else "Done."

    async def branch_out():
        return await asyncio.gather(*(driver.arun(trunk, f"I am branch-{n}") for n in range(4)))

    for own, history in enumerate(driver.wait(branch_out())):
        counts = [driver.dump(history).count(f"branch-{n}") for n in range(4)]
        assert counts == [2 * (n == own) for n in range(4)]


@every_framework
def test_memory_carries_a_fact_to_another_conversation(start, provider):
    driver = start(Session(BUDGET, memory=Memory(scope="team")))
    first = driver.ask([], "The Lisbon warehouse gate code is 4417.")
    driver.ask(first, "Repeat the Lisbon warehouse gate code.")
    assert provider.requests[-1].text.count("4417") == 1

    second = driver.ask([], "What is the Lisbon warehouse gate code?")
    assert "4417" in provider.requests[-1].text
    assert "4417" not in driver.dump(second)


@every_framework
def test_a_named_session_names_the_conversation_in_memory(start):
    memory = Memory()
    start(Session(BUDGET, memory=memory, name="gates")).ask([], "The gate code is 4417.")
    assert {hit.conversation for hit in memory.search("gate code")} == {"gates"}


@every_framework
def test_a_named_session_keeps_each_conversation(start):
    memory = Memory()
    driver = start(Session(BUDGET, memory=memory, name="bot"))
    first = driver.ask([], "Order ORD-1111 arrived broken.")
    driver.ask([], "Reset login LOG-2222.")
    driver.ask(first, "So did ORD-3333.")
    homes = [memory.search(id)[0].conversation for id in ("ORD-1111", "ORD-3333", "LOG-2222")]
    assert homes[:2] == ["bot", "bot"] and homes[2] != "bot"


@every_framework
def test_with_no_scope_each_conversation_is_alone(start, provider):
    memory = Memory()
    driver = start(Session(BUDGET, memory=memory))
    driver.ask([], "My passport number is PX-7741902.")
    driver.ask(driver.ask([], "What is my passport number?"), "Recall query=passport number")
    assert not any("PX-7741902" in request.text for request in provider.requests[1:])
    assert memory.search("PX-7741902")


@every_framework
@pytest.mark.parametrize("mode", ["sync", "async", "stream"])
def test_the_fit_and_the_recall_keep_to_the_runs_scope(start, provider, mode):
    driver = start(Session(BUDGET, memory=Memory()), scope=Driver.user_in)
    codes = {"ada": "PX-7741902", "bo": "QY-5530817"}
    for driver.user, code in codes.items():
        driver.ask([], f"My passport number is {code}.", mode)
    for driver.user, code in codes.items():
        driver.ask([], "What is my passport number?", mode)
        reminded = provider.requests[-1].text
        driver.ask([], "Recall query=passport number", mode)
        for text in (reminded, provider.requests[-1].last.text):
            assert [each for each in codes.values() if each in text] == [code]


@every_framework
@pytest.mark.parametrize("user", [None, "", " ", 7])
def test_a_run_that_is_nobodys_is_refused(start, provider, user):
    with pytest.raises(MidfoldError, match="`scope` function returned"):
        start(scope=lambda run: user).ask([], "Hello")
    assert provider.requests == []


@every_framework
def test_a_scope_in_place_of_a_function_is_explained(start):
    with pytest.raises(MidfoldError, match=r"Session\(\.\.\., scope='ada'\)"):
        start(scope="ada")


@every_framework
def test_a_budget_in_place_of_a_session_is_explained(start):
    with pytest.raises(MidfoldError, match=r"Midfold\(Session"):
        start(8_000)


@pytest.mark.parametrize(
    ("extra", "package"),
    [("langchain", "langchain.agents.middleware"), ("openai-agents", "agents")],
)
def test_a_missing_extra_is_named(extra, package, monkeypatch):
    adapter = f"midfold.adapters.{extra.replace('-', '_')}"
    monkeypatch.delitem(sys.modules, adapter)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf"pip install 'midfold\[{extra}\]'"):
        importlib.import_module(adapter)
