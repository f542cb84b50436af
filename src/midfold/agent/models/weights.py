"""Fetches a model's weights once. After that, nothing here touches the network."""

import io
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from midfold import home
from midfold.errors import MidfoldError

QUANTISED_SHARE = 0.35  # The size of the 4-bit file over that of its 16-bit source, at most.


@dataclass(frozen=True)
class Weights:
    name: str
    publisher: str  # The repository of the original safetensors.
    published: tuple[str, str] | None = None  # The repository and name of a ready GGUF file.

    @property
    def path(self) -> Path:
        return home.cache_folder() / "models" / f"{self.name}.gguf"


SMOLLM3 = Weights(
    "SmolLM3-3B", "HuggingFaceTB/SmolLM3-3B", ("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf")
)


def fetch(weights: Weights, console: Console) -> Path:
    """The file appears whole or not at all. An interrupted fetch keeps its finished downloads."""
    if not weights.path.exists():
        weights.path.parent.mkdir(parents=True, exist_ok=True)
        with _alone(weights, console):
            if not weights.path.exists():
                workspace = weights.path.with_suffix(".partial")
                _Fetch(weights, workspace, console).run().replace(weights.path)
                shutil.rmtree(workspace, ignore_errors=True)
    return weights.path


@contextmanager
def _alone(weights: Weights, console: Console) -> Iterator[None]:
    lock = FileLock(weights.path.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        console.print(f"Waiting for another process, which is fetching {weights.name}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class _Fetch:
    weights: Weights
    workspace: Path
    console: Console

    def run(self) -> Path:
        import httpx2
        from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, OfflineModeIsEnabled

        for stale in self.workspace.glob(".cache/**/*.incomplete"):
            stale.unlink()
        try:
            try:
                published = self._published()
            except (HfHubHTTPError, EntryNotFoundError):  # Some mirrors carry only the original.
                published = None
            return published or self._quantised()
        except (
            httpx2.HTTPError,
            HfHubHTTPError,
            EntryNotFoundError,
            OfflineModeIsEnabled,
        ) as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise MidfoldError(
                f"Cannot download {self.weights.name}: {cause}\nCheck the network (HF_ENDPOINT "
                "names a mirror), or use --model local:FILE.gguf or a hosted model."
            ) from error

    def _published(self) -> Path | None:
        if not self.weights.published:
            return None
        repository, name = self.weights.published
        self._download(repository, [name], spare_share=0)
        return self.workspace / name

    def _quantised(self) -> Path:
        from midfold.agent.models.quantise import quantise

        names = ["config.json", "tokenizer.json", "tokenizer_config.json", *self._shards()]
        self._download(self.weights.publisher, names, spare_share=QUANTISED_SHARE)
        target = self.workspace / "quantised.gguf"
        with self._bar("Quantising to 4 bits") as report:
            quantise(self.workspace, target, report)
        return target

    def _shards(self) -> list[str]:
        from huggingface_hub.errors import HfHubHTTPError

        try:
            index = self._get(
                self.weights.publisher, "model.safetensors.index.json", lambda _: None
            )
        except HfHubHTTPError:
            return ["model.safetensors"]
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))

    def _download(self, repository: str, names: list[str], spare_share: float) -> None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        urls = {name: hf_hub_url(repository, name) for name in names}
        sizes = {name: get_hf_file_metadata(url).size or 0 for name, url in urls.items()}
        total = sum(sizes.values())
        done = sum(size for name, size in sizes.items() if (self.workspace / name).exists())
        self._check_space(total - done + int(total * spare_share))
        self.console.print(
            f"Downloading {self.weights.name} ({_size(total)}) from {repository}, once. "
            f"It is kept in {self.weights.path.parent}.",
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
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.tqdm import tqdm

        class Relay(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **options | {"file": io.StringIO(), "disable": True})

            def update(self, n: float | None = 1) -> None:
                advance(int(n or 0))

        return Path(hf_hub_download(repository, name, local_dir=self.workspace, tqdm_class=Relay))

    def _check_space(self, needed: int) -> None:
        folder = self.weights.path.parent
        if (free := shutil.disk_usage(folder).free) < needed:
            raise MidfoldError(
                f"{self.weights.name} needs {_size(needed)} of disk space in {folder}, but "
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
