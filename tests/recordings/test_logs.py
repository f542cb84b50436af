"""The logs of Claude Code, Codex and pi, read as runs."""

import json

import pytest

from tests.recordings.logs import (
    ClaudeLog,
    at,
    calls,
    counts,
    prints,
    rollout,
    runs_of,
    says,
    texts,
)


def test_a_reply_of_several_lines_is_one_call_with_its_last_usage():
    log = ClaudeLog()
    log.user("Lint it.")
    log.reply("m1", {"type": "thinking", "thinking": "Which linter?", "signature": "x"})
    log.call("m1", "a")
    log.result("a", "no ruff", is_error=True)
    log.call("m1", "b", output=80)
    log.result("b", "fine")
    log.reply("m2", "Done.")
    (run,) = runs_of(log)
    first, second = run.calls
    assert (first.usage["output_tokens"], first.end_ns - first.start_ns) == (80, 4 * 10**9)
    assert first.reply["reasoning_content"] == "Which linter?"
    assert [tool.result.is_error for tool in first.tool_calls] == [True, False]
    assert (second.continues, texts(second.added)) == (True, ["no ruff", "fine"])


def test_parallel_results_that_are_logged_as_branches_all_reach_the_next_prompt():
    log = ClaudeLog()
    log.user("Read both.")
    one, two = log.call("m1", "a"), log.call("m1", "b")
    log.result("b", "B", parentUuid=two)
    log.result("a", "A", parentUuid=one)
    log.reply("m2", "Read.")
    assert texts(runs_of(log)[0].calls[1].added) == ["B", "A"]


def test_a_rewind_keeps_the_calls_that_were_paid_for_and_leaves_their_words_out_of_the_history():
    log = ClaudeLog()
    log.user("one")
    fork = log.reply("m1", "1")
    log.user("too")
    log.reply("m2", "?")
    log.user("two", parentUuid=fork)
    log.reply("m3", "2")
    (run,) = runs_of(log)
    assert [call.continues for call in run.calls] == [False, True, False]
    assert texts(run.calls[2].added) == ["one", "1", "two"]
    assert texts(run.messages) == ["one", "1", "two", "2"]


def test_a_compaction_starts_the_prompt_anew_and_not_the_history():
    log = ClaudeLog()
    log.user("one")
    last = log.reply("m1", "1")
    boundary = {"subtype": "compact_boundary", "compactMetadata": {"trigger": "manual"}}
    log.add("system", parentUuid=None, logicalParentUuid=last, **boundary)
    log.user("So far: one.", isCompactSummary=True)
    log.user("two")
    log.reply("m2", "2")
    (run,) = runs_of(log)
    call = run.calls[1]
    assert (call.compaction, texts(call.added)) == ("manual", ["So far: one.", "two"])
    assert [message.get("midfold_origin") for message in call.added] == ["program", None]
    assert texts(run.messages) == ["one", "1", "two", "2"]


def test_sidechains_among_the_main_lines_are_runs_of_their_own():
    log = ClaudeLog()
    log.user("Search.")
    task = log.call("m1", "a", "Task")
    log.user("Find x.", isSidechain=True, parentUuid=None)
    log.reply("m2", "In x.py.", isSidechain=True)
    log.result("a", "In x.py.", parentUuid=task)
    main, side = runs_of(log)
    assert (main.agent, len(main.calls), texts(main.trailing)) == (None, 1, ["In x.py."])
    assert (side.id, texts(side.messages)) == (main.id, ["Find x.", "In x.py."])


def test_only_an_api_error_among_the_programs_own_replies_is_a_call():
    log = ClaudeLog()
    log.user("Go.")
    log.reply("m1", "No response requested.", model="<synthetic>")
    log.reply("m2", "API Error: 529", model="<synthetic>", isApiErrorMessage=True)
    (call,) = runs_of([{"type": "summary", "leafUuid": "x"}, *log, *log])[0].calls
    assert (call.error, call.usage, call.model) == ("API Error: 529", {}, None)


A, B = (calls("a"), prints("a", "A")), (calls("b"), prints("b", "B"))
FIRST, SECOND, DONE = counts(100, 100), counts(150, 250), says("assistant", "Done.")


