"""Pinned files from the Hugging Face Hub.

The Hub's client brings tokens, mirrors, offline mode and retries. It checks only a file's size,
so the checksum is checked here. It is slow to import, so that waits until a file is needed.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from midfold.errors import MidfoldError


class DownloadError(MidfoldError):
    pass


class NotOffered(DownloadError):
    """The hub answered, but does not have the file that was pinned."""


@dataclass(frozen=True)
class Snapshot:
    repository: str
    revision: str
    checksums: Mapping[str, str]  # SHA-256, by file name
    size: int  # of all the files, in bytes

    def fetch(self, cache: Path) -> dict[str, Path]:
        """Each file's path, by its name. What is in the cache needs no network."""
        return {
            name: self._cached(name, cache) or self._download(name, cache)
            for name in self.checksums
        }

    def _cached(self, name: str, cache: Path) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        revisions = (self.revision, "main")
        cached = (try_to_load_from_cache(self.repository, name, cache, it) for it in revisions)
        for path in (cache / name, *(Path(it) for it in cached if isinstance(it, str))):
            if path.is_file() and self._verify(name, path):
                return path
        return None

    def _download(self, name: str, cache: Path) -> Path:
        if self.revision != "main":
            with suppress(NotOffered):  # Some mirrors have only `main`. The checksum still holds.
                return self._download_at(self.revision, name, cache)
        return self._download_at("main", name, cache)

    def _download_at(self, revision: str, name: str, cache: Path) -> Path:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import HfHubHTTPError

        problem = f"Cannot download {name} of {self.repository}"
        try:
            path = Path(hf_hub_download(self.repository, name, revision=revision, cache_dir=cache))
        except Exception as error:  # The client has no common base for its errors.
            cause = error if isinstance(error, HfHubHTTPError) else error.__cause__ or error
            if isinstance(cause, HfHubHTTPError):
                status = cause.response.status_code
                kind = NotOffered if status in (401, 403, 404) else DownloadError
                raise kind(f"{problem}: the hub answered {status}.") from error
            reason = str(cause).partition("\n")[0].rstrip(".") or type(cause).__name__
            raise DownloadError(f"{problem}: {reason}.") from error
        if not self._verify(name, path):
            raise NotOffered(f"{problem}: what the hub sent has the wrong checksum.")
        return path

    def _verify(self, name: str, path: Path) -> bool:
        """Deletes a wrong file, which the client would otherwise return again."""
        with path.open("rb") as file:
            is_right = hashlib.file_digest(file, "sha256").hexdigest() == self.checksums[name]
        if not is_right:
            path.resolve().unlink()
            path.unlink(missing_ok=True)
        return is_right
