import csv
import gzip
import io
import json

import duckdb
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from midfold.traces.log import LogRecord
from midfold.traces.readers.log_patterns import pattern_of
from tests.readers import samples as s
from tests.readers.reading import SPAN, START, TRACE, lines, one, read, spans_of
from tests.support.server import llm_request

ROW = {
    "time": START + 1,
    "trace_id": TRACE,
    "span_id": SPAN,
    "service": "shop",
    "body": "12:00:01 WARN order 17 is late",
}
RESOURCE = '{"service.name":"shop"}'
LINE = LogRecord(START + 1, TRACE, SPAN, "shop", "WARN", ROW["body"], "<*> WARN order <*> is late")
LINE = LINE._replace(resource=RESOURCE)


def otlp(**fields):
    record = {"timeUnixNano": str(START + 1), "body": {"stringValue": ROW["body"]}} | fields
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [record]}]}]}


def protobuf(**fields):
    request = ParseDict(otlp(**fields), LogsData())
    record = request.resource_logs[0].scope_logs[0].log_records[0]
    record.trace_id, record.span_id = bytes.fromhex(TRACE), bytes.fromhex(SPAN)
    return request.SerializeToString()


def as_csv(row):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([row.keys(), row.values()])
    return text.getvalue()


def test_every_format_gives_the_same_record(tmp_path):
    columns = ", ".join(f"{value!r} AS {key}" for key, value in ROW.items())
    duckdb.execute(f"COPY (SELECT {columns}) TO '{tmp_path}/any' (FORMAT parquet)")
    framed = len(protobuf()).to_bytes(4) + protobuf()
    flat = (lines(ROW), [ROW], {"logs": [ROW]}, as_csv(ROW), (tmp_path / "any").read_bytes())
    for content in (*flat, otlp(traceId=TRACE, spanId=SPAN), gzip.compress(protobuf()), framed):
        assert spans_of(content) == [LINE]


def test_logs_and_spans_may_share_a_file():
    kinds = [type(item).__name__ for item in spans_of(lines(otlp(), s.otlp(), ROW, s.flat()))]
    assert kinds == ["LogRecord", "Span", "LogRecord", "Span"]
    joined = protobuf() + llm_request(1, 1).SerializeToString()
    assert [type(item).__name__ for item in spans_of(joined)] == ["LogRecord", "Span"]


def test_a_reply_with_a_time_and_a_message_still_gives_its_spans():
    reply = {"timestamp": START, "message": "ok", "data": {"spans": [s.flat()]}}
    assert one(reply) == one(s.flat())
    line = one({"timestamp": START, "message": "ok", "data": {"user": 7}})
    assert line.attributes == '{"data.user":7}'


def test_a_line_with_a_duration_or_an_id_is_no_span():
    assert one({"id": "7", "traceId": TRACE, "timestamp": START, "message": "a"}).body == "a"
    line = one(ROW | {"timestamp": START, "level": "info", "duration_ms": 12})
    assert (line.severity, json.loads(line.attributes)["duration_ms"]) == ("INFO", 12)


@pytest.mark.parametrize(
    ("fields", "severity"),
    [
        ({"level": 50, "msg": "a"}, "ERROR"),
        ({"levelname": "Warning", "message": "ERROR is a word here"}, "WARN"),
        ({"SeverityNumber": 21, "Body": "a"}, "FATAL"),
        ({"log": '{"level":"debug","msg":"a"}'}, "DEBUG"),
        ({"line": "ts=1 level=error msg=a"}, "ERROR"),
        ({"message": "2025/06/15 [warn] 7#7: slow"}, "WARN"),
        ({"message": "no error was found [info about it]"}, None),
    ],
)
def test_severity(fields, severity):
    assert one({"@timestamp": "2025-06-15T15:06:40Z"} | fields).severity == severity


def test_ids_are_sought_in_the_text_and_zeros_are_none():
    line = one({"ts": START, "msg": f"paid trace_id={TRACE} span_id={SPAN}"})
    assert (line.trace_id, line.span_id) == (TRACE, SPAN)
    line = one(ROW | {"trace_id": "0" * 32, "span_id": "0" * 16})
    assert (line.trace_id, line.span_id) == (None, None)


