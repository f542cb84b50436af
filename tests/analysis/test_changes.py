import json
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from midfold import MidfoldError
from midfold.analyst.tools import trace_tools
from midfold.cli.main import app
from midfold.traces import describe, synthetic
from midfold.traces.analysis import Survey, scan
from midfold.traces.analysis.changes import sentences
from midfold.traces.analysis.changes.choice import Choice, choose
from midfold.traces.analysis.changes.diagnosis import diagnose
from midfold.traces.analysis.changes.service_map import service_map
from midfold.traces.analysis.overview import Overview
from midfold.traces.store import open_spans
from midfold.traces.store.base import QueryError
from tests.analysis.building import MS, START_NS, span
from tests.analysis.shop import lines, requests
from tests.support.cli import midfold
from tests.support.clickhouse import clickhouse_server

HEALTHY = requests("old")


def compare(store, spans, baseline=HEALTHY):
    store.add([*baseline, *spans], source="test")
    return diagnose(*(store.within({s.trace_id for s in side}) for side in (spans, baseline)))


def blamed(diagnosis):
    return [(suspect.service, suspect.changes[0].kind) for suspect in diagnosis.suspects]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({}, []),
        ({"work": {"db": 2}}, []),
        ({"work": {"db": 300}}, [("db", "self_time")]),
        ({"link": {"db": 300}}, [("db", "gap")]),
        ({"link": {"cart": 300}}, [("cart", "gap")]),
        ({"link": {"web": 300}}, [("web", "gap")]),
        ({"failing": ["db"]}, [("db", "errors")]),
        ({"down": ["stock"]}, [("stock", "errors")]),
        ({"skipped": ["db"]}, [("cart", "vanished_call")]),
    ],
)
def test_only_the_service_at_fault_is_a_suspect(store, fault, expected):
    assert blamed(compare(store, requests("new", 60, **fault))) == expected


def test_a_suspect_has_figures_from_both_sides_and_an_example(store):
    [suspect] = compare(store, requests("new", 60, link={"db": 300})).suspects
    assert sentences.title(suspect) == (
        'calls to its "GET /db/#" from cart lose 301ms between caller and callee, up from 1ms '
        "(median of 30 traces)"
    )
    assert suspect.span_ids[0].startswith("new") and suspect.span_ids[0].endswith("-cart-db")


def test_slight_delays_around_a_caller_do_not_make_a_long_one_its_fault(store):
    diagnosis = compare(store, requests("new", 60, link={"web": 15, "stock": 2_000}))
    [first, *_] = diagnosis.suspects
    assert (first.service, first.changes[0].after.value) == ("stock", 2_016 * MS)


def test_getting_quicker_or_ceasing_to_fail_makes_no_suspect(store):
    sick = requests("sick", 60, work={"db": 300}, failing=["stock"])
    assert blamed(compare(store, HEALTHY, baseline=sick)) == []


def test_a_wrapper_beside_the_call_is_neither_a_suspect_nor_the_bottleneck(store):
    def gateway(label, ms):
        for n in range(12):
            trace = {"trace": f"{label}{n}"}
            yield span("route", None, 0, ms + 6, service="gateway", **trace)
            yield span("filter", "route", 1, ms + 4.5, service="gateway", **trace)
            yield span("call", "route", 2, ms + 3, name="HTTP GET", service="gateway", **trace)
            yield span("query", "call", 3, ms, service="stock", **trace)

    slow = list(gateway("new", 900))
    assert blamed(compare(store, slow, list(gateway("old", 9)))) == [("stock", "self_time")]
    assert 'The bottleneck: "query" in service stock' in describe.overview(
        Overview(store), max_tokens=900
    )


def test_a_call_whose_callee_is_not_linked_only_waits(store):
    def unlinked(label, ms):
        return [span("q", None, 0, ms, service="jobs", trace=f"{label}{n}") for n in range(12)]

    new = [*requests("new", 60, link={"db": 300}), *unlinked("new-job", 305)]
    assert blamed(compare(store, new, [*HEALTHY, *unlinked("old-job", 5)])) == [("db", "gap")]


def test_the_halves_of_a_zipkin_call_are_a_caller_and_a_callee(store):
    def calls(label, delay):
        for n in range(12):
            trace = {"trace": f"{label}{n}"}
            yield span("root", None, 0, 20 + delay, service="web", kind="server", **trace)
            yield span("get", "root", 1, 12 + delay, service="web", kind="client", **trace)
            yield span("get", "root", 2, 10, service="db", kind="server", **trace)
            yield span("read", "get", 3, 8, service="db", **trace)

    diagnosis = compare(store, list(calls("new", 400)), list(calls("old", 0)))
    assert blamed(diagnosis) == [("db", "gap")]
    assert [(edge.caller, edge.callee, edge.traffic.calls) for edge in diagnosis.edges] == [
        ("web", "db", 12)
    ]


