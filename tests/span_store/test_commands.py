"""`midfold sql` and `midfold prune`."""

import json
import time

import pytest
from typer.testing import CliRunner

from midfold.cli.main import app
from midfold.errors import MidfoldError
from midfold.traces.store import open_spans
from tests.readers import samples
from tests.span_store.backends import SAMPLE, span
from tests.support.cli import midfold


def run(*arguments, **options):
    return CliRunner().invoke(app, arguments, catch_exceptions=False, **options)


@pytest.fixture(autouse=True)
def imported(home, tmp_path):
    with open_spans() as store:
        store.add(SAMPLE, source=str(tmp_path / "exports" / "old.json"))
        store.add([span(name="[red]\x1b[2J", start_ns=time.time_ns())], source="otlp")


def test_json_keeps_columns_that_share_a_name():
    query = "SELECT span_id AS id, trace_id AS id FROM spans WHERE is_error"
    assert json.loads(run("sql", "-", "--json", input=query).stdout) == [
        {"id": "b1", "id_1": "bb22"}
    ]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_query_on_stdin_may_be_saved_as_windows_does(encoding):
    result = run("sql", "-", "--json", input="SELECT 'où' AS word".encode(encoding))
    assert json.loads(result.stdout) == [{"word": "où"}]


def test_a_table_shows_span_text_as_text():
    lines = run("sql", "SELECT name, model FROM spans WHERE source = 'otlp'").stdout.splitlines()
    assert lines[2].split() == ["[red]\\x1b[2J", "NULL"]


def test_a_long_table_says_what_it_left_out():
    assert "first 200 rows" in run("sql", "FROM range(201)").stderr
    assert len(json.loads(run("sql", "FROM range(201)", "--json").stdout)) == 201


def test_a_refused_query_is_one_line_and_status_1():
    result = midfold("sql", "DROP TABLE spans")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)


def test_prune_alone_lists_the_imports_and_deletes_nothing():
    assert "otlp" in run("prune").stdout
    assert [source["spans"] for source in json.loads(run("prune", "--json").stdout)] == [4, 1]


def test_prune_by_age():
    assert run("prune", "--older-than", "1d", "--dry-run").stdout.startswith("Would delete 4 spans")
    assert json.loads(run("prune", "--older-than", "1d", "--json").stdout) == {
        "traces": 3,
        "spans": 4,
    }
    assert run("prune", "--older-than", "30").exit_code == 2


def test_prune_by_a_folder_above_the_import(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for unknown in ("export", ""):
        with pytest.raises(MidfoldError, match="Nothing was imported from"):
            run("prune", "--import", unknown)
    assert run("prune", "--import", "exports").stdout == "Deleted 4 spans of 3 traces.\n"


def test_pruning_a_folder_spares_what_was_imported_from_beside_it(tmp_path, monkeypatch):
    (tmp_path / "beside.json").write_text(json.dumps(samples.flat()))
    (tmp_path / "exports").mkdir()
    monkeypatch.chdir(tmp_path / "exports")
    run("import", "../beside.json")
    assert run("prune", "--import", ".").stdout == "Deleted 4 spans of 3 traces.\n"
    assert run("prune", "--import", "../beside.json").stdout == "Deleted 1 span of 1 trace.\n"


def test_prune_takes_a_url_as_it_was_typed_and_never_shows_its_password():
    with open_spans() as store:
        store.add([span("pulled")], source="http://localhost:6006")
    typed = "http://me:hunter2@localhost:6006/"
    assert run("prune", "--import", typed).stdout == "Deleted 1 span of 1 trace.\n"
    with pytest.raises(MidfoldError, match="from 'http://localhost:6006'"):
        run("prune", "--import", typed)
