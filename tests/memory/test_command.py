import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from midfold import Memory, MidfoldError, Session
from midfold.analyst.conversations import Conversations, Turn
from midfold.cli.main import app
from midfold.store import open_database
from tests.support.cli import midfold
from tests.support.messages import chat, tool_step


def memory(*arguments, input=None):
    result = CliRunner().invoke(
        app, ["memory", *map(str, arguments)], input, catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_notes_are_added_superseded_listed_searched_and_forgotten():
    old = memory("add", "The pool", "holds 10").strip()
    new = memory("add", "-", "--supersedes", old, "--json", input="The pool holds 50\n")["id"]
    assert f"superseded by {new}" in memory("list")
    assert [hit["text"] for hit in memory("search", "pools", "--json")] == ["The pool holds 50"]
    assert memory("forget", new) == f"Forgot {new}.\n"
    assert [entry["id"] for entry in memory("list", "--json")] == [old]


def test_the_scope_comes_from_the_flag_or_the_environment(monkeypatch):
    memory("add", "ours", "--scope", "checkout")
    assert memory("list", "--json") == []
    monkeypatch.setenv("MIDFOLD_SCOPE", "checkout")
    assert "ours" in memory("list")


def test_text_cannot_drive_the_terminal():
    memory("add", "[red]alert\x1b[2J")
    assert "[red]alert\\x1b[2J" in memory("search", "alert")


def test_an_export_imports_elsewhere_unchanged(home, tmp_path):
    with Memory(home / "midfold.db") as stored:
        stored.index("monday", chat("line\u2028break \x00 \ud800", "naïve"))
        stored.record_finding("found", conversation="monday", span_ids=["a1"], signatures=["A"])
        stored.remember("new", supersedes=stored.remember("old"))
    memory("export", tmp_path / "all.jsonl")
    for expected in ({"imported": 5, "duplicates": 0}, {"imported": 0, "duplicates": 5}):
        assert memory("import", tmp_path / "all.jsonl", "--scope", "b", "--json") == expected
    assert memory("export", "--scope", "b").replace('"b"', '"default"') == memory("export")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ['{"text": "café"}\r\n\r\n', '[\n  {"text": "café"}\n]'])
def test_a_file_written_by_hand_imports(text, encoding):
    memory("import", "-", input=text.encode(encoding))
    assert [entry["text"] for entry in memory("list", "--json")] == ["café"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("oops", "not JSON"),
        ("7", "An entry is an object"),
        ('{"text": 7}', "`text`.*valid string"),
        ('{"text": "x", "kind": "rule"}', "`kind`.*'note'"),
        ('{"text": "x", "kind": "message"}', "position"),
        ('{"text": "x", "span_ids": [1]}', "`span_ids`.*valid string"),
        ('{"text": "x", "date": "Monday"}', "Monday"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported(line, cause):
    with pytest.raises(MidfoldError, match=f"line 2.*{cause}"):
        memory("import", "-", input=f'{{"text": "fine"}}\n{line}\n')
    assert memory("list", "--json") == []


def test_forgetting_a_conversation_erases_its_turns_and_its_log_too(home, monkeypatch):
    with closing(open_database(home / "midfold.db")) as database:
        saved, stored = Conversations(database), Memory(database)
        for name, secret in [("monday", "qxjvkwh"), ("tuesday", "harmless")]:
            saved.save(saved.open(name).name, Turn(secret))
            child = saved.open_child(name).name
            saved.save(child, Turn(secret))
            Session(500, store=database, memory=stored, name=name).fit(chat(secret))
            Session(500, store=database, name=child).fit(chat(secret))

        with monkeypatch.context() as patch, pytest.raises(MidfoldError, match="monday"):
            patch.setenv("MIDFOLD_SCOPE", "other")
            memory("forget", "--conversation", "monday")
        assert memory("forget", "--conversation", "monday", "--json") == {"forgotten": 1}

        on_disk = b"".join(path.read_bytes() for path in home.glob("midfold.db*"))
        assert [word in on_disk for word in (b"qxjvkwh", b"monday", b"harmless")] == [0, 0, 1]
        assert [conversation.name for conversation in saved.all()] == ["tuesday"]


def test_forgetting_an_entry_takes_its_twins_and_its_quotations(home):
    with Memory(home / "midfold.db") as stored:
        note = stored.get(stored.remember("The vault phrase is axolotl"))
        stored.index("monday", chat("Remember that the vault phrase is axolotl."))
    history = [*chat("Look it up."), *tool_step(note.quote())]
    Session(2_000, store=home / "midfold.db", name="friday").fit(history)
    assert "and 1 entry that said the same" in memory("forget", note.id)
    assert b"axolotl" not in b"".join(path.read_bytes() for path in home.glob("midfold.db*"))


def test_an_unknown_id_fails_and_a_missing_one_is_wrong_usage():
    unknown = midfold("memory", "forget", "note-unknown")
    assert (unknown.returncode, len(unknown.stderr.splitlines())) == (1, 1)
    assert "No entry has the id" in unknown.stderr
    assert CliRunner().invoke(app, ["memory", "forget"]).exit_code == 2