def test_a_new_error_line_is_blamed_on_the_deepest_service_that_logs_one(store):
    new = requests("new", 60)
    logs = lines(HEALTHY, "db", "INFO", "row found") + lines(new, "db", "ERROR", "no such row")
    store.add([*logs, *lines(new, "web", "ERROR", "page failed")], source="test")
    first = compare(store, new).suspects[0]
    assert (first.service, [c.kind for c in first.changes]) == ("db", ["error_log", "missing_log"])
    assert sentences.title(first).startswith('it logs "no such row" during "GET /db/#" in 30 of 30')


def test_an_error_pattern_is_shown_by_one_of_its_lines(store):
    new = requests("new", 60)
    errors = [
        line._replace(body="no host db-7") for line in lines(new, "db", "ERROR", "no host <*>")
    ]
    store.add([*lines(HEALTHY, "web", "INFO", "up"), *errors], source="test")
    first = compare(store, new).suspects[0]
    assert sentences.title(first).startswith('it logs lines like "no host db-7" during')


def test_a_line_that_every_span_logged_twice_and_now_logs_once(store):
    new = requests("new", 60)
    first = lines([*HEALTHY, *new], "db", "INFO", "step <*> done")
    again = [line._replace(time_ns=line.time_ns + 1) for line in first[:30]]
    store.add([*first, *again], source="test")
    assert blamed(compare(store, new)) == [("db", "fewer_lines")]


def test_logs_on_one_side_only_are_no_change(store):
    store.add(lines(HEALTHY, "db", "INFO", "row found"), source="test")
    assert blamed(compare(store, requests("new", 60))) == []


def test_an_agent_is_compared_by_tokens_cost_and_steps(store):
    def runs(label, steps):
        for n in range(12):
            yield span("run", None, 0, 100, kind="agent", trace=f"{label}{n}")
            for step in range(steps + n % 2):
                use = {"input_tokens": 1000, "output_tokens": 10, "model": "gpt-4o"}
                yield span(
                    f"c{step}", "run", step, 1, name="chat", kind="llm", trace=f"{label}{n}", **use
                )

    diagnosis = compare(store, list(runs("new", 12)), list(runs("old", 3)))
    [suspect] = diagnosis.suspects
    assert {change.kind for change in suspect.changes} == {"tokens", "cost", "steps", "more_calls"}
    assert (diagnosis.before.steps, diagnosis.after.tokens) == (3.5, 12.5 * 1010)


@pytest.mark.parametrize(("healthy", "sick"), [(20, 20), (10, 30), (700, 90)])
def test_with_no_baseline_the_moment_is_found_and_the_slowdown_is_a_finding(holding, healthy, sick):
    store = holding(requests("a", 0, healthy), requests("b", healthy, sick, work={"db": 800}))
    survey = Survey(store)
    assert abs(survey.diagnosis.onset_ns - START_NS - healthy * 1000 * MS) <= healthy * 5 * MS
    assert [(finding.kind, finding.count) for finding in survey.findings] == [("slowdown", sick)]


@pytest.mark.parametrize(("early", "sick", "late"), [(30, 30, 30), (200, 20, 200), (0, 30, 60)])
def test_an_incident_that_is_over_is_found_with_its_end(holding, early, sick, late):
    slow = requests("b", early, sick, work={"db": 800})
    survey = Survey(holding(requests("a", 0, early) + slow + requests("c", early + sick, late)))
    moments = survey.diagnosis.onset_ns, survey.diagnosis.recovery_ns
    seconds = [ns and (ns - START_NS) / (1000 * MS) for ns in moments]
    assert seconds == pytest.approx([early or None, early + sick], abs=2)
    [finding] = survey.findings
    assert (finding.kind, finding.count) == ("slowdown", pytest.approx(sick, abs=2))
    assert finding.title.startswith("db: ")
    assert "recovered at" in finding.detail


def test_an_incident_that_only_eases_is_not_over(holding):
    worst, eased = requests("b", 30, work={"db": 3000}), requests("c", 60, work={"db": 300})
    diagnosis = diagnose(holding(requests("a"), worst, eased))
    assert (diagnosis.culprit, diagnosis.recovery_ns) == ("db", None)


