import gzip
import json

import pytest

from midfold import MidfoldError
from midfold.evals.inputs import load_cases
from midfold.evals.inputs.recordings import read_recordings
from midfold.formats import FORMATS
from tests.evals.recordings import ORDER, exchange, recording, save

MESSAGES = [*recording(filler=1)["messages"], {"role": "user", "content": "Thanks, Zoë"}]
LINE = json.dumps({"messages": MESSAGES}, ensure_ascii=False)


def probes_of(*paths, sweep=None):
    return [probe for case in load_cases(paths, {}, sweep, False) for probe in case.probes]


@pytest.mark.parametrize("format", FORMATS)
def test_probes_are_the_values_that_a_call_took_from_earlier(tmp_path, format):
    [case] = load_cases([save(tmp_path, recording(format))], {}, None, False)
    assert case.transcript.format.name == format
    # Not "EUR", which the system prompt holds, nor "asked", which the model made up.
    assert [(p.turns, p.kind, p.expectation) for p in case.probes] == [
        (2, "said earlier", "find_order(Ana)"),
        (33, "said earlier", f"refund({ORDER})"),
    ]


def test_a_path_inside_a_command_is_a_needed_value_and_each_tool_round_a_turn(tmp_path):
    messages = [
        {"role": "user", "content": "Mend the build."},
        *exchange("openai", "1", "bash", {"command": "make"}, "error in src/pay/card.py"),
        *exchange("openai", "2", "bash", {"command": "sed -n 1,9p src/pay/card.py"}, "..."),
        *exchange("openai", "3", "bash", {"command": "cat src/pay/card.py"}, "..."),
    ]
    found = probes_of(save(tmp_path, messages))
    assert [(p.turns, p.expected) for p in found] == [(n, ("src/pay/card.py",)) for n in (1, 2)]
    assert {probe.kind for probe in found} == {"just said"}


@pytest.mark.parametrize(
    ("data", "count"),
    [
        (json.dumps(MESSAGES, indent=2).encode(), 1),
        (json.dumps([MESSAGES, MESSAGES]).encode(), 2),
        (f'{{"conversations": [{LINE}, {LINE}]}}'.encode(), 2),
        ("\n".join(map(json.dumps, MESSAGES)).encode(), 1),
        (f"{LINE}\r\n\r\n{LINE}\r\n".encode("utf-8-sig"), 2),
        (f"{LINE}\r\n".encode("utf-16"), 1),
        (LINE.encode("cp1252"), 1),
        (gzip.compress(f"{LINE}\n{LINE}".encode()), 2),
    ],
    ids=["list", "lists", "wrapped", "message a line", "BOM", "UTF-16", "cp1252", "gzip"],
)
def test_files_as_people_save_them(tmp_path, data, count):
    (path := tmp_path / "saved").write_bytes(data)
    assert [found.messages for found in read_recordings(path)] == [MESSAGES] * count


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"{LINE}\n{LINE[:90]}", "line 2: JSON that is cut off"),
        (f"{LINE}\n\nhello", "line 3: the text 'hello', not JSON"),
        ('{"spans": []}', "line 1: this is not a conversation"),
        (f'{LINE}\n[{{"role": "human"}}]', "line 2: message 1 .* role is 'human'"),
        ('{"role": "user"}\n{"role": "assistant", "tool_calls": [{}]}', "line 2: .*'function'"),
        ('{"messages": ["hi"]}', "line 1: message 1 is not an object"),
        ('{"messages": [{"role": "user"}], "tools": 3}', "line 1: `tools` must be"),
        ("[" * 100_000, "line 1: .*nested"),
        ("", "it holds no conversation"),
    ],
    ids=range(9),
)
def test_a_bad_recording_is_named_with_its_line(tmp_path, text, error):
    with pytest.raises(MidfoldError, match=rf"chat\.json[,:] {error}"):
        read_recordings(save(tmp_path, text))


def test_a_cut_off_archive_or_a_missing_file_is_an_error(tmp_path):
    (path := tmp_path / "chats.gz").write_bytes(gzip.compress(LINE.encode())[:-20])
    with pytest.raises(MidfoldError, match=r"chats\.gz: gzip data that is cut off"):
        read_recordings(path)
    with pytest.raises(MidfoldError, match=r"absent\.json: it cannot be read"):
        read_recordings(tmp_path / "absent.json")


def test_an_aborted_call_is_given_a_result(tmp_path):
    aborted = [raw for raw in MESSAGES if raw.get("content") != "done"]
    [found] = read_recordings(save(tmp_path, aborted))
    assert found.unpaired(aborted) and not found.unpaired(found.messages)


def test_a_recording_with_no_reply_asks_for_probes(tmp_path):
    with pytest.raises(MidfoldError, match="Write probes"):
        probes_of(save(tmp_path, MESSAGES[:2]))


def claude_code_log(**marks):
    said = [{"role": "user", "content": f"Refund {ORDER}."}]
    said += exchange("anthropic", "t1", "refund", {"id": ORDER}, "done")
    return [
        {
            "type": message["role"],
            "sessionId": "s",
            "uuid": f"u{number}",
            "parentUuid": f"u{number - 1}" if number else None,
            "message": message | {"id": f"m{number}"},
            **marks,
        }
        for number, message in enumerate(said)
    ]


def save_lines(folder, lines, name):
    folder.mkdir(parents=True, exist_ok=True)
    return save(folder, "\n".join(map(json.dumps, lines)), name)


