"""`midfold sql` and `midfold prune`."""

import json
import time

import pytest
from typer.testing import CliRunner

from midfold.cli.main import app
from midfold.errors import MidfoldError
from midfold.memory.settings import open_memory
from midfold.traces.store import open_spans
from tests.readers import samples
from tests.span_store.backends import SAMPLE, as_first_release, span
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
        "kept": 0,
        "forgotten": 0,
        "conversations": [],
    }
    assert run("prune", "--older-than", "30").exit_code == 2


def test_a_chat_with_no_clock_has_no_age(tmp_path):
    chat = tmp_path / "chat.json"
    said = [{"role": "user", "content": "Any tea?"}, {"role": "assistant", "content": "Assam."}]
    chat.write_text(json.dumps({"messages": said}))
    run("import", str(chat))
    assert "1970-" not in run("prune").stdout
    assert run("prune", "--older-than", "1d").stdout == "Deleted 4 spans of 3 traces.\n"
    assert run("prune", "--import", str(chat)).stdout == "Deleted 2 spans of 1 trace.\n"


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


@pytest.mark.parametrize("age", ["6m", "6M", "1.5 m"])
def test_an_age_that_may_mean_months_is_refused(age):
    result = run("prune", "--older-than", age)
    assert (result.exit_code, "ambiguous" in result.stderr) == (2, True)
    assert run("prune", "--older-than", "6min").stdout == "Deleted 4 spans of 3 traces.\n"


def test_an_import_of_nothing_new_is_listed_and_keeps_its_spans(tmp_path):
    with open_spans() as store:
        store.add(SAMPLE[:2], source="again")
    listed = json.loads(run("prune", "--json").stdout)
    assert [(row["spans"], row["repeats"]) for row in listed] == [(4, 0), (0, 2), (1, 0)]
    result = run("prune", "--import", str(tmp_path / "exports"))
    assert result.stdout.splitlines() == [
        "Deleted 2 spans of 2 traces.",
        "Another import also brought 2 spans, which will stay.",
    ]
    assert not result.stderr


def test_a_store_of_format_1_opens_and_prune_says_what_it_cannot_know(home):
    as_first_release(home / "traces")
    with open_spans() as store:
        assert store.add(SAMPLE, source="later").duplicates == 4
    assert "only the first import" in run("prune", "--import", "otlp", "--dry-run").stderr
    assert json.loads(run("prune", "--import", str(home.parent), "--json").stdout)["kept"] == 4


def test_memory_forgets_what_it_copied_from_pruned_spans_in_every_scope():
    gone, kept = "5fb397be34d26b51", "9a1c44e07b3f82d6"
    with open_spans() as store:
        store.add([span("t1", gone)], source="gone")
        store.add([span("t2", kept)], source="kept")
    with open_memory(scope="team") as memory:
        for id in (gone, kept):
            memory.index(id[:4], [{"role": "assistant", "content": f"Span {id} holds a passport."}])
        run("prune", "--import", "gone", "--dry-run")
        assert len(memory.search("passport")) == 2
        assert "Memory forgot 1 of" in run("prune", "--import", "gone").stdout
        assert [kept in entry.text for entry in memory.export()] == [True]
