import json

import pytest

from midfold.text.failures import failure_in, telling_line
from midfold.traces import describe
from midfold.traces.analysis import Survey, scan
from midfold.traces.analysis.overview import Overview
from midfold.traces.wording import dollars
from tests.analysis.agents import Agent, shopper
from tests.analysis.building import span

ERRORS = [
    "SQL Error: no such column: price",
    "Error: user not found",
    "ValueError: invalid literal for int()",
    "requests.exceptions.ConnectionError: refused",
    "[ERROR] the index is read-only",
    "Error executing tool fetch: 404 Not Found",
    "Error code: 429 - rate limited",
    "An error occurred while running the tool. Please try again.",
    "fatal: not a git repository",
    "2 validation errors for Booking",
    "Failed to connect to db:5432",
    "String to replace not found in file.",
    "ls: cannot access 'x': No such file or directory",
    "Edit failed: no match",
    "....F\n=== 1 failed, 4 passed in 0.2s ===",
    "building\nexit status 2",
    '{"isError": true, "content": "seat taken"}',
    "Exit code 1\nmake: *** No rule",
    "Chunk ID: 3\nWall time: 1 s\nProcess exited with code 2\nOutput:\nls: cannot access 'x'",
    "<tool_use_error>File does not exist.</tool_use_error>",
    "Traceback (most recent call last):\n" + '  File "a.py", line 1\n' * 20 + "KeyError: 'id'",
    '{"error": "quota used up"}',
    '{"error": {"code": 403, "message": "forbidden"}}',
    '{"success": false, "message": "seat taken"}',
    '{"status": "error", "error_message": "no such city"}',
    '{"stdout": "", "stderr": "boom", "exit_code": 1}',
    '{"result": "Error: division by zero"}',
    '{"content": [{"type": "text", "text": "Error: no access"}]}',
]
MENTIONS = [
    "def load():\n    raise ValueError('Error: missing')",
    "ERROR: disk full\n" + "INFO: request served\n" * 30,
    "Error handling in Rust: a guide",
    "Errors: 0",
    "Error: none",
    "Standard Error: 0.31",
    "No Error: all is well",
    "The build had an error: it is mended now.",
    "src/app.py:12: # TODO: Error: handle this",
    "Exit code: 0\nOutput:\nerror: this word is in the file",
    "app.py:7:    raise KeyError('user not found')",
    "No matches found",
    "Of last week's 90 payments, 3 failed.",
    "Invalid tickets are refunded.\nSee the terms.\nCall us.",
    '{"error": null, "rows": 3}',
    '{"errors": [], "valid": true}',
    '{"error": 0.02, "estimate": 7}',
    '{"payment_id": "p1", "status": "error", "amount": 5}',
    '[{"level": "error", "message": "timeout"}]',
    '{"stdout": "error: in a file", "exit_code": 0}',
    "",
]


@pytest.mark.parametrize("result", ERRORS)
def test_a_result_that_is_an_error(result):
    assert failure_in(result)


@pytest.mark.parametrize("result", MENTIONS)
def test_a_result_that_mentions_errors_is_none(result):
    assert failure_in(result) is None


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("Exit code 2\nCompiling\n....\n9 tests, 2 failures\nDone", "9 tests, 2 failures"),
        (
            "> tsc\n\na.ts(1,2): error TS2304: no name\nnpm error",
            "a.ts(1,2): error TS2304: no name",
        ),
        ("Exit code 128\nfatal: no upstream\nTo push, use\n\n git push", "fatal: no upstream"),
    ],
)
def test_a_long_failure_is_told_by_its_telling_line(output, line):
    assert telling_line(output) == line


def titles(store):
    return [(finding.kind, finding.title) for finding in scan(store)]


def test_errors_in_text_are_grouped_by_tool_and_message_with_the_recoveries(holding):
    agents = [Agent(f"t{n}").user("Book it.") for n in range(3)]
    for n, agent in enumerate(agents):
        agent.tool("book", f"Error: seat {n}A is taken", flight="HAT1", seat=f"{n}A")
        agent.tool("book" if n else "hand_over", "done", flight="HAT1", seat="9C").reply("Done.")
    [finding] = scan(holding(*(agent.spans for agent in agents)))
    assert finding.title == 'Tool book failed: "Error: seat 0A is taken" (3 times in 3 runs)'
    assert finding.detail.endswith("The agent recovered 2 of 3 times.")
    assert finding.span_ids[0] == "t0-2"


def test_a_call_that_ended_well_is_a_recovery_though_no_content_is_recorded(holding):
    agent = Agent().tool("get", "", error="timed out").tool("get", "").reply("Done.")
    [finding] = scan(holding(each._replace(input=None, output=None) for each in agent.spans))
    assert "The agent recovered" in finding.detail


def test_another_use_of_a_shell_is_no_recovery(holding):
    agent = Agent().tool("sh", "fatal: no upstream", run="git push origin my new branch")
    agent.tool("sh", "a.txt", run="ls").reply("I could not push.")
    [finding] = scan(holding(agent.spans))
    assert "No similar call succeeded" in finding.detail


