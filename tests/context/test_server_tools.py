"""Server tools and state, in views that the strict provider must accept."""

import json

import pytest

from midfold import Fold, Session
from tests.context.histories import awaits_reply, reply, system, text_of, turns, user
from tests.context.provider_histories import TEXTS, block, text
from tests.context.provider_loop import origins, play, send
from tests.support.provider import Provider

LONG = "The code is kestrel-42. " + TEXTS[-1] * 12


def accepted_views(session, format, messages):
    for end in range(1, len(messages) + 1):
        if awaits_reply(messages, end) or end == len(messages):
            view = session.fit(messages[:end])
            status, answer = send(Provider(window=session.budget), format, view.messages)
            assert status == 200, answer
            yield view


def answered(*blocks, number, **fields):
    use = block("tool_use", id=f"t{number}", name="log", input={}, **fields)
    result = block("tool_result", tool_use_id=f"t{number}", content=TEXTS[4])
    return [reply([*blocks, use]), user([result])]


def search(number):
    return block("server_tool_use", id=f"s{number}", name="web_search", input={})


def found(number):
    return block("web_search_tool_result", tool_use_id=f"s{number}", content=[])


@pytest.mark.parametrize("first", [0, 20, 9_100])
def test_generated_histories_give_no_view_that_is_refused(first):
    sessions = origins()
    outcomes = [play(seed, sessions) for seed in range(first, first + 20)]
    assert [fault for outcome in outcomes for fault in outcome.faults] == []
    assert sum(outcome.altered for outcome in outcomes) > 10


@pytest.mark.parametrize(
    "messages",
    [
        [user("Go."), *answered(found(0), number=0)],
        [user("Go."), *answered(search(0), number=0), user("Stop.")],
        [user("Go."), *answered(number=0, caller={"tool_id": "s0"})],
        [user("Go."), system("Be brief."), user("Well?")],
    ],
)
def test_the_strict_provider_refuses_what_a_careless_fold_would_leave(messages):
    assert send(Provider(), "anthropic", messages)[0] == 400


def test_an_endless_chain_of_late_results_folds_and_the_newest_keeps_its_call():
    messages = [user("Research."), *answered(search(0), number=0)]
    for n in range(1, 25):
        messages += answered(found(n - 1), search(n), number=n)
    views = list(accepted_views(Session(1_500, format="anthropic"), "anthropic", messages))
    assert 5 not in views[-1].sources
    for view in views[1:]:
        assert view.messages[-2] is messages[len(view.decisions) - 2]


def test_the_code_that_makes_calls_stays_while_its_earlier_calls_fold():
    code = block("server_tool_use", id="s0", name="code_execution", input={"code": "loop()"})
    caller = block("code_execution_20250825", tool_id="s0")
    messages = [user("Check each host."), *answered(code, number=0, caller=caller)]
    for n in range(1, 25):
        messages += answered(number=n, caller=caller)
    *_, view = accepted_views(Session(1_500, format="anthropic"), "anthropic", messages)
    assert messages[3] not in view.messages
    assert messages[1] in view.messages
    assert view.messages[-2] is messages[-2]


PAGE = block("document", source=block("text", media_type="text/plain", data=LONG))
FETCHED = [
    block("server_tool_use", id="s0", name="web_fetch", input={"url": "https://example.com"}),
    block(
        "web_fetch_tool_result", tool_use_id="s0", content=block("web_fetch_result", content=PAGE)
    ),
]
MCP_CALL = block("mcp_call", id="m", name="get", arguments="{}", server_label="d", output=LONG)
# As the adapters give them.
IN_CHAT = [
    block("server_tool_call", id="s0", name="web_fetch", args={}),
    block("non_standard", value=block("server_tool_result", tool_call_id="s0", output=LONG)),
]


