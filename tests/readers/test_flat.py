"""Flat span lists, whose fields are named as their authors pleased."""

import json

import pytest

from tests.readers import samples as s
from tests.readers.reading import START, attributes, one, read, spans_of


@pytest.mark.parametrize(
    "record",
    [
        {"traceId": "t", "id": "s", "started_at": s.STARTED, "duration_ms": 4},
        {"trace_id": "t", "id": "s", "type": "llm", "start_time": s.STARTED, "duration_ms": 4},
        {"traceID": "t", "spanID": "s", "operationName": "o", "startTime": 1.75e12, "duration": 4},
    ],
    ids=["Zipkin", "Langfuse", "Jaeger"],
)
def test_a_record_is_not_taken_for_the_format_whose_ids_it_shares(record):
    span = one(record | {"serviceName": "shop", "status": "error"})
    assert (span.start_ns, span.duration_ns) == (START, 4_000_000)
    assert (span.service, span.is_error) == ("shop", True)


@pytest.mark.parametrize(
    ("field", "failures", "successes"),
    [
        ("status", ["failed", "FAILURE", "internal_error"], ["success", "NO_ERROR", 200]),
        ("is_error", ["t", "yes", 1.0], ["f", "No", "0.0"]),
        ("error", ["True"], ["[]", "null"]),
    ],
)
def test_words_for_failure_and_success(field, failures, successes):
    for word in (*failures, *successes):
        span = one(s.flat(status=None) | {field: word})
        assert (span.is_error, span.status_message) == (word in failures, None), word


@pytest.mark.parametrize(
    "own",
    [
        {"context": "a passage", "scope": "read", "children": 3, "events": 2, "status": "webhook"},
        {"children": ["a", "b"], "events": '[{"name": "cut sh', "status": "internal_error"},
    ],
)
def test_a_field_that_only_shares_a_name_with_ours_is_an_attribute(own):
    span = one(s.flat(**own))
    assert attributes(span).items() >= own.items()
    assert span.events == "[]"


def test_an_event_keeps_its_other_fields():
    span = one(s.flat(events=[{"name": "retry", "time": START, "attempt": 2}]))
    assert json.loads(span.events) == [
        {"name": "retry", "time_ns": START, "attributes": {"attempt": 2}}
    ]


def test_a_parent_that_was_printed_as_none_is_no_parent():
    assert one(s.flat(parent_span_id="None")).parent_id is None


def test_a_context_may_hold_just_one_of_the_ids():
    assert one(s.flat(trace_id=None, context={"trace_id": "t"})).trace_id == "t"


def test_a_numbered_parent_is_found_when_pandas_made_it_a_float():
    assert one(s.flat(parent_span_id=7.0)).parent_id == one(s.flat(span_id=7)).span_id


ROW = {"trace_id": "t", "span_id": "a", "start_time": s.STARTED, "duration_ms": 4}


@pytest.mark.parametrize("word", ["root", "ROOT", "undefined", "-", "N/A", -1])
def test_a_word_for_no_parent(word):
    assert one(ROW | {"parent_id": word}).parent_id is None


def test_a_span_may_really_be_called_root():
    spans = spans_of([ROW | {"parent_id": "root"}, ROW | {"span_id": "root"}])
    assert {span.span_id: span.parent_id for span in spans} == {"a": "root", "root": None}


@pytest.mark.parametrize(
    ("fields", "is_error", "message"),
    [
        ({"exception": {"type": "KeyError", "message": "k"}}, True, "KeyError: k"),
        ({"errors": [{"message": "late"}]}, True, "late"),
        ({"Error Message": "late"}, True, "late"),
        ({"success": False}, True, None),
        ({"status": "TIMEOUT"}, True, None),
        ({"level": "error"}, True, None),
        ({"attributes": {"otel.status_code": "ERROR"}}, True, None),
        ({"status": "OK", "exception": "handled"}, False, None),
        ({"error": {"message": None}, "errors": 0, "fault": False, "level": 2}, False, None),
    ],
)
def test_a_failure_is_found_under_any_usual_name(fields, is_error, message):
    span = one(ROW | fields)
    assert (span.is_error, span.status_message) == (is_error, message)


@pytest.mark.parametrize("key", ["children", "steps"])
def test_a_nested_span_takes_what_it_lacks_from_its_parent(key):
    step = {"name": "step", "start_time": s.STARTED, "duration_ms": 1}
    root, child, grandchild = spans_of(ROW | {"service": "shop", key: [step | {key: [step]}]})
    assert (child.parent_id, grandchild.parent_id) == (root.span_id, child.span_id)
    assert (grandchild.trace_id, grandchild.service) == ("t", "shop")


def test_a_nested_span_that_cannot_be_read_is_named():
    result = read(ROW | {"children": [{"span_id": "b"}]})
    assert (len(result.spans), result.problems) == (1, [(1, "span b has no start time")])


def amounts(delimiter, *rows):
    header = "trace_id", "span_id", "start_time", "input", "duration_ms", "input_tokens"
    rows = [header, *(("t", "a", s.STARTED, "1.200", *row) for row in rows)]
    return read("".join(delimiter.join(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("delimiter", "rows", "first"),
    [
        (";", [("1.250", "2.000"), ("0,5", "7")], (1250, 2000)),
        (";", [("1,250", "1.200")], (1.25, 1200)),
        (";", [("1.250", "2.000"), ("0.5", "7")], (1.25, 2)),
        ("\t", [("1,250", "1,200"), ("0.5", "7")], (1250, 1200)),
        (",", [("1.250", "40.000")], (1.25, 40)),
    ],
)
def test_a_number_is_read_as_the_others_in_its_table_are_written(delimiter, rows, first):
    span = amounts(delimiter, *rows).spans[0]
    assert (span.duration_ns / 1e6, span.input_tokens, span.input) == (*first, "1.200")


def test_a_number_that_nothing_explains_is_not_guessed():
    result = amounts(";", ("1.250", "7"))
    assert not result.spans
    assert "the point in 1.250 is ambiguous" in result.problems[0][1]
