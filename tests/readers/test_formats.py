"""Every format fills the same columns, and each keeps what is particular to it."""

import json

import duckdb
import pytest

from midfold.files.problems import Unreadable
from midfold.traces.readers.otlp import read_json
from midfold.traces.readers.otlp_protobuf import read_protobuf
from tests.readers import samples as s
from tests.readers.exports import EXPORTS, LANGFUSE_TRACE, NODE_CONSOLE, table
from tests.readers.reading import PARENT, SPAN, START, TRACE, attributes, lines, one, read, spans_of


@pytest.mark.parametrize("name", EXPORTS)
def test_the_same_call_fills_the_same_columns(name):
    span = one(EXPORTS[name])
    assert span[:4] == (TRACE, SPAN, PARENT, "chat")
    assert span[5:13] == ("llm", START, 1_500_000_000, True, "boom", "gpt-4o", 12, 5)
    assert "Où?" in span.input
    assert "Here" in span.output
    assert "gold" in attributes(span).values()


def test_otlp_gives_one_row_from_json_and_from_protobuf():
    values = {
        "no": False,
        "zero": 0,
        "empty": "",
        "pi": 3.5,
        "list": [1, "a"],
        "map": {"k": [True]},
    }
    span = s.otlp_span(
        values,
        s.b64,
        kind=3,
        traceState="a=b",
        droppedEventsCount=2,
        events=[{"name": "retry", "timeUnixNano": "7", "attributes": s.pairs({"n": 1})}],
        links=[{"traceId": s.b64(TRACE), "spanId": s.b64(PARENT)}],
    )
    row = one(s.otlp(span))
    assert row == one(s.protobuf(span))
    assert (row.service, row.kind) == ("shop", "client")
    assert json.loads(row.events) == [{"name": "retry", "time_ns": 7, "attributes": {"n": 1}}]
    assert attributes(row) == values | {
        "w3c.tracestate": "a=b",
        "otel.dropped_events_count": 2,
        "otel.links": [{"trace_id": TRACE, "span_id": PARENT, "attributes": {}}],
    }


@pytest.mark.parametrize(("kind", "code"), [(2, 2), ("SPAN_KIND_SERVER", "STATUS_CODE_ERROR")])
def test_otlp_takes_numbers_or_names_and_a_negative_dropped_count(kind, code):
    changes = {"kind": kind, "status": {"code": code}, "droppedAttributesCount": -1}
    span = one(s.otlp(s.otlp_span({}, startTimeUnixNano=START + 1, **changes)))
    assert (span.kind, span.is_error, span.start_ns) == ("server", True, START + 1)


def test_a_span_may_never_end_or_end_before_it_starts():
    assert one(s.otlp(s.otlp_span(endTimeUnixNano="0"))).duration_ns is None
    assert one(s.flat(end_time=START - 5)).duration_ns == -5


@pytest.mark.parametrize(
    "fault", [{"traceId": s.b64("0" * 32)}, {"spanId": "AAEC"}, {"spanId": ""}]
)
def test_a_request_rejects_its_invalid_spans_and_keeps_the_rest(fault):
    spans = s.otlp_span(spell=s.b64, **fault), s.otlp_span(spell=s.b64)
    for reader, request in ((read_json, s.otlp(*spans)), (read_protobuf, s.protobuf(*spans))):
        reasons = []
        assert [span.span_id for span in reader(request, reasons.append)] == [SPAN]
        assert len(reasons) == 1


@pytest.mark.parametrize("document", [[], {"resourceSpans": 3}, {"resourceSpans": ["a"]}])
def test_json_that_is_no_request_is_refused(document):
    with pytest.raises(Unreadable, match="not valid OTLP JSON"):
        list(read_json(document))