def test_a_date_may_have_a_column_of_its_own():
    assert one("Date,Time,Message\n2025-06-15,15:06:40,paid\n").time_ns == START


def test_elastics_nested_fields():
    nested = {"trace": {"id": TRACE}, "span": {"id": SPAN}, "service": {"name": "shop"}}
    line = one({"@timestamp": START + 1, "message": "a", "log": {"level": "warn"}} | nested)
    assert line[:5] == LINE[:5]


def test_a_time_and_an_object_are_not_enough():
    assert read({"type": "score-create", "timestamp": START, "body": {"value": 1}}).skipped == 1


def test_the_observed_time_stands_in_and_a_bad_record_spoils_no_other():
    assert one(protobuf(timeUnixNano="0", observedTimeUnixNano="5")).time_ns == 5
    result = read(lines({"time": None, "body": "lost"}, ROW, otlp(timeUnixNano="soon")))
    assert result.spans == [LINE]
    assert [line for line, _ in result.problems] == [1, 3]
    assert "no time" in result.problems[0][1]


@pytest.mark.parametrize("time", [None, 0, -6795364578871345152, "0001-01-01T00:00:00Z"])
def test_a_line_of_a_trace_is_kept_without_its_time(time):
    assert one(ROW | {"time": time}) == LINE._replace(time_ns=None)


def test_equal_lines_under_a_coarse_clock_stay_apart():
    assert len(set(spans_of(lines(*[ROW | {"time": "2025-06-15 15:06:40"}] * 3)))) == 3
    assert len(set(spans_of(lines(ROW, ROW)))) == 1


@pytest.mark.parametrize(
    ("pattern", "bodies"),
    [
        ("retry <*> of <*> in <*>", ["retry 1 of 5 in 20ms", "retry 12 of 50 in 1.5s"]),
        ("GET /users/<*>", ["GET /users/7", "GET /users/f3d4d4ef-693b-4456-8eed-59c0d717dd08"]),
        ("mail to <*> sent", ["mail to ann@example.com sent", "mail to b.c@example.org sent"]),
        ('msg="logged in" user=<*>', ['msg="logged in" user=ann', 'msg="logged in" user="B C"']),
        ("saved Cart<*> at last", ["saved Cart(items=[a, (b)]) at last", "saved Cart() at last"]),
        ("[load][shops: <*>]", ["[load][shops: [north, south]]", "[load][shops: east]"]),
        ("no stock of <*>", ["no stock of [tea]", "no stock of [tea, jam]", "no stock of []"]),
        ("due <*>", ["due Sat May 04 12:46:52 CST 2013", "due 2025-06-15T15:06:40"]),
        ("no key <*>", ["no key 'colour'", "no key 'size'\n  at Shop.find(Shop.java:7)"]),
        ("a.C.<*> threw IOError", ["a.C.[.[.[/].[web] threw IOError", "a.C.[/] threw IOError"]),
        ("订单<*>已取消", ["订单17已取消", "订单204已取消"]),
    ],
)
def test_lines_of_one_statement_share_a_pattern(pattern, bodies):
    assert set(map(pattern_of, bodies)) == {pattern}


def test_other_words_make_another_pattern():
    bodies = [
        "[find][Found]",
        "[find][Not found]",
        "ERROR: timeout",
        "ERROR: refused",
        "dead",
        "bad",
    ]
    assert list(map(pattern_of, bodies)) == bodies


def test_a_structured_body_has_the_pattern_of_its_message():
    line = one({"time": START, "level": "info", "body": {"msg": "paid 7", "user": "ann"}})
    assert (line.pattern, line.body) == ("paid <*>", '{"msg":"paid 7","user":"ann"}')


def test_a_pattern_holds_no_part_of_a_secret():
    assert "swordfish" not in pattern_of("key sk-proj-a1B2c3D4e5F6g7H8-swordfish-i9J0k1L2m3N4 used")
