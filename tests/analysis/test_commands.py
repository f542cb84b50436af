import json

import pytest
from typer.testing import CliRunner

from midfold.cli.main import app
from midfold.memory.settings import open_memory
from midfold.traces import synthetic
from midfold.traces.synthetic.faults import FAULTY_REQUESTS
from tests.analysis.building import chain, in_a_row, span
from tests.support.cli import midfold
from tests.support.otlp import write_otlp


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def traces_file(tmp_path):
    write_otlp(synthetic.generate(1, 40).spans(), tmp_path / "traces.jsonl")
    return tmp_path / "traces.jsonl"


def test_scan_of_a_path_is_about_that_file_only(holding, traces_file):
    holding([span("other", error="elsewhere")])
    report = json.loads(run("scan", traces_file, "--json"))
    assert tuple(finding["kind"] for finding in report["findings"]) == tuple(FAULTY_REQUESTS)
    assert {"title", "count", "span_ids"} < set(report["findings"][0])
    assert report["models"][0]["model"] == "gpt-4o"
    text = run("scan")
    assert all(part in text for part in ("elsewhere", "Where the time goes", "Slow: ", "gpt-4o"))


def test_scan_marks_what_was_seen_before(holding):
    holding([span("a", name="pay", error="timeout after 31s")])
    [finding] = json.loads(run("scan", "--json"))["findings"]
    assert finding["seen"] is None
    with open_memory() as memory:
        signatures = [finding["signature"]]
        memory.record_finding("Pool.", conversation="checkout timeouts", signatures=signatures)
    assert ", in 'checkout timeouts'" in run("scan")


def test_scan_compares_two_traces(holding):
    holding([span("a", ms=50), span("db", "a", 0, 40), span("a", trace="t2")])
    [row] = json.loads(run("scan", "--compare", "t1", "--compare", "t2", "--json"))["differences"]
    assert (row["name"], row["calls"], row["critical_ns"]) == ("db", [1, 0], [40e6, 0])
    assert "Typical: " in run("scan", "--compare", "t1")


def test_scan_of_an_empty_store():
    assert json.loads(run("scan", "--json"))["findings"] == []


def test_show_draws_bars_in_proportion(holding):
    holding([span("root", ms=100), span("a", "root", 0, 50), span("b", "root", 50, 50, error="no")])
    root, a, b = [line for line in run("show", "t").splitlines() if "ms  " in line][1:]
    assert root.count("█") == 2 * a.count("█") == 2 * b.count("█")
    assert b.index("█") == a.rindex("█") + 1
    assert b.startswith("└ ✗ b")


def test_show_prunes_a_large_trace_unless_asked_for_all(holding):
    holding([span("root", ms=9000)], in_a_row(300, "get"))
    assert "+299 more like it" in run("show", "t1")
    assert run("show", "t1", "--all").count("get-") == 300


def test_show_marks_broken_records_and_survives_depth(holding):
    holding(chain(5000), [span("x", "lost"), span("y", "y"), span("z", "s0", -50, None)])
    text = run("show", "t1")
    assert all(m in text for m in ("parent missing", "parent cycle", "no end time", "clock skew"))


def test_show_prints_a_span_in_full(holding):
    prompt = "word " * 5000
    holding([span("abc123", input=prompt, attributes={"db.system": "redis"})])
    text = run("show", "abc")
    assert prompt in text
    assert "db.system  redis" in text


def test_span_text_stays_text(holding):
    name = "[red]a\x1b[2J\nb"
    holding([span("s", name=name, service=name, error=name, attributes={name: name}, input=name)])
    for text in (run("show", "t1"), run("show", "s"), run("scan")):
        assert "[red]a" in text
        assert "\x1b" not in text


def test_an_unknown_id_is_one_line():
    result = midfold("show", "nothing")
    assert result.returncode == 1
    assert result.stderr == "midfold: No trace or span has an id that starts with nothing.\n"
