"""Files as they are really saved, and as they are really broken."""

import gzip
import io
import json
import tracemalloc

import pytest

from midfold.files import json_stream
from midfold.files.problems import Place
from midfold.files.streams import zstd
from midfold.traces.readers.files import read_file
from tests.readers import samples as s
from tests.readers.exports import table
from tests.readers.reading import START, lines, one, read, spans_of

JSON = json.dumps(s.otlp(), indent=2, ensure_ascii=False) + "\n"
CSV = table(s.phoenix_row(), lineterminator="\n")
SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no BOM": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode()),
}


@pytest.fixture
def small_buffers(monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK", 256)
    monkeypatch.setattr(json_stream, "_LONG_LIST", 4096)


@pytest.mark.parametrize("text", [JSON, CSV], ids=["JSON", "CSV"])
@pytest.mark.parametrize("way", SAVED)
def test_however_a_file_is_saved_it_gives_the_same_span(text, way):
    assert one(SAVED[way](text)) == one(text)


@pytest.mark.parametrize(
    "text",
    [
        table(s.phoenix_row(**{"attributes.llm.token_count.prompt": "12,0"}), delimiter=";"),
        table(s.phoenix_row(), delimiter="\t"),
        table({key.replace(".", " ").title(): v for key, v in s.phoenix_row().items()}).replace(
            "Plan", "plan"
        ),
        "sep=,\nSpans, June\n,,\n" + CSV + ",,,\n",
        CSV.replace(",", ", "),
        CSV + CSV.partition("\n")[0],
    ],
    ids=["semicolons", "tabs", "retyped header", "title", "spaces", "header again"],
)
def test_spreadsheet_variants(text):
    assert one(text) == one(CSV)


@pytest.mark.parametrize(
    "spelling",
    [
        "2025-06-15 15:06:40",
        "2025/06/15 15:06:40 UTC",
        "6/15/2025 3:06:40 PM",
        "15/06/2025 15:06:40",
        "15.06.2025 17:06:40 +02:00",
        "Sun, 15 Jun 2025 15:06:40 GMT",
        "Sun Jun 15 2025 17:06:40 GMT+0200 (Central European Summer Time)",
        "2025-06-15 17:06:40 +0200 CEST",
        "2025-06-15 17:06:40 UTC+02:00",
        "15 Jun 2025 10:06:40 GMT -0500",
        "45823.6296296296",
        "1750000000,0",
        "1750000000000",
    ],
)
def test_date_spellings(spelling):
    assert one(table(s.phoenix_row(start_time=spelling))).start_ns == START


@pytest.mark.parametrize(
    ("cell", "advice"),
    [
        ({"start_time": "03/04/2025 10:00"}, "day or month may come first"),
        ({"start_time": "06:40.5"}, "lacks its date"),
        ({"start_time": "15 Jun 2025 10:00 CST"}, "give its offset"),
        ({"start_time": "1.75E+18"}, "rounded a time"),
        ({"end_time": None, "duration_ms": "1,250"}, "comma in 1,250 is ambiguous"),
        ({"context.span_id": "1.23457E+15"}, "rounded an id"),
    ],
)
def test_an_ambiguous_cell_is_named_and_not_guessed(cell, advice):
    result = read(table(s.phoenix_row(duration_ms=None), s.phoenix_row(**cell)))
    [(line, reason)] = result.problems
    assert (len(result.spans), line) == (1, 3)
    assert advice in reason


@pytest.mark.parametrize("spelling", ["1250,5", "1,250.5", "1.250,5", "1 250.5", "1.2505E+03"])
def test_number_spellings(spelling):
    row = s.flat(end_time=None, attributes=None, duration_ms=spelling)
    assert one(table(row, delimiter=";")).duration_ns == 1_250_500_000


@pytest.mark.parametrize("cut", [1, 30, 200, -2])
def test_a_line_that_is_cut_off_is_named_and_the_rest_import(cut):
    first, second, third = lines(*s.numbered(3)).splitlines()
    for text in (f"{first}\n{second[:cut]}\n{third}\n", f"{first}\n{second[:cut]}"):
        result = read(text)
        assert len(result.spans) == text.count("\n") // 2 + 1
        assert [line for line, _ in result.problems] == [2]
    assert result.problems == [(2, "JSON that is cut off")]


def test_indented_lines_are_read_on_after_a_broken_one():
    first, second, third = lines(*s.numbered(3)).splitlines()
    result = read(f"  {first[:30]}\n  {second}\n  {first[:30]}\n  {third}\n")
    assert (len(result.spans), [line for line, _ in result.problems]) == (2, [1, 3])


def test_a_csv_row_that_is_cut_off_is_named():
    result = read(CSV + 'chat,"LL')
    assert (len(result.spans), result.problems) == (1, [(3, "a row that is cut off")])


def test_the_rows_that_a_stray_quote_takes_are_named():
    row = "t,s,1750000000\n"
    result = read(f'trace_id,span_id,start_time\n{row}"{row}{row}{row}')
    assert result.problems == [(3, "a row that is cut off, and all to line 5")]


def test_metrics_among_spans_are_counted():
    result = read(lines({"resourceMetrics": []}, s.otlp(), *[{"resourceMetrics": []}] * 50))
    assert (len(result.spans), result.skipped) == (1, 51)
    assert result.problems[0] == (1, "OpenTelemetry metrics, not spans")
    assert len(result.problems) < 10


@pytest.mark.parametrize("pack", [gzip.compress, zstd.compress])
def test_an_archive_that_is_cut_off_gives_what_it_holds(pack):
    result = read(pack(lines(*s.numbered(600)).encode())[:-30])
    assert 100 < len(result.spans) < 600
    assert "data that is cut off" in result.problems[0][1]


def test_protobuf_may_be_joined_framed_compressed_or_cut():
    packed = zstd.compress(s.protobuf())
    assert len(spans_of((len(packed).to_bytes(4) + packed) * 3)) == 3
    result = read((s.protobuf() * 3)[:-1])
    assert (len(result.spans), result.problems) == (
        2,
        [(None, "a protobuf message that is cut off")],
    )


@pytest.mark.parametrize(
    ("content", "description"),
    [
        ("<!doctype html><html>", "HTML"),
        (b"PK\x03\x04rest", "zip archive"),
        (b"PAR1 and no more", "Parquet that is cut off"),
        (bytes(range(256)), "binary data"),
        ("MIT License\n", "the text 'MIT License'"),
        ({"name": "app", "version": 1}, "the fields name, version"),
        ("[" * 100_000, "nested too deeply"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"{}")))), "more than 3 times"),
    ],
    ids=range(8),
)
def test_a_file_with_no_traces_is_described(content, description):
    result = read(content)
    assert not result.spans
    assert description in result.problems[0][1]


