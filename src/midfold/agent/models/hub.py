"""Reads public files from the Hugging Face Hub.

Its own client would add 25 MB to the install, and cannot go on with a file that was interrupted.
"""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx2

ATTEMPTS = 4
TIMEOUT = httpx2.Timeout(30, read=300)  # A mirror may fetch a file before it answers.
UNCOMPRESSED = {"Accept-Encoding": "identity"}  # so that sizes and offsets are the file's own


@dataclass(frozen=True)
class RemoteFile:
    url: str
    name: str
    size: int
    version: str

    def received(self, folder: Path) -> int:
        paths = (folder / self.name, self._partial(folder))
        return next((path.stat().st_size for path in paths if path.exists()), 0)

    def save(self, folder: Path, advance: Callable[[int], None]) -> Path:
        """Fetch what is still missing. The file takes its name only once it is whole."""
        path, partial = folder / self.name, self._partial(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for attempts_left in reversed(range(ATTEMPTS)):
            if path.exists():
                break
            try:
                self._append(partial, advance)
                partial.replace(path)
            except httpx2.TransportError:
                if not attempts_left:
                    raise
        return path

    def _partial(self, folder: Path) -> Path:
        return folder / f"{self.name}.{hashlib.sha256(self.version.encode()).hexdigest()[:12]}.part"

    def _append(self, partial: Path, advance: Callable[[int], None]) -> None:
        with partial.open("ab") as file:
            start = file.tell()
            if 0 < self.size == start:
                return
            headers = UNCOMPRESSED | ({"Range": f"bytes={start}-"} if start else {})
            with httpx2.stream(
                "GET", self.url, headers=headers, follow_redirects=True, timeout=TIMEOUT
            ) as response:
                if response.raise_for_status().status_code != httpx2.codes.PARTIAL_CONTENT:
                    advance(-start)
                    file.truncate(0)
                for chunk in response.iter_bytes():
                    advance(file.write(chunk))
            file.flush()
            os.fsync(file.fileno())
        if partial.stat().st_size < self.size:
            raise httpx2.ReadError(f"{self.name} was cut short")


def find(repository: str, name: str) -> RemoteFile:
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        raise httpx2.ConnectError("HF_HUB_OFFLINE is set")
    hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    url = f"{hub.rstrip('/')}/{repository}/resolve/main/{name}"
    response = httpx2.head(url, headers=UNCOMPRESSED, follow_redirects=True, timeout=TIMEOUT)
    headers = response.raise_for_status().headers
    return RemoteFile(url, name, int(headers.get("Content-Length", 0)), headers.get("ETag", ""))


def find_if_offered(repository: str, name: str) -> RemoteFile | None:
    try:
        return find(repository, name)
    except httpx2.HTTPStatusError as error:
        if error.response.status_code in (401, 403, 404):
            return None
        raise