@pytest.mark.parametrize(
    "lines",
    [
        [FIRST, *A, *B, SECOND, DONE],
        [A[0], B[0], FIRST, A[1], B[1], FIRST, DONE, SECOND],
        [A[0], B[0], A[1], B[1], FIRST, DONE, SECOND, SECOND],
    ],
    ids=["usage first", "usage before the results, and repeated", "usage last"],
)
def test_codex_usage_goes_to_its_reply(lines):
    context = says("user", "<environment_context>/app</environment_context>")
    opening = context, ("turn_context", {"model": "gpt-5"}), says("user", "List.")
    (run,) = runs_of(rollout(*opening, *lines, base_instructions={"text": "Be brief."}))
    assert [(c.model, c.usage["input_tokens"], len(c.tool_calls)) for c in run.calls] == [
        ("gpt-5", 100, 2),
        ("gpt-5", 150, 0),
    ]
    assert [(m["role"], m.get("midfold_origin")) for m in run.calls[0].added] == [
        *[("system", None), ("user", "program"), ("user", None)]
    ]


@pytest.mark.parametrize(
    ("output", "is_error"),
    [
        (json.dumps({"output": "x", "metadata": {"exit_code": 2, "duration_seconds": 0.1}}), True),
        ("Exit code: 1\nWall time: 0 seconds\nOutput:\nno", True),
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 127\nOutput:\n", True),
        ("Exit code: 0\nWall time: 0 seconds\nOutput:\nExit code: 1", False),
        ("Process running with session ID 4\nOutput:\nExit code: 1", False),
    ],
)
def test_a_codex_command_fails_by_its_exit_code(output, is_error):
    (run,) = runs_of(rollout(calls("a"), prints("a", output)))
    assert run.calls[0].tool_calls[0].result.is_error is is_error


def test_a_codex_fork_is_not_charged_for_the_calls_that_it_copied():
    source = [("session_meta", {"id": "c-0"}), says("user", "one"), says("assistant", "1"), FIRST]
    copied = [(*line, 0.01) for line in source]
    (run,) = runs_of(rollout(*copied, says("user", "two"), DONE, SECOND, forked_from_id="c-0"))
    (call,) = run.calls
    assert (run.id, call.usage["input_tokens"]) == ("c-1", 150)
    assert texts(call.added) == ["one", "1", "two"]


def test_codex_compactions_rollbacks_and_subagents():
    compacted = {"message": "So far.", "replacement_history": [says("user", "So far.")[1]]}
    undone = (
        says("user", "oops"),
        DONE,
        ("event_msg", {"type": "thread_rolled_back", "num_turns": 1}),
    )
    lines = says("user", "one"), DONE, *undone, ("compacted", compacted), says("user", "two"), DONE
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": "c-0"}}}
    (run,) = runs_of(rollout(*lines, source=spawn))
    assert (run.id, run.agent, texts(run.messages)) == (
        "c-0",
        "c-1",
        ["one", "Done.", "two", "Done."],
    )
    assert run.calls[2].compaction
    assert texts(run.calls[2].added) == ["So far.", "two"]


@pytest.mark.parametrize("is_tree", [False, True])
def test_a_pi_compaction_keeps_its_newest_entries(is_tree):
    def reply(text, **more):
        return {"role": "assistant", "content": [{"type": "text", "text": text}], **more}

    messages = [{"role": "user", "content": "one"}, reply("1"), {"role": "user", "content": "two"}]
    kept = {"firstKeptEntryId": "e2"} if is_tree else {"firstKeptEntryIndex": 3}
    entries = [
        *({"type": "message", "message": message} for message in messages),
        {"type": "compaction", "summary": "So far.", **kept},
        {"type": "message", "message": reply("", stopReason="error", errorMessage="overloaded")},
    ]
    for number, entry in enumerate(entries):
        links = {"id": f"e{number}", "parentId": f"e{number - 1}" if number else None}
        entry.update(timestamp=at(number), **(links if is_tree else {}))
    (run,) = runs_of([{"type": "session", "id": "p-1", "cwd": "/app"}, *entries])
    assert (texts(run.calls[1].added), run.calls[1].error) == (["So far.", "two"], "overloaded")
