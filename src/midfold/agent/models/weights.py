"""Fetches a model's weights once. After that, nothing here touches the network."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console

from midfold import home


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
                _download(weights, console)
    return weights.path


def _download(weights: Weights, console: Console) -> None:
    from midfold.agent.models.download import Download  # Slow to import, and needed once.

    workspace = weights.path.with_suffix(".partial")
    download = Download(weights.name, weights.publisher, weights.published, workspace, console)
    download.run().replace(weights.path)
    shutil.rmtree(workspace, ignore_errors=True)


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
