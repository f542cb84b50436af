"""Gets a GGUF file from the Hugging Face Hub: a published one, or else one quantised here."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils.tqdm import tqdm
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from midfold.agent.models.quantise import quantise
from midfold.errors import MidfoldError

SHARD_INDEX = "model.safetensors.index.json"
QUANTISED_SHARE = 0.35  # The size of the 4-bit file over that of its 16-bit source, at most.


@dataclass(frozen=True)
class Download:
    name: str
    publisher: str
    published: tuple[str, str] | None
    workspace: Path
    console: Console

    def run(self) -> Path:

        for stale in self.workspace.glob(".cache/**/*.incomplete"):
            stale.unlink()
        try:
            return self._published() or self._quantised()
        except (
            httpx2.HTTPError,
            HfHubHTTPError,
            EntryNotFoundError,
            OfflineModeIsEnabled,
        ) as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise MidfoldError(
                f"Cannot download {self.name}: {cause}\nCheck the network (HF_ENDPOINT "
                "names a mirror), or use --model local:FILE.gguf or a hosted model."
            ) from error

    def _published(self) -> Path | None:
        """Some mirrors carry only the original."""
        if not self.published or not _is_offered(*self.published):
            return None
        repository, name = self.published
        self._download(repository, [name], spare_share=0)
        return self.workspace / name

    def _quantised(self) -> Path:

        names = ["config.json", "tokenizer.json", "tokenizer_config.json", *self._shards()]
        self._download(self.publisher, names, spare_share=QUANTISED_SHARE)
        target = self.workspace / "quantised.gguf"
        with self._bar("Quantising to 4 bits") as report:
            quantise(self.workspace, target, report)
        return target

    def _shards(self) -> list[str]:
        if not _is_offered(self.publisher, SHARD_INDEX):
            return ["model.safetensors"]
        index = self._get(self.publisher, SHARD_INDEX, lambda _: None)
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))

    def _download(self, repository: str, names: list[str], spare_share: float) -> None:

        urls = {name: hf_hub_url(repository, name) for name in names}
        sizes = {name: get_hf_file_metadata(url).size or 0 for name, url in urls.items()}
        total = sum(sizes.values())
        done = sum(size for name, size in sizes.items() if (self.workspace / name).exists())
        self._check_space(total - done + int(total * spare_share))
        self.console.print(
            f"Downloading {self.name} ({_size(total)}) from {repository}, once. "
            f"It is kept in {self.workspace.parent}.",
            soft_wrap=True,
        )
        with self._bar("Downloading") as report:

            def advance(received: int) -> None:
                nonlocal done
                done += received
                report(min(done, total), total)

            for name in names:
                self._get(repository, name, advance)

    def _get(self, repository: str, name: str, advance: Callable[[int], None]) -> Path:

        class Relay(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

            def update(self, n: float | None = 1) -> None:
                advance(int(n or 0))

        return Path(hf_hub_download(repository, name, local_dir=self.workspace, tqdm_class=Relay))

    def _check_space(self, needed: int) -> None:
        folder = self.workspace.parent
        if (free := shutil.disk_usage(folder).free) < needed:
            raise MidfoldError(
                f"{self.name} needs {_size(needed)} of disk space in {folder}, but "
                f"{_size(free)} is free. Free some, or name another model with --model."
            )

    @contextmanager
    def _bar(self, title: str) -> Iterator[Callable[[int, int], None]]:
        columns = TextColumn(title), BarColumn(), DownloadColumn(), TimeRemainingColumn()
        with Progress(*columns, console=self.console) as progress:
            task = progress.add_task(title, total=None)
            yield lambda done, total: progress.update(task, completed=done, total=total)


def _is_offered(repository: str, name: str) -> bool:

    try:
        get_hf_file_metadata(hf_hub_url(repository, name))
    except HfHubHTTPError as error:
        if error.response.status_code in (401, 403, 404):
            return False
        raise
    return True


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