@pytest.mark.parametrize(
    ("format", "message"),
    [("anthropic", reply(FETCHED)), ("openai-responses", MCP_CALL), ("openai", reply(IN_CHAT))],
)
def test_a_servers_result_is_shrunk_in_place_and_recalled_as_the_tools_words(format, message):
    session = Session(2_000, format=format)
    shown = session.fit([user("Read it."), message]).messages[1]
    assert 'recall ref=\\"m1\\"' in json.dumps(shown)
    assert json.dumps(shown).split("The code")[0] == json.dumps(message).split("The code")[0]
    session.fit([user("Read it."), message, user("Thanks."), *turns(3, format=format)])
    hit = next(line for line in session.recall("code kestrel").splitlines() if "kestrel-42" in line)
    assert hit.startswith(("m1 web_fetch", "m1 get"))


def test_as_many_encrypted_search_results_stay_as_fit():
    hits = [
        block(
            "web_search_result", url=f"https://e.com/{n}", title="T", encrypted_content="A" * 4000
        )
        for n in range(10)
    ]
    message = reply([search(0), found(0) | {"content": hits}, text("So.")])
    session = Session(9_000, format="anthropic")
    shown = session.fit([user("Search."), message]).messages[1]["content"]
    assert shown[1]["content"] == hits[:3]
    assert "left out" in shown[2]["text"]
    assert "https://e.com/9" in session.recall(ref="m1")


def test_a_late_result_of_an_async_call_is_no_stray_and_the_call_was_not_aborted():
    call = block("function_call", call_id="a", name="build", arguments="{}", **{"async": True})
    output = block("function_call_output", call_id="a", output="Built.")
    messages = [user("Build."), call, *turns(20, format="openai-responses")[:-1], output]
    *_, view = accepted_views(
        Session(1_500, format="openai-responses"), "openai-responses", messages
    )
    assert (view.messages[1], view.messages[-1]) == (call, output)
    assert "aborted" not in text_of(view.messages)


def test_only_the_newest_compaction_stays_and_a_failed_one_replaces_none():
    old, new, failed = (
        reply([block("compaction", content=c)]) for c in ("heron-7", "ibis-9", None)
    )
    messages = [old]
    for number, later in enumerate([new, failed, reply("Fine.")]):
        messages += [*turns(8, 8 * number, "anthropic"), user("Go on."), later]
    session = Session(1_500, format="anthropic")
    *_, view = accepted_views(session, "anthropic", [*messages, user("And?")])
    assert new in view.messages
    assert old not in view.messages
    assert "heron-7" in session.recall("heron")


def test_hundreds_of_state_items_leave_what_is_in_force():
    def change(verb):
        return block("configuration_update", tools={verb: [{"name": "deploy"}]})

    rule = system("Never deploy on a Friday.")
    messages = [user("Hello."), rule, block("configuration_update", text={"format": {}})]
    for n in range(300):
        effort = block("configuration_update", reasoning={"effort": ["low", "high"][n % 2]})
        clock = system(f"It is {n // 60}:{n % 60:02}.")
        messages += [reply("Yes."), change(["add", "remove"][n % 2]), effort, clock, user(f"Q{n}")]
    view = Session(2_000, format="openai-responses", policy="head-tail").fit(messages)
    kept = [source for source in view.sources if source is not None]
    assert {1, 2, 4, *range(len(messages) - 4, len(messages))} <= set(kept)
    assert kept == sorted(kept)


def test_a_system_message_moves_to_a_legal_place_and_keeps_the_step_before_it():
    rule, last = system("Answer in German."), system("Be brief.")
    opening, rest = turns(2, format="anthropic"), turns(20, 2, "anthropic")[:-1]
    messages = [*opening[:5], rule, *opening[5:], *rest, last]
    view = Session(1_200, format="anthropic", policy=lambda _: Fold()).fit(messages)
    assert send(Provider(), "anthropic", view.messages)[0] == 200
    assert rule in view.messages
    assert view.messages[-3:] == messages[-3:]