def test_a_mild_warm_up_is_no_incident(holding):
    assert diagnose(holding(requests("a", work={"db": 12}), requests("b", 30, 100))) is None


def test_steady_traces_have_no_moment(holding):
    assert diagnose(holding(requests("a", count=200))) is None


def test_a_search_that_passes_its_limits_leaves_the_other_findings(holding, monkeypatch):
    def refuse(sql):
        raise QueryError("The query passed its time limit.")

    store = holding(requests("a", failing=["db"]))
    monkeypatch.setattr(store, "query", refuse)
    survey = Survey(store)
    assert ([finding.kind for finding in survey.findings], survey.edges) == (["error"], [])
    assert survey.failure.endswith("time limit.")


def test_the_service_map_counts_calls_errors_and_time(holding):
    edges = service_map(holding(requests("a", count=4, failing=["stock"], link={"db": 100})))
    counts = [(edge.caller, edge.callee, edge.traffic.calls, edge.traffic.errors) for edge in edges]
    assert counts == [("web", "stock", 4, 4), ("cart", "db", 4, 0), ("web", "cart", 4, 0)]
    assert 104 * MS < edges[1].traffic.median_ns < 108 * MS


def test_clickhouse_gives_the_same_diagnosis(store, tmp_path):
    new = requests("new", 30, link={"stock": 300}, failing=["db"])
    with clickhouse_server(tmp_path) as server, open_spans(server.url("changes")) as remote:
        for each in (store, remote):
            each.add([*HEALTHY, *new], source="test")
            logs = lines(HEALTHY, "db", "INFO", "found") + lines(new, "db", "ERROR", "lost")
            each.add(logs, source="test")
        for tool in (describe.changes, describe.services):
            ours, theirs = (tool(Survey(each), max_tokens=2000) for each in (store, remote))
            assert ours == theirs
            assert "stock" in ours


def test_conditions_and_times_choose_whole_traces(holding):
    store = holding(requests("ok", 0, 3), requests("bad", 3, 2, failing=["db"]))

    def chosen(**options):
        groups = choose(store, Choice(**options))
        return sorted(groups.trace_ids), groups.baseline_ids and sorted(groups.baseline_ids)

    failed, passed = ["bad0", "bad1"], ["ok0", "ok1", "ok2"]
    assert chosen(where="is_error") == (failed, passed)
    assert chosen(where="is_error", baseline_where="NOT is_error") == (failed, passed)
    assert chosen(baseline_where="trace_id LIKE 'ok%' -- healthy") == (failed, passed)
    assert chosen(since_ns=START_NS + 1, until_ns=START_NS + 3000 * MS) == (passed[1:], None)
    with pytest.raises(MidfoldError, match="No span meets"):
        chosen(where="service = 'nobody'")
    with pytest.raises(MidfoldError, match=r"The condition .* failed.*relase"):
        chosen(where="relase = 2")
    with pytest.raises(MidfoldError, match="No trace starts"):
        chosen(until_ns=1)


@pytest.mark.anyio
async def test_the_tool_takes_a_scope_and_a_baseline(holding):
    store = holding(HEALTHY, requests("new", 60, work={"db": 300}))
    [tool] = [tool for tool in trace_tools(store, 500) if tool.name == "analyse"]
    groups = {"where": "trace_id LIKE 'new1%'", "baseline": "trace_id LIKE 'old%'"}
    text = (await tool.call({"what": "suspects", **groups})).text
    assert text.startswith("11 traces compared with a baseline of 30.")
    assert '1. db: "GET /db/#" takes 30' in text
    assert "cart calls db: calls=11 " in (await tool.call({"what": "service_map", **groups})).text


@pytest.mark.anyio
async def test_the_other_tools_take_a_scope_too(holding):
    store = holding(HEALTHY, requests("new", 60, work={"db": 300}))
    tools = {tool.name: tool for tool in trace_tools(store, 900)}
    where = {"where": "trace_id LIKE 'new1%'"}
    overview = await tools["overview"].call({**where, "baseline": "trace_id LIKE 'old%'"})
    assert "at fault is db" in overview.text and "11 traces compared with" in overview.text
    found = await tools["find_spans"].call({**where, "service": "db"})
    assert found.text.startswith("Found 11 spans in 11 traces")
    assert "in_baseline" not in tools["sql"].parameters["properties"]


