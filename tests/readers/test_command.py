"""`midfold import`, from paths to the store."""

import gzip
import json
import os

import pytest
from typer.testing import CliRunner

from midfold.cli.import_ import app
from midfold.traces.importing import NothingImported, import_paths
from midfold.traces.pull.server import PullError, Server
from midfold.traces.store import open_spans
from tests.readers import samples as s
from tests.readers import servers
from tests.readers.reading import TRACE, lines
from tests.support.cli import midfold


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), **options)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "hidden.json").write_text(lines(s.flat(span_id="hidden")))
    (tmp_path / "LICENSE").write_text("MIT License\n\nPermission is granted\n")
    (tmp_path / "a.json").write_text(lines(*s.numbered(2)) + '{"resourceSp')
    (tmp_path / "deep" / "b[1].gz").write_bytes(gzip.compress(s.protobuf()))
    os.mkfifo(tmp_path / "pipe")
    return tmp_path


def test_a_folder_imports_and_what_is_bad_is_named_and_counted(folder):
    result = run(folder, folder / "missing.json", "--json")
    counts = {"traces": 1, "spans": 3, "errors": 3, "duplicates": 0, "skipped": 3}
    assert (result.exit_code, json.loads(result.stdout)) == (0, counts)
    assert result.stderr.splitlines() == [
        f"Skipped {folder}/LICENSE: the text 'MIT License', not JSON (line 1).",
        f"Skipped line 3 of {folder}/a.json: JSON that is cut off.",
        f"Skipped {folder}/missing.json: No such file or directory.",
    ]


def test_importing_twice_adds_nothing_and_still_tells_the_traces(folder):
    assert run(folder / "deep").stdout == "Imported 1 span in 1 trace, with 1 error.\n"
    with open_spans() as store:
        report = import_paths(store, [folder / "deep"])
    assert (report.spans, report.duplicates, report.trace_ids) == (0, 1, {TRACE})


def test_a_trace_in_two_paths_is_counted_once(folder):
    assert json.loads(run(folder / "a.json", folder / "deep", "--json").stdout)["traces"] == 1


def test_a_linked_folder_is_read_and_a_circle_of_links_once(folder):
    (folder / "links").mkdir()
    (folder / "links" / "there").symlink_to(folder / "deep")
    (folder / "deep" / "back").symlink_to(folder / "links")
    assert run(folder / "links").stdout == "Imported 1 span in 1 trace, with 1 error.\n"


def test_progress_runs_to_the_size_of_the_files(folder):
    steps, size = [], (folder / "a.json").stat().st_size
    with open_spans() as store:
        import_paths(store, [folder / "a.json"] * 2, progress=lambda *step: steps.append(step))
    assert steps == sorted(steps)
    assert (steps[0], steps[-1]) == ((size, 2 * size), (2 * size, 2 * size))


def test_compressed_protobuf_comes_through_stdin():
    result = run("-", "--json", input=gzip.compress(s.protobuf()))
    assert json.loads(result.stdout)["spans"] == 1


def test_nothing_imported_is_a_failure_that_says_what_is_supported(tmp_path):
    (tmp_path / "[red]\x1b.json").write_text('{"\\u001b[2J": 1}')
    result = midfold("import", tmp_path, "--json")
    assert (result.returncode, json.loads(result.stdout)["skipped"]) == (1, 1)
    assert "Jaeger, Zipkin, Phoenix" in result.stderr
    assert "[red]" in result.stderr
    assert "\x1b" not in result.stderr


def test_an_empty_path_is_not_this_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with open_spans() as store, pytest.raises(NothingImported):
        import_paths(store, [""])


def test_a_pull_is_stored_under_its_address_without_the_password():
    options = ["--since", "2025-06-15", "--until", "2025-06-15 15:08", "--service", "shop"]
    with servers.serving(servers.tempo) as url:
        result = run(
            url.replace("//", "//me:hunter2@"), *options, "--header", "X-Scope-OrgID: team"
        )
    assert result.stdout.startswith("Imported 2 spans")
    with open_spans() as store:
        assert [source.name for source in store.sources()] == [url]


@pytest.mark.parametrize(
    "options",
    [["--since", "soon"], ["--since", "5"], ["--since", "1h", "--until", "2h"], ["--header", "x"]],
)
def test_wrong_usage_is_refused_before_any_request(options):
    requests = []
    with servers.serving(lambda *request: requests.append(request)) as url:
        assert run(url, *options).exit_code == 2
    assert not requests


def test_a_time_range_is_not_silently_ignored_for_files(folder):
    assert "for URLs only" in run(folder, "--since", "1h").stderr


def test_nor_for_the_url_of_a_file():
    with servers.serving(lambda *request: s.otlp()) as url:
        assert "read whole" in run(f"{url}/export.json", "--since", "1h").stderr


@pytest.mark.parametrize("url", ["http://127.0..1", "http://127.0.0.1/a?b=\x01"])
def test_a_url_that_cannot_be_sent_is_refused(url):
    with pytest.raises(PullError, match="not valid"):
        Server(url, {}, print, print)