def test_jaeger_takes_its_parent_from_this_trace_and_keeps_other_references():
    elsewhere = {"refType": "CHILD_OF", "traceID": "ab" * 16, "spanID": "cd" * 8}
    follows = {"refType": "FOLLOWS_FROM", "traceID": TRACE, "spanID": PARENT}
    fields = [{"key": "event", "value": "error"}, {"key": "message", "value": "refused"}]
    logs, tags = [{"timestamp": 1, "fields": fields}], [{"key": "error", "value": "true"}]
    span = one(s.jaeger(references=[elsewhere, follows], logs=logs, tags=tags))
    assert (span.parent_id, span.service, span.status_message) == (PARENT, "shop", "refused")
    assert [link["span_id"] for link in attributes(span)["otel.links"]] == ["cd" * 8]


def test_zipkin_keeps_both_halves_and_dates_a_fragment_by_its_span():
    fragment = {"traceId": TRACE, "id": SPAN, "tags": {"late": "yes"}}
    halves = [s.zipkin(kind=kind, tags={}) for kind in ("CLIENT", "SERVER")]
    spans = spans_of([fragment, *halves])
    assert [span.kind for span in spans] == ["client", "server", "internal"]
    assert {span.start_ns for span in spans} == {START}


def test_a_zipkin_v1_span_splits_into_its_client_and_its_server():
    web, api = {"serviceName": "web"}, {"serviceName": "api"}
    marks = [("cs", 10, web), ("sr", 12, api), ("slow", 13, api), ("ss", 18, api), ("cr", 20, web)]
    client, server = spans_of(
        {
            "traceId": TRACE,
            "id": SPAN,
            "annotations": [{"value": v, "timestamp": t, "endpoint": e} for v, t, e in marks],
            "binaryAnnotations": [
                {"key": "error", "value": "500", "endpoint": api},
                {"key": "sa", "value": True, "endpoint": api},
            ],
        }
    )
    assert client[4:10] == ("web", "client", 10_000, 10_000, False, None)
    assert server[4:10] == ("api", "server", 12_000, 6_000, True, "500")
    assert attributes(client)["peer.service"] == "api"
    assert [event["name"] for event in json.loads(server.events)] == ["slow"]


def test_console_output_is_found_among_a_program_s_own_lines():
    printed = json.dumps(s.console(), indent=4)
    result = read(f"[INFO] starting\n{printed}\n[12:00:01] ready\n{NODE_CONSOLE}done")
    python, node = result.spans
    assert result.skipped == 4
    assert attributes(python)["span.kind"] == attributes(node)["span.kind"] == "client"
    assert node.input == "it's: undefined\nOù?"


def test_a_flat_span_keeps_unknown_fields_and_brings_its_children():
    child = s.flat(span_id="b", attributes={"llm": {"model_name": "m"}})
    parent, child = spans_of(s.flat(team={"name": "red"}, child_spans=[child]))
    assert attributes(parent)["team.name"] == "red"
    assert (child.span_id, child.model) == ("b", "m")


def test_a_flat_list_may_be_under_any_key_and_mixed_with_log_records():
    log = {"trace_id": TRACE, "span_id": SPAN, "timestamp": s.STARTED, "body": "paid"}
    result = read({"version": [1], "checkout": [s.flat(), log]})
    assert ([type(each).__name__ for each in result.spans], result.skipped) == (
        ["Span", "LogRecord"],
        0,
    )


def test_an_error_field_is_an_error_and_an_http_status_is_not():
    failed, served = spans_of([s.flat(status=None, error="timeout"), s.flat(status=502)])
    assert (failed.is_error, failed.status_message) == (True, "timeout")
    assert (served.is_error, attributes(served)["status"]) == (False, 502)


def test_a_duration_with_no_unit_is_not_guessed():
    result = read(s.flat(start_time=s.STARTED, end_time=None, duration=15))
    assert "rename it duration_ms" in result.problems[0][1]