def test_a_claude_code_log_is_read_with_its_subagents_from_its_path_or_its_folder(tmp_path):
    folder = tmp_path / "logs"
    log = save_lines(folder, [*claude_code_log(), {"type": "of-a-later-version"}], "s.jsonl")
    subagent = claude_code_log(isSidechain=True, agentId="a1")
    save_lines(folder / "s/subagents", subagent, "agent-a1.jsonl")
    for paths in ([log], [folder], [log, folder]):
        assert [probe.expectation for probe in probes_of(*paths)] == [f"refund({ORDER})"] * 2


PI_CALL = {"type": "toolCall", "id": "t1", "name": "refund", "arguments": {"id": ORDER}}
PI_MESSAGES = [
    {"role": "user", "content": [{"type": "text", "text": f"Refund {ORDER}."}]},
    {"role": "assistant", "content": [PI_CALL]},
    {"role": "toolResult", "toolCallId": "t1", "content": [{"type": "text", "text": "done"}]},
]
CODEX_ITEMS = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": ORDER}]},
    *exchange("openai-responses", "t1", "refund", {"id": ORDER}, "done"),
]
NOW = {"timestamp": "2026-01-05T10:00:00Z"}


@pytest.mark.parametrize(
    "lines",
    [
        [
            {"type": "session", "id": "s", "cwd": "/shop", **NOW},
            *({"type": "message", "message": message, **NOW} for message in PI_MESSAGES),
        ],
        [
            {"type": "session_meta", "payload": {"id": "s"}, **NOW},
            *({"type": "response_item", "payload": item, **NOW} for item in CODEX_ITEMS),
        ],
    ],
    ids=["pi", "Codex"],
)
def test_other_agents_logs_are_read(tmp_path, lines):
    [probe] = probes_of(save_lines(tmp_path, lines, "log.jsonl"))
    assert probe.expectation == f"refund({ORDER})"


def test_a_list_of_messages_is_read_as_its_file_would_be(tmp_path):
    [given] = load_cases([], {"monday": MESSAGES}, None, False)
    assert given.transcript.name == "monday"
    assert list(given.probes) == probes_of(save(tmp_path, MESSAGES))
    with pytest.raises(MidfoldError, match="monday: message 2 is not an object"):
        load_cases([], {"monday": [MESSAGES[0], "hi"]}, None, False)


def test_many_lengths_are_grouped(tmp_path):
    path = save(tmp_path, [recording(filler=filler) for filler in range(0, 28, 3)])
    assert {probe.turns for probe in probes_of(path)} == {5, 10, 20, 30}
    assert [probe.turns for probe in probes_of(path, sweep=[2, 7])].count(7) == 2


def test_written_probes(tmp_path):
    text = f"""\
probes:
  - question: Which order was it, Zoë?
    expect: {ORDER}
  - question: Refund it.
    after: 5
    call: {{name: refund, arguments: {{order_id: {ORDER}, urgent: true}}}}
  - question: Twice the sum, padded?
    expect: [0024]
    evidence: 12
  - question: Where do I live?
    never_said: true
"""
    (path := tmp_path / "probes.YML").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    found = probes_of(save(tmp_path, recording()), path)
    assert found[0].question == "Which order was it, Zoë?"
    assert [(p.kind, p.turns, p.expected, [f.value for f in p.facts]) for p in found] == [
        ("question", 33, (ORDER,), [ORDER]),
        ("tool call", 5, (), [ORDER]),
        ("question", 33, ("0024",), ["12"]),
        ("never said", 33, (), []),
    ]


def test_a_written_probe_is_swept_from_the_turn_of_its_evidence(tmp_path):
    probes = save(tmp_path, f"question: Which?\nexpect: {ORDER}", "p.yaml")
    found = probes_of(save(tmp_path, recording()), probes, sweep=[1, 2, 20, 99])
    assert [(probe.turns, probe.loaded) for probe in found] == [(2, 7), (20, 43)]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("- question: A\n\texpect: Ana", "line 4: not valid YAML"),
        ("- question: A\n  expected: Ana", "line 3: `expected` is not one of"),
        ("- question: A", "line 3: a probe needs either"),
        ("- expect: Ana", "line 3: `question` must be given"),
        ("  question: B\n  expect: Ana", "line 3: .*given twice"),
        ("- question: A\n  expect: #W1", "line 3: .*quote any"),
        ("- question: A\n  expect: Ana\n  after: soon", "line 3: `after` must be"),
        ("- question: A\n  expect: Ana\n  after: 90", "line 3: .*the longest has 33"),
        ("- question: A\n  call: [refund]", "line 3: `call` must be a `name`"),
        ("- question: A\n  call: {name: refund, args: {}}", "line 3: `call` must be a `name`"),
        ("- question: A\n  never_said: perhaps", "line 3: `never_said` must be true or false"),
        ("- Who?", "line 3: expected keys"),
        ("- question: A\n  expect: Bob", "line 3: 'Bob' is nowhere"),
        ("- {question: A, expect: Ana, conversation: x}", "line 3: no conversation is named"),
        ("- question: &a A\n  expect: *a", "line 4: .*aliases"),
        ("- question: \x01", "line 3: special characters"),
    ],
    ids=range(16),
)
def test_a_bad_probe_is_named_with_its_line(tmp_path, text, error):
    probes = save(tmp_path, f"- question: Who?\n  expect: Ana\n{text}", "p.yaml")
    with pytest.raises(MidfoldError, match=rf"p\.yaml, {error}"):
        probes_of(save(tmp_path, recording()), probes)
