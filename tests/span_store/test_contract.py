"""What holds for every backend."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from midfold.errors import MidfoldError
from midfold.traces import synthetic
from midfold.traces.analysis import scan
from midfold.traces.importing import import_paths
from midfold.traces.span import Span
from midfold.traces.store import open_spans, untrusted
from midfold.traces.store.base import (
    Added,
    Annotation,
    Group,
    Interval,
    Pruned,
    QueryError,
    Selection,
    Source,
    Totals,
    TraceFilter,
    TraceSummary,
)
from midfold.traces.store.copying import Copied, copy_spans
from tests.span_store.backends import SAMPLE, T0, span


def ids(spans):
    return " ".join(span.span_id for span in spans)


class TestReading:
    def test_spans_come_back_as_they_were(self, sample):
        assert sorted(sample.stream()) == SAMPLE
        assert sorted(each._replace(cost=None) for each in sample.find()) == SAMPLE

    @pytest.mark.parametrize(
        ("selection", "expected"),
        [
            (Selection(trace_ids=["aa11", "zz"]), "a2 a1"),
            (Selection(trace_ids=[]), ""),
            (Selection(span_ids=["c1", *map(str, range(200))]), "c1"),
            (Selection(id_prefix="bb"), "b1"),
            (Selection(id_prefix="a2"), "a2"),
            (Selection(id_prefix="1"), ""),
            (Selection(name="get /"), "a1"),
            (Selection(service="agent", model="4O", kind="LLM"), "a2"),
            (Selection(text="OÙ EST"), "a2"),
            (Selection(text="% it's \\"), "b1"),
            (Selection(text="insert into"), "b1"),
            (Selection(text="/v1/pay"), "b1"),
            (Selection(text="') OR true --\0\ud800"), ""),
            (Selection(errors_only=True), "b1"),
            (Selection(min_duration_ns=100), "a1 b1"),
            (Selection(since_ns=T0 + 5, until_ns=T0 + 2000), "a1 b1"),
            (Selection(since_ns=10**40), ""),
        ],
    )
    def test_selections(self, sample, selection, expected):
        assert ids(sorted(sample.stream(selection), key=lambda span: span.start_ns)) == expected

    def test_orders_and_pages(self, sample):
        assert ids(sample.find(order="slowest")) == "b1 a1 a2 c1"
        assert ids(sample.find(order="newest", limit=2, offset=1)) == "b1 a1"
        assert ids(sample.find(order="most_tokens", limit=1)) == "a2"
        assert ids(sample.find(offset=3)) == "c1"
        assert sample.find(limit=0) == sample.find(limit=5, offset=10**30) == []

    def test_outlines_are_in_trace_order(self, sample):
        outlines = list(sample.outlines())
        assert ids(outlines) == "a2 a1 b1 c1"
        assert [each.input_hash is None for each in outlines] == [False, True, True, True]

    def test_a_half_read_stream_holds_nothing_up(self, sample):
        stream = sample.outlines()
        next(stream)
        assert sample.totals().spans == 4

    def test_totals_and_groups(self, sample):
        assert sample.totals() == Totals(3, 4, 1, T0, T0 + 2000)
        assert sample.totals(Selection(name="absent")) == Totals(0, 0, 0, None, None)
        assert sample.groups("service") == [
            Group("api", 2, 0, 100, 100),
            Group("Agent", 1, 0, 60, 60),
            Group(None, 1, 1, 500, 500),
        ]

    def test_a_trace_is_named_by_its_root_and_summed_whole(self, sample):
        assert sample.traces(Selection(kind="llm")) == [
            TraceSummary("aa11", "GET /cart", "api", T0, 105, 2, 0, 34, pytest.approx(0.000115))
        ]
        assert sample.traces(order="slowest", limit=1) == [
            TraceSummary("bb22", "query", None, T0 + 1000, 500, 1, 1, 0)
        ]
        assert [trace.trace_id for trace in sample.traces(after="bb22")] == ["aa11"]

    def test_each_filter_of_traces_may_be_met_by_another_span(self, store):
        first = Span("t", "a", None, "GET", "cart-db", "server", T0, 10)
        second = Span("t", "b", None, "refund", "bank", "server", T0 + 90, 10, is_error=True)
        store.add([first, second], source="test")

        def count(**wanted):
            return len(store.traces(Selection(text="refund", in_traces=TraceFilter(**wanted))))

        assert count(service="cart-db", errors_only=True, min_duration_ns=100, until_ns=T0 + 1) == 1
        assert count(service="cart") == count(min_duration_ns=101) == count(since_ns=T0 + 1) == 0

    def test_text_is_found_however_json_spells_it(self, store):
        texts = ["C:\\temp", 'say "hi"', "Zürich"]
        once = json.dumps(dict(enumerate(texts)))
        fields = [{"resource": once}, {"input": json.dumps({"arguments": once})}]
        spans = [
            Span("t", f"s{n}", None, "x", None, "tool", T0, 1, **f) for n, f in enumerate(fields)
        ]
        store.add(spans, source="test")
        assert [store.totals(Selection(text=text)).spans for text in texts] == [2, 2, 2]

    def test_a_timeline_counts_each_trace_where_it_starts(self, sample):
        assert sample.timeline(T0, T0 + 1_500, 500) == [
            Interval(0, 1, 0, 105, 105),
            Interval(2, 1, 1, 500, 500),
        ]

    def test_a_scope_limits_every_read_and_only_narrows(self, sample):
        many = (f"{number:032x}" for number in range(10_000))
        scoped = sample.within(["aa11", "bb22", *many])
        assert scoped.query("SELECT count(*) FROM spans").rows == [(3,)]
        assert scoped.query("SELECT count(*) FROM recorded_spans").rows == [(3,)]
        narrower = scoped.within(["bb22", "cc33"])
        assert ids(narrower.find()) == ids(narrower.outlines()) == "b1"
        assert len(narrower.traces()) == narrower.totals().spans == 1
        assert sample.within([]).query("SELECT * FROM spans").rows == []

    def test_masks_lie_under_every_read(self, sample):
        masked = sample.masked().within(["aa11"])
        assert masked.find(limit=1)[0].output == "token=[masked]"
        assert masked.find(Selection(text="12345")) == []
        assert masked.query("SELECT 1 FROM spans WHERE attributes LIKE '%12345%'").rows == []


class TestSql:
    def test_a_result(self, sample):
        table = sample.query(
            "with slow as (select * from spans where duration_ns > 50) -- a comment\n"
            "select span_id, is_error, start_ns, model, [1.5] as list from slow order by 1 desc;",
            max_rows=2,
        )
        assert table.columns == ["span_id", "is_error", "start_ns", "model", "list"]
        assert table.rows == [
            ("b1", True, T0 + 1000, None, [1.5]),
            ("a2", False, T0, "gpt-4o", [1.5]),
        ]
        assert table.truncated

    def test_an_empty_result_has_its_columns(self, sample):
        table = sample.query("SELECT name FROM annotations", max_rows=0)
        assert (table.columns, table.rows, table.truncated) == (["name"], [], False)

    def test_keywords_in_a_literal_are_text(self, sample):
        query = "SELECT span_id FROM spans WHERE attributes LIKE '%INSERT INTO carts%' LIMIT 5"
        assert sample.query(query).rows == [("b1",)]

    def test_the_dialect_shows_how_to_read_an_attribute(self, sample):
        attribute = sample.dialect.partition(" is ")[2].rstrip(".")
        attribute = attribute.replace("http.method", "db.statement")
        query = f"SELECT span_id FROM spans WHERE is_error AND {attribute} = 'INSERT INTO carts'"
        assert sample.query(query).rows == [("b1",)]

    @pytest.mark.parametrize(
        ("query", "advice"),
        [
            ("DROP TABLE spans", "Only one SELECT"),
            ("DELETE FROM spans WHERE true", "Only one SELECT"),
            ("INSERT INTO annotations SELECT * FROM annotations", "Only one SELECT"),
            ("SELECT 1; SELECT 2", "Only one SELECT"),
            ("SET max_execution_time = 0", "Only one SELECT"),
            ("SELECT * FROM stored", "The tables are spans"),
            ("SELECT * FROM information_schema.tables", "The tables are spans"),
            ("SELECT latency FROM spans", "duration_ns"),
            ("SELECT FROM WHERE", "SQL; an attribute is"),
            (" ", "empty"),
            ("SELECT '\0'", "NUL"),
            pytest.param("SELECT " + "1+" * 60_000 + "1", "longer than", id="long"),
            pytest.param("SELECT " + "(" * 5000 + "1" + ")" * 5000, ".", id="deep"),
        ],
    )
    def test_errors_say_what_to_do(self, sample, query, advice):
        with pytest.raises(QueryError, match=advice):
            sample.query(query)

    @pytest.mark.parametrize(
        ("limit", "value", "select", "advice"),
        [
            ("seconds", 0.3, "sum(sin(n))", "time limit"),
            ("memory_bytes", 50 * 2**20, "count(DISTINCT n)", "too much memory"),
            ("result_bytes", 10_000, "n", "Add a LIMIT"),
        ],
    )
    def test_limits(self, sample, monkeypatch, limit, value, select, advice):
        monkeypatch.setattr(untrusted, "LIMITS", untrusted.QueryLimits(**{limit: value}))
        numbers = "range" if "DuckDB" in sample.dialect else "numbers"
        column = numbers.rstrip("s")
        with pytest.raises(QueryError, match=advice):
            sample.query(f"SELECT {select} FROM (SELECT {column} AS n FROM {numbers}({10**11}))")


class TestWriting:
    def test_an_empty_store_answers(self, store):
        assert store.add([], source="none") == Added()
        assert store.find() == store.traces() == store.groups("name") == store.sources() == []
        assert store.query("SELECT count(*) FROM spans").rows == [(0,)]

    def test_exact_repeats_are_dropped_and_halves_with_one_id_kept(self, store, location):
        assert store.add([*SAMPLE, SAMPLE[0]], source="first") == Added(3, 4, 1, 1)
        server_half = SAMPLE[2]._replace(kind="server")
        with open_spans(location) as reopened:
            assert reopened.add([*SAMPLE, server_half], source="second") == Added(1, 1, 1, 4)
        assert store.totals().spans == 5

    def test_concurrent_writers_store_a_span_once(self, store, location):
        def write(_):
            with open_spans(location) as writer:
                for number in range(3):
                    writer.add([span(f"t{number}", f"s{n}") for n in range(20)], source="race")

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(write, range(3)))
        assert store.totals().spans == 60

    def test_awkward_values_are_stored(self, store):
        awkward = span(
            *("t\0", "s\udc80", None, "a\0b"),
            input="half \ud83d",
            start_ns=2**64,
            duration_ns=-(2**70),
            input_tokens=2**63,
            output_tokens=7,
        )
        assert store.add([awkward, awkward], source="caf\udce9") == Added(1, 1, 0, 1)
        assert store.find(Selection(trace_ids=["t\0"]), limit=1) == [
            span("t\0", "s�", None, "a\0b", input="half �", output_tokens=7, kind="llm")._replace(
                start_ns=2**63 - 1, duration_ns=None
            )
        ]
        assert store.traces(order="slowest")[0].tokens == 7

    def test_spans_before_a_failure_are_kept(self, store):
        def cut_short():
            yield span()
            raise MidfoldError("the file ends early")

        with pytest.raises(MidfoldError, match="ends early"):
            store.add(cut_short(), source="cut")
        assert store.find() == [span()]

    def test_annotations_join_replace_and_follow_a_scope(self, store):
        store.add(SAMPLE, source="sample")
        on_trace = Annotation("cause", "bb22", None, "0.5", 0.5, "local", "Why?")
        store.annotate([Annotation("tone", "aa11", "a2", "rude"), on_trace._replace(value="?")])
        store.annotate([Annotation("tone", "aa11", "a2", "kind \ud800", float("nan")), on_trace])
        assert store.annotations("cause") == store.within(["bb22"]).annotations() == [on_trace]
        joined = (
            "SELECT s.name, value, number FROM spans s JOIN annotations USING (trace_id, span_id)"
        )
        assert store.query(joined).rows == [("chat", "kind �", None)]
        assert store.within(["cc33"]).query("SELECT * FROM annotations").rows == []

    def test_pruning_by_age_takes_whole_traces_and_their_labels(self, store):
        store.add([*SAMPLE, span("bb22", "late", start_ns=T0 + 9000)], source="sample")
        store.annotate([Annotation("n", trace_id, None, "v") for trace_id in ("aa11", "bb22")])
        assert store.prune(before_ns=T0 + 2000, dry_run=True) == Pruned(1, 2)
        assert store.prune(before_ns=T0 + 2000) == Pruned(1, 2)
        assert ids(store.find()) == "b1 c1 late"
        assert [label.trace_id for label in store.annotations()] == ["bb22"]

    def test_pruning_by_age_spares_steps_with_no_clock_but_not_unfinished_spans(self, store):
        steps = [span("chat", f"s{n}", start_ns=n, duration_ns=None) for n in range(2)]
        store.add([*steps, span("old", duration_ns=None)], source="sample")
        assert store.prune(before_ns=T0 + 1) == Pruned(1, 1)
        assert sorted(store.stream()) == steps

    def test_a_pruned_import_can_come_again(self, store):
        store.add(SAMPLE[:2], source="one")
        store.add(SAMPLE[1:], source="two")
        assert store.prune(sources=["one"]) == Pruned(1, 1, kept=1)
        assert store.sources() == [Source("two", 3, 3, T0 + 2000)]
        assert store.add(SAMPLE, source="one").spans == 1
        assert store.prune(sources=["two"]) == Pruned(0, 0, kept=3)

    @pytest.mark.parametrize("order", ["abc", "cba", "bac"])
    def test_a_span_goes_with_the_last_import_that_brought_it(self, store, order):
        for source in "abca":
            store.add(SAMPLE, source=source)
        for source in order[:2]:
            assert store.prune(sources=[source]).spans == 0
            assert sorted(store.stream()) == SAMPLE
        assert [source.name for source in store.sources()] == [order[2]]
        assert store.repeats() == []
        pruned = store.prune(sources=[order[2]])
        assert pruned.ids == {id for span in SAMPLE for id in (span.span_id, span.trace_id)}
        assert store.find() == []

    def test_pruning_an_import_by_age_leaves_its_claim_on_newer_traces(self, store):
        for source in "ab":
            store.add(SAMPLE, source=source)
        assert store.prune(before_ns=T0 + 1000, sources=["b"]) == Pruned(0, 0)
        assert store.prune(sources=["a"], dry_run=True) == Pruned(1, 2, kept=2)
        assert store.prune(before_ns=T0 + 9000) == Pruned(3, 4)
        assert store.repeats() == []


class TestCopying:
    def test_a_copy_is_whole_and_can_be_repeated(self, store, tmp_path):
        with open_spans(tmp_path) as origin:
            origin.add(SAMPLE[:1], source="one")
            origin.add(SAMPLE, source="two")
            origin.annotate([Annotation("tone", "aa11", None, "kind")])
            steps = []
            assert (
                copy_spans(origin, store, steps.append) == copy_spans(origin, store) == Copied(4, 1)
            )
            assert sum(steps) == 4
            for read in ("find", "sources", "repeats", "annotations"):
                assert getattr(store, read)() == getattr(origin, read)()

    def test_a_copy_that_falls_short_is_an_error(self, store, tmp_path):
        with open_spans(tmp_path) as origin:
            origin.add(SAMPLE, source="one")
            with pytest.raises(MidfoldError, match="4 of 5 spans"):
                copy_spans(origin, store, lambda _: origin.add([span()], source="meanwhile"))


@pytest.mark.parametrize("traces", ["generated", "shared"])
def test_scan_finds_the_same_on_both_stores(request, clickhouse, tmp_path, traces):
    with open_spans(tmp_path) as embedded, open_spans(clickhouse.url(traces)) as remote:
        if traces == "shared":
            import_paths(embedded, [request.getfixturevalue("shared_data") / "traces"])
        else:
            embedded.add(synthetic.generate(1, 150).spans(), source="generated")
        copy_spans(embedded, remote)
        assert scan(remote) == scan(embedded) != []
