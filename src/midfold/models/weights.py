"""Fetches a model's weights once: a published GGUF file, or else one quantised here."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console
from rich.filesize import decimal

from midfold import home
from midfold.errors import MidfoldError
from midfold.hub import DownloadError, NotOffered, Snapshot

QUANTISED_SHARE = 0.35  # The size of the 4-bit file over that of its 16-bit source, at most.


@dataclass(frozen=True)
class Weights:
    name: str
    original: Snapshot  # The publisher's safetensors.
    published: Snapshot | None = None  # A ready GGUF file, which some mirrors lack.

    @property
    def path(self) -> Path:
        return home.cache_folder() / "models" / f"{self.name}.gguf"


SMOLLM3 = Weights(
    "SmolLM3-3B",
    original=Snapshot(
        "HuggingFaceTB/SmolLM3-3B",
        "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
        {
            "config.json": "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1",
            "tokenizer.json": "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005",
            "tokenizer_config.json": (
                "59a64b39f05ee0acf7479bbccf99a44d9e481c1a4a494eb03838ae3c35eb29be"
            ),
            "model-00001-of-00002.safetensors": (
                "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd"
            ),
            "model-00002-of-00002.safetensors": (
                "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43"
            ),
        },
        size=6_167_496_129,
    ),
    published=Snapshot(
        "ggml-org/SmolLM3-3B-GGUF",
        "main",
        {"SmolLM3-Q4_K_M.gguf": "8334b850b7bd46238c16b0c550df2138f0889bf433809008cc17a8b05761863e"},
        size=1_915_305_312,
    ),
)


def fetch(weights: Weights, console: Console) -> Path:
    """The file appears whole or not at all. An interrupted fetch keeps its finished downloads."""
    if weights.path.exists():
        return weights.path
    workspace = weights.path.with_suffix(".partial")
    lock = FileLock(weights.path.with_suffix(".lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        console.print(f"Waiting for another process, which is fetching {weights.name}.")
        held = lock.acquire()
    with held:
        if not weights.path.exists():
            try:
                _build(weights, workspace, console).replace(weights.path)
            except DownloadError as error:
                raise MidfoldError(
                    f"{error}\nCheck the network, HF_ENDPOINT and HF_TOKEN, or use "
                    "--model local:FILE.gguf or a hosted model."
                ) from error
            shutil.rmtree(workspace, ignore_errors=True)
    return weights.path


def _build(weights: Weights, workspace: Path, console: Console) -> Path:
    from midfold.models.quantise import quantise  # Slow to import, and needed once.

    if weights.published:
        try:
            [file] = _download(weights.published, 0, workspace, console).values()
            return file.resolve()
        except NotOffered as error:
            console.print(f"{error} Taking the original instead.", soft_wrap=True)
    files = _download(weights.original, QUANTISED_SHARE, workspace, console)
    quantise(files, target := workspace / "quantised.gguf", console)
    return target


def _download(
    snapshot: Snapshot, spare_share: float, workspace: Path, console: Console
) -> dict[str, Path]:
    folder = workspace.parent
    held = sum(file.lstat().st_size for file in workspace.rglob("*") if file.is_file())
    needed = int(snapshot.size * (1 + spare_share)) - held
    if (free := shutil.disk_usage(folder).free) < needed:
        raise MidfoldError(
            f"{snapshot.repository} needs {decimal(needed)} of disk space in {folder}, but "
            f"{decimal(free)} is free. Free some, or name another model with --model."
        )
    notice = f"Downloading {snapshot.repository} ({decimal(snapshot.size)}), once, into {folder}."
    console.print(notice, soft_wrap=True, markup=False)
    return snapshot.fetch(workspace)