def test_phoenix_gives_one_row_from_rest_csv_and_parquet(tmp_path):
    nested = {"llm.input_messages": [{"message.role": "user"}], "llm.token_count.prompt": 12.0}
    row = s.phoenix_row(**{f"attributes.{key}": value for key, value in nested.items()})
    (tmp_path / "row.json").write_text(json.dumps(row))
    duckdb.execute(f"COPY (FROM '{tmp_path}/row.json') TO '{tmp_path}/row.parquet'")
    spread = s.OPENINFERENCE | {"llm.input_messages.0.message.role": "user"}
    expected = one(s.phoenix(attributes=spread))
    assert one(table(row)) == one((tmp_path / "row.parquet").read_bytes()) == expected


def test_phoenix_cells_are_read_as_pandas_printed_them():
    stamp = "datetime.datetime(2025, 6, 15, 15, 6, 40, tzinfo=datetime.timezone.utc)"
    cells = {
        "events": f"[{{'name': 'a', 'timestamp': {stamp}}}\n {{'name': 'b'}}]",
        "attributes.tag.tags": "['x' \"it's\"]",
        "attributes.metadata": "{'sizes': array([1, 2], dtype=object), 'gap': nan}",
        "attributes.input.value": "{'stays': 'text'}",
        "attributes.user.id": "42",
    }
    span = one(table(s.phoenix_row(**cells)))
    assert [event["time_ns"] for event in json.loads(span.events)] == [START, None]
    assert span.input == "{'stays': 'text'}"
    expected = {"tag.tags": ["x", "it's"], "metadata.sizes": [1, 2], "user.id": "42"}
    assert attributes(span).items() >= expected.items()


def test_a_langfuse_download_merges_its_two_listings_and_gives_the_trace_to_the_root():
    sent = {"attributes": {"http.route": "/a"}, "resourceAttributes": {"service.name": "shop"}}
    full = s.observation(parentObservationId=None, input=None, metadata=json.dumps(sent))
    about = {"userId": "u1", "input": json.dumps(json.dumps('{"q": 1}'))}
    trace = LANGFUSE_TRACE | about | {"observations": [full | {"output": None, "metadata": "{}"}]}
    span = one({"trace": trace, "observations": [full]})
    assert (span.service, span.input, span.output) == ("shop", '{"q": 1}', "Here")
    assert attributes(span).items() >= {"http.route": "/a", "langfuse.trace.userId": "u1"}.items()


def test_a_langfuse_trace_with_no_observations_is_one_span_and_a_score_is_none():
    span = one({"data": [LANGFUSE_TRACE | {"observations": [SPAN], "latency": 1.5}]})
    assert (span.span_id, span.name, span.duration_ns) == (TRACE, "ask", 1_500_000_000)
    score = {"id": "s", "trace_id": TRACE, "observation_id": None, "timestamp": s.STARTED}
    assert read(score).problems == [(1, "Langfuse scores, not spans")]


@pytest.mark.parametrize("order", [1, -1])
def test_langsmith_joins_post_and_patch_in_either_order(order):
    run = s.langsmith()
    late = {key: run.pop(key) for key in ("end_time", "outputs", "error")}
    halves = [run | {"operation": "post"}, late | {"operation": "patch", "id": SPAN}]
    assert one(lines(*halves[::order])) == one(s.langsmith())


def test_a_langsmith_chain_does_not_repeat_its_children_s_tokens_and_may_be_unfinished():
    child = s.langsmith(id="child", trace_id=None, parent_run_id=None)
    chain = s.langsmith(run_type="chain", end_time=None, prompt_tokens=12, child_runs=[child])
    chain, child = spans_of(chain)
    assert (chain.duration_ns, chain.input_tokens, child.input_tokens) == (None, None, 12)
    assert attributes(chain)["langsmith.prompt_tokens"] == 12
    assert (child.trace_id, child.parent_id) == (TRACE, SPAN)


def test_an_mlflow_trace_s_tags_go_to_its_root():
    spans = [s.mlflow_span(parent_span_id=None), s.mlflow_span()]
    root, child = spans_of({"info": {"tags": {"env": "prod"}}, "data": {"spans": spans}})
    assert attributes(root) == attributes(child) | {"mlflow.trace.tags.env": "prod"}
