"""Inputs that break context managers."""

import base64
import json
import re
from itertools import pairwise

import pytest
from openai.types.chat import ChatCompletionMessage

from midfold import BudgetTooSmall, Session
from tests.context.histories import (
    FORMATS,
    assert_valid,
    read_all,
    replay,
    reply,
    system,
    text_of,
    tool_step,
    turns,
    user,
)

IMAGE = {
    "type": "image_url",
    "image_url": {"url": "data:image/png;base64," + base64.b64encode(bytes(1_500_000)).decode()},
}


def spans(count, failing=None):
    rows = [
        {"span_id": f"{n * 7919:016x}", "name": "db.query", "ms": 10 + n % 7, "status": "OK"}
        for n in range(count)
    ]
    if failing is not None:
        rows[failing] |= {"status": "ERROR", "message": "pool exhausted"}
    return rows


def test_a_history_that_fits_is_sent_as_it_is():
    messages = [system("Be brief."), *turns(3)]
    view = Session(8_000).fit(messages)
    assert all(shown is given for shown, given in zip(view.messages, messages, strict=True))
    assert Session(100).fit([]).messages == []


@pytest.mark.parametrize("format", FORMATS)
def test_parallel_results_share_the_room(format):
    results = [f"report {n} begins. " + "Nothing happened here. " * 400 for n in range(5)]
    view = Session(4_000, format=format).fit([user("Compare."), *tool_step(results, format)])
    assert_valid(view.messages, format)
    shares = [len(part) for part in re.split(r"report \d begins", text_of(view.messages))[1:]]
    assert len(shares) == 5
    assert min(shares) > 0.8 * max(shares) > 500


@pytest.mark.parametrize(
    "written", [json.dumps, str, lambda rows: "\n".join(map(json.dumps, rows))]
)
def test_the_one_error_in_a_huge_list_shows(written):
    rows = spans(3_000, failing=1_617)
    view = Session(8_000).fit([user("What failed?"), *tool_step([written(rows)])])
    shown = view.messages[-1]["content"]
    assert view.tokens <= 8_000
    assert all(rows[n]["span_id"] in shown for n in (0, 1_617, -1))
    assert "pool exhausted" in shown
    assert 'ref="m2"' in shown


def test_the_request_outlasts_200_tool_steps():
    messages = [*turns(2), user("Now audit every shelf in Lisbon.")]
    for n in range(200):
        messages += tool_step([json.dumps(spans(3))], arguments={"shelf": n})
    for view in replay(Session(2_000), messages)[4:]:
        assert user("Now audit every shelf in Lisbon.") in view.messages


def test_an_image_counts_as_an_image_and_stays_or_goes_whole():
    picture = user([{"type": "text", "text": "What is this?"}, IMAGE])
    session, messages = Session(4_000), [*turns(1), picture]
    assert session.fit(messages).messages[-1] is picture
    assert "base64" not in text_of(session.fit([*messages, reply("A cat."), *turns(40)]).messages)
    assert '"m4.json"' in session.recall(ref="m4")
    too_small = Session(1_000).fit(messages).messages[-1]["content"]
    assert [part["type"] for part in too_small] == ["text", "text"]
    assert too_small[0]["text"] == "What is this?"


def test_pages_of_an_oversized_result_are_shown_whole():
    result = json.dumps(spans(400))
    session, messages = Session(3_000), [user("Read it all."), *tool_step([result])]
    session.fit(messages)
    offset = 0
    for _ in range(6):
        page = session.recall(ref="m2", offset=offset)
        messages += tool_step([page], name="recall", arguments={"ref": "m2", "offset": offset})
        assert session.fit(messages).messages[-1]["content"] == page
        offset = int(re.search(r"offset=(\d+)", page)[1])
    assert read_all(session, "m2") == result


def test_a_huge_paste_and_huge_arguments_are_shrunk():
    paste = "Why does this fail?\n" + "INFO all is well\n" * 9_000 + "What should I do?"
    writing = tool_step(["ok"], name="write", arguments={"path": "a.txt", "body": "line\n" * 9_000})
    view = Session(2_000).fit([user(paste), *writing])
    assert view.messages[0]["content"].startswith("Why does this fail?")
    assert "What should I do?" in view.messages[0]["content"]
    assert json.loads(view.messages[1]["tool_calls"][0]["function"]["arguments"])["path"] == "a.txt"


def test_tool_schemas_that_fill_the_window_are_named():
    tools = [{"type": "function", "function": {"name": "t", "description": "word " * 2_000}}]
    with pytest.raises(BudgetTooSmall, match=r"needs \d+ tokens \(\d+ for tool schemas\).* 1000"):
        Session(1_000).fit([user("Hello")], tools=tools)


