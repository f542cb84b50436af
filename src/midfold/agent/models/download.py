"""Gets a GGUF file from the Hugging Face Hub: a published one, or else one quantised here."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from midfold.agent.models import hub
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
        try:
            return self._published() or self._quantised()
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise MidfoldError(
                f"Cannot download {self.name}: {cause}\nCheck the network (HF_ENDPOINT "
                "names a mirror), or use --model local:FILE.gguf or a hosted model."
            ) from error

    def _published(self) -> Path | None:
        """Some mirrors carry only the original."""
        if not self.published or not (file := hub.find_if_offered(*self.published)):
            return None
        self._download(self.published[0], [file], spare_share=0)
        return self.workspace / file.name

    def _quantised(self) -> Path:
        names = ["config.json", "tokenizer.json", "tokenizer_config.json", *self._shards()]
        files = [hub.find(self.publisher, name) for name in names]
        self._download(self.publisher, files, spare_share=QUANTISED_SHARE)
        target = self.workspace / "quantised.gguf"
        with self._bar("Quantising to 4 bits") as report:
            quantise(self.workspace, target, report)
        return target

    def _shards(self) -> list[str]:
        if not (index := hub.find_if_offered(self.publisher, SHARD_INDEX)):
            return ["model.safetensors"]
        shards = json.loads(index.save(self.workspace, lambda _: None).read_bytes())["weight_map"]
        return sorted({Path(shard).name for shard in shards.values()})

    def _download(self, repository: str, files: list[hub.RemoteFile], spare_share: float) -> None:
        total = sum(file.size for file in files)
        done = sum(file.received(self.workspace) for file in files)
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

            for file in files:
                file.save(self.workspace, advance)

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


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