@pytest.mark.anyio
async def test_tools_read_a_conversations_baseline_and_compare_only_once(holding, monkeypatch):
    new = requests("new", 60, 12, work={"db": 300})
    everything = holding(HEALTHY, new)
    store, baseline = (everything.within({s.trace_id for s in side}) for side in (new, HEALTHY))
    diagnoses = Mock(wraps=diagnose)
    monkeypatch.setattr("midfold.traces.analysis.survey.diagnose", diagnoses)
    tools = {tool.name: tool for tool in trace_tools(store, 900, known=Overview(store, baseline))}

    async def call(name, **arguments):
        return (await tools[name].call(arguments)).text

    assert "at fault is db" in await call("overview")
    assert "1. slowdown: db" in await call("analyse", what="problems")
    assert "1. db: " in await call("analyse", what="suspects")
    assert diagnoses.call_count == 1
    assert "Found 30 spans" in await call("find_spans", service="db", in_baseline=True)
    assert "old9" in await call("sql", query="SELECT max(trace_id) FROM spans", in_baseline=True)
    assert (await call("trace", id="old3")).startswith("Trace old3: 7 spans")
    typical = (await call("analyse", what="comparison", id="new3")).splitlines()[1]
    assert typical.startswith("typical: ") and "trace_id=old" in typical


def test_scan_compares_with_a_baseline(tmp_path):
    for name, spans in (("healthy", HEALTHY), ("incident", requests("new", 60, work={"db": 300}))):
        (tmp_path / name).write_text("\n".join(json.dumps(_flat(each)) for each in spans))

    def run(path, *options):
        arguments = [
            "scan",
            str(tmp_path / path),
            "--baseline",
            str(tmp_path / "healthy"),
            *options,
        ]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    [suspect] = json.loads(run("incident", "--json"))["suspects"]
    assert (suspect["service"], len(suspect["span_ids"])) == ("db", 1)
    text = run("incident")
    assert "1. suspect: db" in text and suspect["title"] in text and "cart → db" in text
    assert "Nothing differs from the baseline beyond noise" in run("healthy")


def test_too_small_a_baseline_clears_nothing(tmp_path):
    one, logs, incident = (tmp_path / name for name in ("one", "logs", "incident"))
    for file, spans in ((one, requests("old", count=1)), (incident, requests("new", 60))):
        file.write_text("\n".join(json.dumps(_flat(each)) for each in spans))
    logs.write_text(json.dumps({"time": START_NS, "level": "info", "message": "up"}))
    assert "cannot be told from noise" in midfold("scan", incident, "--baseline", one).stdout
    for baseline, cause in ((logs, "logs but no spans"), (tmp_path / "absent", "Check the path")):
        refused = midfold("scan", incident, "--baseline", baseline)
        assert (refused.returncode, refused.stdout) == (1, "") and cause in refused.stderr
    assert "Put a question before it" in midfold("ask", incident).stderr


def _flat(span):
    names = ("trace_id", "span_id", "parent_id", "name", "service", "kind", "duration_ns")
    return {name: getattr(span, name) for name in names} | {"start_time": span.start_ns}


def test_scattered_faults_make_no_moment(store):
    store.add(synthetic.generate(0, 200).spans(), source="test")
    assert diagnose(store) is None


def test_work_that_outlives_its_root_can_be_the_bottleneck(holding):
    job = [span("job", "root", 20, 500, kind="consumer"), span("render", "job", 30, 480)]
    store = holding([span("root", None, 0, 10), *job])
    assert 'The bottleneck: "render"' in describe.overview(Overview(store), max_tokens=900)
    assert '1. "render"' in describe.critical_path(store, "t1", max_tokens=900)


def test_one_client_name_for_a_quick_and_a_slow_callee_is_no_outlier(holding):
    spans = []
    for n in range(10):
        for at, (callee, ms) in enumerate([*((f"item_{x}", 5) for x in "abcdefgh"), ("pdf", 700)]):
            spans.append(span(f"c{at}", "page", at, ms + 1, name="HTTP GET", trace=f"t{n}"))
            spans.append(span(callee, f"c{at}", at, ms, service=callee[:3], trace=f"t{n}"))
        spans.append(span("page", None, 0, 900, trace=f"t{n}"))
    survey = Survey(holding(spans))
    assert survey.findings == []
    assert "HTTP GET to pdf" in [row.operation.name for row in survey.time]


def test_jitter_is_one_finding_and_a_real_stall_another(holding):
    pauses = {"a": 80, "b": 95, "c": 70, "d": 110, "stall": 9000}
    store = holding(
        span(name, None, n, ms if n == 7 * at else 5 + n % 2, trace=f"{name}{n}")
        for at, (name, ms) in enumerate(pauses.items())
        for n in range(40)
    )
    assert [(f.kind, f.count) for f in scan(store)] == [("latency_outlier", 1), ("jitter", 4)]
