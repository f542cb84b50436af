"""Carries the local model's newest prompt over to the next process.

Reading the prompt is most of a CPU's work. The next `ask` starts with the same instructions, and
a resumed conversation with the same history. The file holds a conversation's text, so it lives
with the user's data, for their eyes alone. It only saves time: a failure to keep it is passed over.
"""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from midfold.home import CACHE_GENERATION, private_folder, prompt_cache_folder

TIMEOUT_SECONDS = 10


@contextmanager
def persisted(server: httpx2.Client, weights: Path) -> Iterator[None]:
    file = weights.stat()
    name = hashlib.sha256(f"{weights.name!a} {file.st_size} {file.st_mtime}".encode()).hexdigest()
    generation = None
    with suppress(httpx2.HTTPError, OSError):
        generation = _generation()
        _slot(server, "restore", name)
    try:
        yield
    finally:
        with suppress(httpx2.HTTPError, OSError):
            _save(server, name, generation)


def _generation() -> bytes:
    file = private_folder(prompt_cache_folder()) / CACHE_GENERATION
    with suppress(FileExistsError):
        file.touch(mode=0o600, exist_ok=False)
        file.write_bytes(secrets.token_bytes())
    return file.read_bytes()


def _save(server: httpx2.Client, name: str, generation: bytes | None) -> None:
    folder = prompt_cache_folder()
    draft = folder / secrets.token_hex(8)
    try:
        draft.touch(mode=0o600)
        if _generation() == generation:  # Clearing it later takes the draft's folder away.
            _slot(server, "save", draft.name)
            draft.replace(folder / name)
    finally:
        for other in folder.iterdir():
            if other.name not in (name, CACHE_GENERATION):
                other.unlink()


def _slot(server: httpx2.Client, action: str, name: str) -> None:
    url = f"/slots/0?action={action}"
    server.post(url, json={"filename": name}, timeout=TIMEOUT_SECONDS).raise_for_status()
