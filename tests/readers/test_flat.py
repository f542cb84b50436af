"""Flat span lists, whose fields are named as their authors pleased."""

import json

import pytest

from tests.readers import samples as s
from tests.readers.reading import START, attributes, one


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