def test_a_system_prompt_is_counted_and_never_cut():
    prompt = "Follow this rule. " * 300
    with pytest.raises(BudgetTooSmall):
        Session(1_000).fit([system(prompt), user("Hello")])
    with pytest.raises(BudgetTooSmall):
        Session(1_000, format="anthropic").fit([user("Hello")], system=prompt)


def test_odd_but_legal_messages_survive(tmp_path):
    odd = [
        {"role": "developer", "content": [{"type": "text", "text": "Be kind."}], "x": 1},
        {"role": "user", "content": "nul \x00 and half \ud83d", "name": "ann", "meta": {"a": None}},
    ]
    last = {"role": "user", "content": [{"type": "text", "text": "And?"}], "trace": [1, 2]}
    view = Session(1_000, store=tmp_path / "log.db").fit([*odd, reply(None), *turns(30), last])
    assert view.messages[:2] == odd
    assert view.messages[-1] is last


def test_a_shrunk_message_keeps_its_other_fields():
    call, result = tool_step(["long " * 9_000])
    shown = Session(500).fit([user("Go."), call, {**result, "x-vendor": 7}]).messages[-1]
    assert (shown["x-vendor"], shown["tool_call_id"]) == (7, "call_0")


def test_sdk_objects_pass_through():
    call, result = tool_step(["long " * 9_000])
    messages = [user("Go."), ChatCompletionMessage(**call), result]
    assert Session(500).fit(messages).messages[1] is messages[1]


@pytest.mark.parametrize("format", FORMATS)
def test_aborted_calls_and_stray_results_give_a_valid_view(format):
    stray = tool_step(["left over"], format, key="gone")[-1]
    messages = [user("Go."), *tool_step(["a", "b"], format, aborted=1), user("Stop."), stray]
    view = Session(8_000, format=format).fit(messages)
    assert_valid(view.messages, format)
    assert "aborted" in text_of(view.messages)
    assert "left over" in text_of(view.messages)


def test_an_edit_in_place_and_a_regenerated_turn_are_used():
    session, messages = Session(1_200), turns(30)
    replay(session, messages)
    messages[8]["content"] = "The vault code is ZX-4471."
    session.fit(messages)
    assert "ZX-4471" in session.recall(query="vault code")
    assert "How is depot 2 " not in read_all(session, "m0-m20")
    view = session.fit([*messages[:-1], reply("A second try.")])
    assert view.messages[-1] == reply("A second try.")
    assert messages[-1] not in view.messages


def test_a_larger_budget_unfolds():
    session, messages = Session(1_000), turns(30)
    assert len(session.fit(messages).messages) < len(messages)
    assert session.fit(messages, budget=100_000).messages == messages


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ("hello", "it is a str"),
        ({"content": "hello"}, "its role is None"),
        ({"role": "assistant", "tool_calls": [{"id": "1"}]}, "it lacks 'function'"),
        (tool_step(["a"], "anthropic")[0], 'Did you mean format="anthropic"'),
        (tool_step(["a"], "openai-responses")[1], 'Did you mean format="openai-responses"'),
    ],
)
def test_a_bad_message_is_named_and_the_session_lives_on(message, complaint):
    session = Session(1_000)
    with pytest.raises(ValueError, match=f"Message 1 .*{complaint}"):
        session.fit([user("Hello"), message])
    assert session.fit([user("Hello")]).messages == [user("Hello")]


def test_shell_output_is_shrunk_in_its_own_shape():
    call = {"type": "shell_call", "call_id": "s1", "action": {"commands": ["make"]}}
    run = {
        "stdout": "compiling\n" * 9_000,
        "stderr": "",
        "outcome": {"type": "exit", "exit_code": 0},
    }
    output = {"type": "shell_call_output", "call_id": "s1", "output": [run]}
    session = Session(1_000, format="openai-responses")
    (shown,) = session.fit([user("Build."), call, output]).messages[-1]["output"]
    assert shown["outcome"] == run["outcome"]
    assert shown["stdout"].startswith("compiling\n")
    aborted = session.fit([user("Build."), call, user("Stop.")])
    assert aborted.messages[2]["type"] == "shell_call_output"


def test_what_the_engine_writes_can_be_sent_and_keeps_its_digits():
    row = '{"error": "cut \\ud83d", "at": 1700000000.123456789}'
    view = Session(500).fit([user("Go."), *tool_step([f"[{', '.join([row] * 500)}]"])])
    assert b"1700000000.123456789" in view.messages[-1]["content"].encode("utf-8")


def test_a_first_request_that_nearly_fills_the_window_does_not_fold_every_step():
    messages = [user("Read this. " + "Some words here. " * 800)]
    for n in range(20):
        messages += tool_step(["A line of output. " * 50], arguments={"n": n})
    views = replay(Session(4_000), messages)
    assert sum(b.messages[: len(a.messages)] != a.messages for a, b in pairwise(views)) <= 6
