import json

from typer.testing import CliRunner

from midfold.cli.main import app
from midfold.traces import describe
from midfold.traces.store import open_spans

IDS = {"trace_id": "ab" * 16, "span_id": "cd" * 8, "service": "shop"}
START = 1_750_000_000 * 10**9


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_a_folders_logs_are_imported_shown_with_their_span_and_pruned(tmp_path):
    span = IDS | {"name": "pay", "start_ns": START, "duration_ms": 50}
    line = IDS | {"time": START + 12_000_001, "level": "warn", "msg": "card\x1b[2J declined"}
    other = line | {"span_id": "ef" * 8, "msg": "of another span"}
    (folder := tmp_path / "capture").mkdir()
    (folder / "a").write_text(json.dumps(span))
    (folder / "b").write_text(json.dumps([line | {"attempt": 2}, other]))
    assert "Imported 2 log records." in run("import", folder)
    again = json.loads(run("import", folder / "b", "--json"))
    assert (again["logs"], again["duplicate_logs"]) == (0, 2)

    with open_spans() as store:
        detail = describe.span(store, IDS["span_id"], max_tokens=1000)
    assert 'log +12ms WARN="card\\u001b[2J declined attempt=2"' in detail
    for text in (detail, run("show", IDS["span_id"])):
        assert "declined" in text
        assert "another span" not in text and "\x1b" not in text

    assert "Deleted 2 log records." in run("prune", "--import", folder)
    assert json.loads(run("prune", "--json")) == []
