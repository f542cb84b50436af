import asyncio
import re

import pytest

from midfold.analyst.tools import trace_tools
from midfold.analyst.tools.schema import TABLES
from midfold.text.tokens import estimate
from midfold.traces.store import open_spans
from tests.analysis import building
from tests.analysis.agents import shopper
from tests.analyst.shop import CHARGE, CHECKOUT, INVENTED, POOL_ERROR, QUERY, ROOT, span
from tests.support.nightly import big_trace


def call(store, tool, /, max_tokens=800, **arguments):
    [found] = [each for each in trace_tools(store, max_tokens) if each.name == tool]
    return asyncio.run(found.call(arguments))


@pytest.mark.parametrize("id", [QUERY, QUERY[:6], "insert", '"INSERT"'])
def test_a_span_is_read_by_its_id_the_start_of_it_or_its_name(shop, id):
    assert "INSERT INTO payments" in call(shop, "span", id=id).text


def test_arguments_are_read_forgivingly(shop):
    result = call(shop, "find_spans", service="PAY", errors="True", offset="1", text="", name=None)
    assert QUERY in result.text
    assert CHARGE not in result.text


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("span", {}, "'id' is missing. Call span(id, offset)"),
        ("span", {"span_id": ROOT}, "no argument 'span_id'. Call span(id, offset)"),
        ("span", {"id": INVENTED}, "No trace or span"),
        ("span", {"id": ROOT, "offset": -1}, "whole number"),
        ("find_spans", {"order": "biggest"}, "one of: slowest"),
        ("find_spans", {"errors": "some"}, "true or false"),
        ("sql", {"query": "DROP TABLE spans"}, "SELECT"),
        ("sql", {"query": "SELECT durations FROM spans"}, "duration_ns"),
    ],
)
def test_a_bad_call_gets_advice(shop, tool, arguments, advice):
    result = call(shop, tool, **arguments)
    assert result.is_error
    assert advice in result.text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"what": "problems"}, POOL_ERROR),
        ({"what": "critical_path", "id": CHECKOUT}, QUERY),
        ({"what": "costs"}, "input_tokens=1200"),
    ],
)
def test_analyses(shop, arguments, expected):
    assert expected in call(shop, "analyse", **arguments).text


def test_sql_gives_each_value_beside_its_name_and_durations_in_words(shop):
    result = call(shop, "sql", query="SELECT name, duration_ns FROM spans ORDER BY 2 DESC LIMIT 1")
    assert result.text == '1 row.\n1. name="POST /checkout" duration_ns=4350000000 (4.35s)'


def test_a_long_sql_result_keeps_its_error_row_and_says_what_is_missing(tmp_path):
    spans = [span("t", f"s{n}", None, "n", "s", n, 1, is_error=n == 400) for n in range(800)]
    with open_spans(tmp_path) as store:
        store.add(spans, source="test")
        text = call(
            store, "sql", query="SELECT span_id, is_error FROM spans ORDER BY start_ns"
        ).text
    assert text.startswith("800 rows.\n1. span_id=s0 ")
    assert "span_id=s400 is_error=true" in text
    assert "LIMIT and OFFSET" in text


@pytest.mark.parametrize("max_tokens", [200, 2000])
def test_every_reply_fits_its_limit(tmp_path, max_tokens):
    trace = big_trace(1, spans=600)
    wide = ", ".join(f"input AS c{n}" for n in range(300))
    calls = [
        ("overview", {}),
        ("find_spans", {}),
        ("trace", {"id": trace.trace_id}),
        ("span", {"id": max(trace.spans, key=lambda each: len(each.attributes)).span_id}),
        ("sql", {"query": "SELECT * FROM spans"}),
        ("sql", {"query": f"SELECT {wide} FROM spans LIMIT 2"}),
        ("sql", {"query": "SELECT repeat('ab', 100000)"}),
        ("analyse", {"what": "critical_path"}),
    ]
    with open_spans(tmp_path) as store:
        store.add(trace.spans, source="test")
        for tool, arguments in calls:
            result = call(store, tool, max_tokens, **arguments)
            assert not result.is_error
            assert 0 < estimate(result.text) <= max_tokens, (tool, arguments)


def test_sql_describes_every_table_and_column(shop):
    [sql] = [tool for tool in trace_tools(shop, 800) if tool.name == "sql"]
    for table, described in TABLES.items():
        assert f"\n{table}: " in sql.description
        columns = shop.query(f"SELECT * FROM {table} LIMIT 0").columns
        assert sorted(", ".join(described).split(", ")) == sorted(columns)


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"kind": "TOOL"}, {"t1-2", "t1-4", "t2-2", "t2-4"}),
        ({"kind": "tool", "trace_id": "t2"}, {"t2-2", "t2-4"}),
        ({"min_duration_ms": 6}, {"t1-root", "t2-root"}),
        ({"attribute": "plan"}, {"t1-root", "t2-root"}),
        ({"attribute": "plan=gold"}, {"t2-root"}),
    ],
)
def test_spans_are_found_by_kind_trace_duration_and_attribute(arguments, found):
    with open_spans() as store:
        runs = shopper(root={"plan": "free"}), shopper("t2", root={"plan": "gold"})
        store.add([each for run in runs for each in run.spans], source="test")
        text = call(store, "find_spans", **arguments).text
    assert set(re.findall(r"span_id=(\S+)", text)) == found


def test_a_critical_path_stops_where_the_shares_get_trivial():
    steps = building.in_a_row(300, "ping", start=1_000, ms=1, every=1)
    spans = [building.span("root", ms=1_300), building.span("slow", "root", ms=1_000), *steps]
    with open_spans() as store:
        store.add(spans, source="test")
        text = call(store, "analyse", 8_000, what="critical_path", id="t1").text
    assert len(text.splitlines()) == 6
    assert text.endswith("offset=3] They add up to 23%.")