def test_nesting_is_read_up_to_its_limit():
    def nested(depth):
        return s.flat(attributes={"a.b": json.loads("[" * depth + "]" * depth)})

    result = read(lines(nested(250), nested(260)))
    assert (len(result.spans), [line for line, _ in result.problems]) == (1, [2])


def test_a_record_over_the_limit_is_skipped(monkeypatch, small_buffers):
    monkeypatch.setattr(json_stream, "MAX_RECORD_BYTES", 2000)
    result = read(lines(s.flat(name="x" * 9000), s.flat()))
    assert len(result.spans) == 1
    assert "over the limit" in result.problems[0][1]


def test_a_protobuf_length_over_the_limit_is_refused_unread():
    assert "over the limit" in read(b"\n\x80\x80\x80\x80\x08\x12").problems[0][1]


def test_reading_stops_after_too_many_broken_records_in_a_row():
    assert read("{x\n" * 50_000).skipped == json_stream.MAX_FAULTS + 1


@pytest.mark.parametrize("indent", [None, 1])
def test_long_lists_are_read_item_by_item(indent, small_buffers):
    many = [s.zipkin(id=f"{number:016x}") for number in range(100)]
    for document in ([many, many], {"data": many * 2, "total": [200]}):
        text = json.dumps(document, indent=indent)
        assert len(spans_of(f"{text}\n{text}")) == 400
        cut = read(text[: len(text) // 2 + 50])
        assert (len(cut.spans), cut.skipped) == (100, 1)


def test_a_broken_item_of_a_long_list_costs_itself_or_says_what_more(small_buffers):
    many = [s.zipkin(duration=number) for number in range(100)]
    indented, compact = (
        read(json.dumps(many, indent=indent).replace('"duration": 40,', "oops"))
        for indent in (2, None)
    )
    assert (len(indented.spans), indented.skipped) == (99, 1)
    assert (len(compact.spans), compact.skipped) == (40, 1)
    assert compact.problems[0][1].endswith("and the rest of its list")


@pytest.mark.parametrize("joined", [lines, lambda *records: json.dumps(records)])
def test_memory_does_not_grow_with_the_file(joined, small_buffers):
    data = joined(*[s.flat(name="x" * 10_000)] * 600).encode()
    source = io.BytesIO(data)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_file(source, Place())) == 600
        assert tracemalloc.get_traced_memory()[1] < len(data) / 5
    finally:
        tracemalloc.stop()


def test_a_record_of_too_many_values_is_skipped(monkeypatch, small_buffers):
    monkeypatch.setattr(json_stream, "MAX_RECORD_VALUES", 1000)
    result = read(lines(s.flat(x=[[]] * 700), s.flat(x=[[]] * 400)))
    assert len(result.spans) == 1
    assert result.problems == [(1, "a JSON record over the limit of 1,000 values")]


def test_an_object_under_a_very_long_key_stays_whole():
    span = one(lines(s.flat(attributes={"k" * 200: {"a": 1}, "short": {"a": 1}})))
    assert json.loads(span.attributes) == {"k" * 200: {"a": 1}, "short.a": 1}