def test_another_tool_to_the_same_end_is_a_recovery(holding):
    agent = Agent().tool("find_user_by_email", "Error: user not found", email="a@b.example")
    [finding] = scan(holding(agent.tool("find_user_by_name", "u7", first="Ada").spans))
    assert "recovered" in finding.detail


def test_an_agent_at_work_is_no_retry_storm_and_has_no_outliers(holding):
    agent = Agent()
    for n in range(30):
        failure = f"{n} tests failed" if n < 5 else None
        agent.tool("sh", failure or "fine", error=failure, run=f"pytest {n}")
    agent.spans[-1] = agent.spans[-1]._replace(duration_ns=10**10)
    assert [kind for kind, _ in titles(holding(agent.spans))] == ["error"]


def test_an_error_status_that_the_agent_saw_is_one_finding_not_two(holding):
    agent = Agent().tool("fetch", "timed out", error="timed out", url="a").reply("Sorry.")
    assert titles(holding(agent.spans)) == [("error", 'Tool fetch failed: "timed out"')]


def test_one_off_errors_that_the_agent_got_past_are_one_finding(holding):
    agent = Agent()
    for cause in ("typo", "lint", "format", "types"):
        agent.tool("sh", f"error: {cause}", run=cause).tool("sh", "fine", run=f"{cause} again")
    [(_, title)] = titles(holding(agent.spans))
    assert "4 one-off errors" in title


def test_an_error_in_the_history_of_later_traces_counts_once(holding):
    first = shopper()
    later = first.next_trace("t2").user("And blue?").reply("No.")
    [finding] = scan(holding(first.spans, later.spans))
    assert finding.count == 1


@pytest.mark.parametrize(("second", "is_found"), [("9 failed", True), ("2 failed", False)])
def test_the_same_failing_call_again_is_a_finding_unless_its_result_changed(
    holding, second, is_found
):
    agent = Agent().tool("test", "Error: 9 failed", path="a").tool("think", "ok")
    agent.tool("test", f"Error: {second}", path="a")
    assert ("repeated_failure" in dict(titles(holding(agent.spans)))) == is_found


@pytest.mark.parametrize(
    ("fields", "is_found"),
    [
        ({"attributes": {"gen_ai.response.finish_reasons": ["length"]}}, True),
        ({"output": json.dumps({"role": "assistant", "stop_reason": "max_tokens"})}, True),
        ({"output": json.dumps({"incomplete_details": {"reason": "max_output_tokens"}})}, True),
        ({"attributes": {"gen_ai.request.max_tokens": 9, "llm.finish_reason": "stop"}}, False),
        ({"output": json.dumps({"role": "assistant", "content": "finish_reason: length"})}, False),
    ],
)
def test_a_reply_cut_off_by_its_limit(holding, fields, is_found):
    agent = Agent().user("Write a novel.").reply("It was a", **fields)
    assert ("cut_off" in dict(titles(holding(agent.spans)))) == is_found


def test_a_pause_for_a_person_is_no_failure(holding):
    pause = "GraphInterrupt((Interrupt(value='Ship it?'),))"
    agent = Agent("t2").tool("sh", "The user doesn't want to proceed.", error=True, run="rm")
    graph = [span("graph", error=True), span("approve", "graph", error=pause, kind="chain")]
    assert scan(store := holding(graph, agent.spans)) == []
    assert "1 only paused for a person" in describe.overview(Overview(store), max_tokens=1_000)


def test_a_real_error_beside_a_pause_is_still_found(holding):
    spans = [span("graph"), span("ask", "graph", error="GraphInterrupt()")]
    [finding] = scan(holding(spans, [span("save", "graph", error="disk full")]))
    assert finding.span_ids == ("save",)


def scored(count, is_marked):
    for n in range(count):
        agent = Agent(f"t{n}", root={"reward": n % 2}).user("Help.").tool("look", "ok")
        yield (agent.tool("refund", "ok") if is_marked(n) else agent).reply("Done.").spans


def test_the_step_that_sets_failed_runs_apart_is_named(holding):
    outcomes = Survey(holding(*scored(20, lambda n: n % 2 == 0 and n))).runs.outcomes
    [contrast] = outcomes.contrasts
    assert (contrast.trait.tool, contrast.failed, contrast.succeeded) == ("refund", 9, 0)
    assert contrast.is_clear
    assert contrast.p_value == pytest.approx(2 * 10 / 167_960)  # 2 C(10,9) / C(20,9)


def test_a_step_common_to_both_sides_is_not(holding):
    text = describe.findings(Survey(holding(*scored(20, lambda n: n < 9))), max_tokens=1_000)
    assert "10 runs failed and 10 succeeded" in text
    assert "No tool call or error sets the failed runs apart" in text


def test_the_overview_does_not_say_that_nothing_failed(holding):
    text = describe.overview(Overview(holding(shopper().spans)), max_tokens=1_000)
    assert "at step 3 (span_id t1-2), tool stock failed with" in text
    assert "(failed spans): 0" not in text


@pytest.mark.parametrize(
    ("amount", "text"), [(0.0000123, "$0.000012"), (0.00099, "$0.00099"), (0.0375, "$0.0375")]
)
def test_a_real_cost_never_prints_as_nothing(amount, text):
    assert dollars(amount) == text
