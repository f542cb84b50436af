from tests.docs.examples import run_examples


def test_the_manuals_example_brings_monday_to_friday(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = run_examples("docs/memory.md")
    assert (variables["hit"].conversation, variables["hit"].position) == ("monday", 1)
    assert "req-88213" in str(variables["view"].messages)
    assert variables["memory"].search("req-88213") == []
