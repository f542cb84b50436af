import pytest

from midfold.traces import synthetic
from midfold.traces.analysis import Survey, scan
from midfold.traces.importing import import_paths
from midfold.traces.store import open_spans
from midfold.traces.store.base import Selection, TraceFilter
from midfold.traces.synthetic.demo import RELEASED_AT
from midfold.traces.synthetic.faults import FAULTY_REQUESTS
from tests.support.nightly import big_trace
from tests.support.otlp import write_otlp


def test_a_seed_gives_the_same_spans_and_another_seed_others():
    first = list(synthetic.generate(1, 10).spans())
    assert first == list(synthetic.generate(1, 10).spans())
    assert not set(first) & set(synthetic.generate(2, 10).spans())


@pytest.mark.parametrize("seed", range(3))
def test_scan_finds_what_was_planted_and_nothing_else(holding, seed):
    corpus = synthetic.generate(seed, 80)
    findings = scan(holding(corpus.spans()))
    assert tuple(finding.kind for finding in findings) == tuple(FAULTY_REQUESTS)
    for planted in corpus.planted:
        finding = findings[list(FAULTY_REQUESTS).index(planted.kind)]
        assert finding.trace_ids == (planted.trace_id,)
        assert set(planted.span_ids) <= set(finding.span_ids)
        if planted.kind == "error":
            assert finding.span_ids[0] == planted.span_ids[0]


def test_the_demo_has_an_incident_with_logs_and_a_broken_cache(holding):
    survey = Survey(holding(synthetic.demo_records()))
    [suspect] = survey.diagnosis.suspects
    assert suspect.service == "payments"
    assert {"self_time", "error_log"} <= {change.kind for change in suspect.changes}
    assert survey.diagnosis.before.totals.traces == pytest.approx(RELEASED_AT, abs=5)
    kinds = "error retry_storm agent_loop cache_break context_growth n_plus_one slowdown"
    assert sorted(finding.kind for finding in survey.findings) == sorted(kinds.split())
    refunds = Selection(text="refund", in_traces=TraceFilter(service="gateway"))
    assert survey.store.totals(refunds).traces == 124


def test_healthy_traces_have_no_findings(holding):
    assert scan(holding(synthetic.generate(1, 300, faults=()).spans())) == []


def test_signatures_are_the_same_in_other_traces(holding):
    corpora = [synthetic.generate(seed, 60) for seed in (1, 2)]
    store = holding(*(corpus.spans() for corpus in corpora))
    one, other = (scan(store.within([t.trace_id for t in each.traces()])) for each in corpora)
    assert [f.signature for f in one] == [f.signature for f in other]


def test_findings_do_not_depend_on_how_spans_arrived(holding, tmp_path):
    spans = list(synthetic.generate(1, 40).spans())
    with open_spans(tmp_path) as other:
        for part in range(3):
            other.add(spans[::-1][part::3], source="test")
        assert scan(other) == scan(holding(spans))


def test_a_large_store_is_surveyed_from_its_newest_traces(holding):
    corpus = synthetic.generate(1, 30, faults=())
    survey = Survey(holding(corpus.spans()), max_spans=25)
    newest = {trace.trace_id for trace in list(corpus.traces())[-2:]}
    assert {tree.trace_id for tree in survey.forest} == newest
    assert survey.caveat == "Only the newest 2 of 30 traces were read."


@pytest.mark.parametrize("name", ["langfuse", "genai-any-agent"])
def test_real_traces_of_healthy_agents_have_no_findings(store, shared_data, name):
    import_paths(store, [str(shared_data / "traces" / name)], warn=lambda message: None)
    assert scan(store) == []


def test_real_runs_whose_first_query_failed_name_the_missing_table(store, shared_data):
    import_paths(store, [str(shared_data / "traces" / "langsmith")], warn=lambda message: None)
    tables = {finding.title.split("no such table: ")[1] for finding in scan(store)}
    assert tables == {'albums"', 'artists"', 'invoices"'}


def test_otlp_reads_back_as_the_same_spans(store, tmp_path):
    spans = list(synthetic.generate(1, 12).spans())
    write_otlp(spans, tmp_path / "traces.jsonl")
    import_paths(store, [str(tmp_path / "traces.jsonl")])
    assert {span[:15] for span in store.find()} == {span[:15] for span in spans}


@pytest.mark.parametrize("size", [50, 1001])
def test_the_big_trace_has_the_size_asked_for_and_one_fault(holding, size):
    trace = big_trace(1, size)
    assert len(trace.spans) == size
    assert [finding.span_ids for finding in scan(holding(trace.spans))] == [trace.fault_ids]
