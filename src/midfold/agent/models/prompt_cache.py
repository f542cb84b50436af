"""Carries the local model's newest prompt over to the next process.

Reading the prompt is most of a CPU's work. The next `ask` starts with the same instructions, and
a resumed conversation with the same history. The file holds a conversation's text, so it lives
with the user's data. It only ever saves time: any failure here is passed over.
"""

import hashlib
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from midfold import home

PATIENCE_SECONDS = 10


def folder() -> Path:
    return home.data_folder() / "prompt-cache"


def clear() -> None:
    shutil.rmtree(folder(), ignore_errors=True)


@contextmanager
def kept(server: httpx2.Client, weights: Path) -> Iterator[None]:
    file = weights.stat()
    name = hashlib.sha256(f"{weights.name!a} {file.st_size} {file.st_mtime}".encode()).hexdigest()
    with suppress(httpx2.HTTPError):
        _slot(server, "restore", name)
    try:
        yield
    finally:
        with suppress(httpx2.HTTPError, OSError):
            _save(server, name)


def _save(server: httpx2.Client, name: str) -> None:
    folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = folder() / secrets.token_hex(8)
    try:
        _slot(server, "save", draft.name)
        draft.replace(folder() / name)
    finally:
        for other in folder().iterdir():
            if other.name != name:
                other.unlink()


def _slot(server: httpx2.Client, action: str, name: str) -> None:
    url = f"/slots/0?action={action}"
    server.post(url, json={"filename": name}, timeout=PATIENCE_SECONDS).raise_for_status()
