import sys
import traceback
from pathlib import Path

import pytest

from midfold.store import open_database
from midfold.store.database import StoreError


@pytest.mark.parametrize(
    "location",
    [
        "mysql://ann:s3cret@127.0.0.1/db",
        Path("mysql://ann:s3cret@127.0.0.1/db"),
        "postgresql+psycopg://ann:s3cret@127.0.0.1/db",
        "host=127.0.0.1 password=s3cret",
        '"postgresql://ann:s3cret@127.0.0.1:1/db"',
        "",
        7,
    ],
)
def test_what_is_neither_a_path_nor_a_known_url_makes_no_file(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreError, match="A store is a file path") as caught:
        open_database(location)
    assert "s3cret" not in str(caught.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("password", ["s3c@ret", "s3c/ret", "s3c%ret", "s3c ret", "12/s3c"])
def test_a_malformed_url_is_explained_and_never_quoted(password):
    with pytest.raises(StoreError, match="write @ as %40") as caught:
        open_database(f"postgresql://ann:{password}@127.0.0.1/db")
    assert "s3c" not in "".join(traceback.format_exception(caught.value))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "midfold.store.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(StoreError, match=r"midfold\[postgres\]"):
        open_database("postgresql://127.0.0.1/db")


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes\n" * 100)
    with pytest.raises(StoreError, match=r"notes\.txt: file is not a database"):
        open_database(path)
    assert path.read_text() == "my notes\n" * 100
