"""Logs and chats, imported as spans."""

import gzip
import json

import pytest

from midfold.traces.importing import import_paths
from midfold.traces.span import has_clock
from midfold.traces.store import open_spans
from tests.readers.reading import attributes, lines, read, spans_of
from tests.recordings.logs import ClaudeLog

ARGUMENTS = '{"id":7}'
ASK, ANSWER = {"role": "user", "content": "Where is 7?"}, {"role": "assistant", "content": "Lyon."}
CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": ARGUMENTS}}
OPENAI = [
    ASK,
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "in Lyon"},
    ANSWER,
]
RESPONSES = [
    ASK,
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "c", "name": "find", "arguments": ARGUMENTS},
    {"type": "function_call_output", "call_id": "c", "output": "in Lyon"},
]
USE = {"type": "tool_use", "id": "c", "name": "find", "input": {"id": 7}}
ANTHROPIC = [
    ASK,
    {"role": "assistant", "content": [USE]},
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "c", "content": "in Lyon"}],
    },
    ANSWER,
]


@pytest.mark.parametrize(
    "content",
    [
        OPENAI,
        lines(*OPENAI),
        {"conversations": [{"traj": OPENAI}]},
        {"messages": OPENAI[:-1], "response": {"choices": [{"message": ANSWER}]}},
        {"input": RESPONSES, "output": [{"type": "message", **ANSWER}]},
        gzip.compress(lines({"messages": ANTHROPIC}).encode()),
    ],
    ids=range(6),
)
def test_a_chat_gives_the_same_steps_in_every_format_and_no_times(content):
    root, asked, tool, answered = spans = spans_of(content)
    assert [span.kind for span in spans] == ["agent", "llm", "tool", "llm"]
    assert (root.input, root.output) == ("Where is 7?", "Lyon.")
    assert (tool.name, tool.input, tool.output) == ("find", ARGUMENTS, "in Lyon")
    assert (json.loads(asked.input), json.loads(answered.input)) == ([ASK], [OPENAI[2]])
    assert not any(has_clock(span.start_ns) or span.duration_ns is not None for span in spans)


@pytest.mark.parametrize(
    ("noted", "outcome"),
    [
        ({"reward": 0.0}, 0),
        ({"success": True}, 1),
        ({"score": "0.5"}, 0.5),
        ({"info": {"outcome": "Failed"}}, 0),
        ({}, None),
    ],
)
def test_an_outcome_is_kept(noted, outcome):
    root = spans_of({"id": "task-3", "messages": OPENAI, **noted})[0]
    assert (root.name, attributes(root).get("midfold.outcome")) == ("task-3", outcome)


@pytest.mark.parametrize("noted", [{}, {"reward": 1}])
def test_trials_of_one_task_are_traces_of_their_own(noted):
    trials = [[*OPENAI[:-1], ANSWER | {"content": city}] for city in ("Lyon", "Nice")]
    spans = spans_of(lines(*({"id": 3, "messages": trial, **noted} for trial in trials)))
    assert len({span.trace_id for span in spans}) == 2


def test_a_call_id_that_is_used_again_gets_its_own_result():
    again = [OPENAI[1], OPENAI[2] | {"content": "in Nice"}]
    spans = spans_of([*OPENAI, ASK, OPENAI[1], ASK, *again])
    assert [span.output for span in spans if span.kind == "tool"] == ["in Lyon", None, "in Nice"]


def test_a_bad_message_is_named_and_the_other_chats_are_read():
    result = read(lines({"messages": [ASK, {"role": "judge"}]}, {"messages": OPENAI}))
    assert len(result.spans) == 4
    assert "message 2" in result.problems[0][1]
    assert "'judge'" in result.problems[0][1]


def test_a_run_grows_in_proportion_to_its_length():
    def size(turns):
        return sum(len(span.input or "") for span in spans_of(OPENAI * turns))

    assert size(200) < 2.1 * size(100)


def working_log():
    log = ClaudeLog()
    log.user("Fix it.")
    log.reply("m1", "Looking.")
    log.call("m1", "a", "Task")
    log.call("m1", "b", output=50)
    log.result("b", "not found", is_error=True)
    log.result("a", "In x.py.", toolUseResult={"agentId": "helper"})
    log.reply("m2", "Fixed.")
    return log


@pytest.mark.parametrize(
    "records", [working_log(), [*OPENAI, ASK, *OPENAI[1:]]], ids=["log", "chat"]
)
def test_a_span_changes_as_its_recording_grows_only_if_it_is_provisional(records):
    final = {(span.trace_id, span.span_id): span for span in spans_of(lines(*records))}
    for length in range(2, len(records)):
        for span in spans_of(lines(*records[:length])):
            later = final[span.trace_id, span.span_id]
            assert span == later or attributes(span)["midfold.provisional"]


def test_a_log_imported_as_it_grows_is_stored_as_if_imported_once(home, tmp_path):
    log, path = working_log(), tmp_path / "s-1.jsonl"
    with open_spans() as store:
        for length in (2, 4, 5, len(log), len(log)):
            path.write_text(lines(*log[:length]))
            report = import_paths(store, [path])
        stored = [(s.span_id, s.duration_ns, s.output, s.output_tokens) for s in store.find()]
    whole = [(s.span_id, s.duration_ns, s.output, s.output_tokens) for s in spans_of(lines(*log))]
    assert (sorted(stored), report.spans) == (sorted(whole), 0)


def test_a_log_brings_its_subagents_each_under_the_call_that_started_it(home, tmp_path):
    side = ClaudeLog("helper", start=3)
    side.user("Find x.")
    side.reply("m9", "In x.py.")
    (folder := tmp_path / "s-1" / "subagents").mkdir(parents=True)
    (folder / "agent-helper.jsonl").write_text(lines(*side))
    (path := tmp_path / "s-1.jsonl.gz").write_bytes(gzip.compress(lines(*working_log()).encode()))
    with open_spans() as store:
        import_paths(store, [path])
        spans = {span.name: span for span in store.find()}
    assert spans["subagent"].parent_id == spans["Task"].span_id


def test_a_log_whose_branches_repeat_too_much_is_refused(monkeypatch):
    monkeypatch.setattr("midfold.recordings.thread.MAX_ENTRIES_READ", 100)
    log = working_log()
    fork = log.user("Again.")
    for number in range(20):
        log.reply(f"again-{number}", "Fixed.", parentUuid=fork)
    assert "branches add up to over 100 lines" in read(lines(*log)).problems[0][1]
