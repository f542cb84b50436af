"""A recording with no clock is never shown with a time."""

import json
import re

from midfold.traces import describe
from midfold.traces.analysis import Survey
from midfold.traces.analysis.changes.choice import Choice, choose
from midfold.traces.analysis.overview import Overview
from tests.analysis.building import START_NS
from tests.analysis.shop import requests
from tests.readers.reading import lines, spans_of
from tests.support.cli import midfold

TIME = re.compile(r"\b\d[\d.]* ?(?:ns|ms|s)\b|1970|no end time")


def chat(number):
    call = {"id": "c", "function": {"name": "find", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c", "content": "timed out", "is_error": True}
    steps = [{"role": "assistant", "tool_calls": [call]}, result] * number
    return {"id": number, "messages": [{"role": "user", "content": "Find it."}, *steps]}


CHATS = lines(*map(chat, range(1, 13)))


def test_no_text_for_a_model_gives_a_time(holding):
    spans = spans_of(CHATS)
    store, trace_id = holding(spans), spans[-1].trace_id
    whole = describe.span_list, describe.critical_path
    texts = [text(store, max_tokens=3000) for text in whole]
    texts.append(describe.overview(Overview(store), max_tokens=3000))
    texts.append(describe.findings(Survey(store), max_tokens=3000))
    for text in (describe.skeleton, describe.span, describe.critical_path):
        texts += [text(store, id, max_tokens=3000) for id in (trace_id, spans[-1].span_id)]
    texts.append(describe.comparison(store, trace_id, spans[0].trace_id, max_tokens=3000))
    assert [line for text in texts for line in text.splitlines() if TIME.search(line)] == []
    assert [trace.duration_ns for trace in store.traces(limit=2)] == [0, 0]


def test_it_is_in_no_time_and_so_is_no_past_for_other_traces(holding):
    timed = requests("a", failing=["db"])
    store = holding(spans_of(CHATS), timed)
    until = choose(store, Choice(until_ns=START_NS + 1))
    assert until.trace_ids == {"a0"}
    assert Survey(store).diagnosis is None
    assert len(choose(store, Choice(where="service = 'db'")).baseline_ids) == 12


def test_no_command_gives_a_time(home):
    midfold("import", "-", input=CHATS)
    shown = [
        midfold("scan").stdout,
        midfold("show", spans_of(json.dumps(chat(9)))[0].trace_id).stdout,
    ]
    assert all("find" in text for text in shown)
    assert TIME.findall("".join(shown)) == []
