import json

import pytest

from midfold.traces.log import LogRecord
from midfold.traces.span import Span
from midfold.traces.store import open_spans
from midfold.traces.store.base import Annotation, QueryError, Selection, Source
from midfold.traces.store.copying import copy_spans


def span(trace, start=100, **fields):
    return Span(trace, f"{trace}1", None, "chat", "shop", "llm", start, 50, **fields)


def log(trace, body, time=120, service="shop", **fields):
    return LogRecord(time, trace, trace and f"{trace}1", service, "INFO", body, body, **fields)


def event(name, body, **attributes):
    return log("a", json.dumps(body), attributes=json.dumps({"event.name": name} | attributes))


def bodies(store):
    in_sql = sorted(body for (body,) in store.query("SELECT body FROM logs").rows)
    assert in_sql == sorted(line.body for line in store.logs())
    return in_sql


MESSAGES = [
    event("gen_ai.system.message", {"content": "Be brief."}),
    event("gen_ai.user.message", {"content": "Any tea?"}),
    event("gen_ai.choice", {"finish_reason": "stop", "message": {"content": "Assam."}}),
]


def test_logs_are_stored_once_and_join_their_spans(store):
    lines = [log("a", "z first"), log("a", "a second"), log(None, "it's \0 odd", 90, None)]
    added = store.add([span("a"), *lines], source="one")
    assert (added.spans, added.logs) == (1, 3)
    again = store.add(lines, source="one")
    assert (again.logs, again.duplicate_logs, again.duplicates) == (0, 3, 0)
    assert list(store.logs()) == [lines[2], *lines[:2]]
    assert list(store.logs(trace_id="a", span_id="a1", limit=1)) == lines[:1]
    joined = "SELECT name, count(*) FROM logs JOIN spans USING (trace_id, span_id) GROUP BY name"
    assert store.query(joined).rows == [("chat", 2)]
    assert store.query("SELECT time_ns FROM logs WHERE trace_id IS NULL").rows == [(90,)]
    assert (store.totals().spans, store.sources()) == (1, [Source("one", 1, 1, 100, 3)])


def test_a_line_with_no_time_comes_last_and_is_as_old_as_its_trace(store):
    lines = [log("a", "dated"), log("a", "undated", None)]
    store.add([span("a"), *reversed(lines)], source="one")
    assert list(store.within(["a"]).logs()) == lines
    assert store.prune(before_ns=50, dry_run=True).logs == 0


def test_a_scope_sees_its_traces_and_the_untraced_lines_beside_them(store):
    store.add([span("a"), span("b"), log(None, "same import", service="db")], source="one")
    others = [log(None, "later", 900), log(None, "stranger", service="db"), log("c", "no spans")]
    store.add([log("a", "mine"), log("b", "theirs"), log(None, "beside"), *others], source="two")
    assert bodies(store.within(["a"])) == ["beside", "mine", "same import"]
    assert bodies(store.within([])) == []
    for table in ("stored_logs", "recorded", "midfold_logs"):
        with pytest.raises(QueryError):
            store.within(["a"]).query(f"SELECT * FROM {table}")


def test_masks_cover_logs_and_the_messages_in_them(store):
    secret = "password=hunter2hunter2"
    details = json.dumps({"note": secret})
    line = log("a", secret, attributes=details, resource=details)
    store.add([span("a"), line, event("gen_ai.user.message", {"content": secret})], source="one")
    for reader, holds in ((store, True), (store.masked(), False)):
        reads = list(reader.logs()), reader.find(), reader.query("SELECT * FROM logs")
        assert ["hunter2" in str(each) for each in reads] == [holds] * 3
        assert bool(reader.query("SELECT 1 FROM logs WHERE body LIKE '%hunter%'").rows) == holds


def test_a_line_is_as_old_as_its_trace(store):
    old = [span("a"), log("a", "late line of an old trace", 900), log(None, "old")]
    new = [span("b", 800), log("b", "early line of a new trace"), log(None, "new", 900)]
    store.add([*old, *new, log("c", "old, with no spans")], source="one")
    assert store.prune(before_ns=500, dry_run=True).logs == 3
    assert store.prune(before_ns=500).logs == 3
    assert bodies(store) == ["early line of a new trace", "new"]
    assert store.add(old, source="one").logs == 2


def test_a_line_that_another_import_brought_stays(store):
    store.add([span("a"), log("a", "both"), log(None, "one alone")], source="one")
    store.add([log("a", "both")], source="two")
    store.annotate([Annotation("topic", "a", None, "tea")])
    assert store.prune(sources=["one"]).logs == 1
    assert (bodies(store), store.annotations()) == (["both"], [])
    assert store.prune(sources=["two"]).logs == 1
    assert (store.sources(), store.repeats()) == ([], [])


@pytest.mark.parametrize("order", [1, -1])
def test_message_events_fill_their_span_whichever_comes_first(store, order):
    for part in [[span("a"), span("b")], MESSAGES][::order]:
        store.add(part, source="otlp")
    [found] = store.find(Selection(text="any tea"))
    assert json.loads(found.input) == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Any tea?"},
    ]
    assert json.loads(found.output)[0]["content"] == "Assam."
    table = store.query("SELECT input FROM spans ORDER BY trace_id")
    assert table.rows == [(found.input,), (None,)]
    assert [each.input_hash is None for each in store.outlines()] == [False, True]
    assert store.add([span("a")], source="otlp").duplicates == 1


def test_events_replace_nothing_and_roles_alone_are_no_input(store):
    store.add([span("a", output="its own"), event("gen_ai.user.message", None)], source="one")
    store.add(MESSAGES[2:], source="one")
    assert [(each.input, each.output) for each in store.find()] == [(None, "its own")]


def test_one_event_may_hold_the_whole_call(store):
    said = [{"role": "user", "parts": [{"type": "text", "content": "Any tea?"}]}]
    details = event(
        "gen_ai.client.inference.operation.details", None, **{"gen_ai.input.messages": said}
    )
    store.add([details, span("a")], source="one")
    assert json.loads(store.find()[0].input) == said


def test_a_copy_has_the_logs_and_the_spans_as_they_came(store, tmp_path):
    with open_spans(tmp_path / "origin") as origin:
        origin.add([span("a"), *MESSAGES], source="one")
        origin.add([log(None, "alone")], source="two")
        assert copy_spans(origin, store).logs == 4
        assert (list(store.logs()), store.find()) == (list(origin.logs()), origin.find())
    assert store.add([span("a")], source="one").duplicates == 1


def test_merging_keeps_logs_and_spans_apart(tmp_path):
    with open_spans(tmp_path) as store:
        for number in range(18):
            store.add([span(f"t{number}"), log("a", f"line {number}")], source="one")
        assert [line.body for line in store.logs()] == [f"line {number}" for number in range(18)]
        assert store.totals().spans == 18
        assert len(store._manifest.segments()) == 6
