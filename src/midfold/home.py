"""Where Midfold keeps its data, and how it is kept from the machine's other users."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

# A file with a random value, which lasts until the prompt cache is cleared.
CACHE_GENERATION = "generation"


def data_folder() -> Path:
    if home := os.environ.get("MIDFOLD_HOME"):
        return Path(home).expanduser()
    import platformdirs  # Not at the top: the engine loads this file, and no dependency.

    return platformdirs.user_data_path("midfold", False)


def cache_folder() -> Path:
    """For downloaded models, which outlive any one home."""
    import platformdirs

    return platformdirs.user_cache_path("midfold", False)


def prompt_cache_folder() -> Path:
    return data_folder() / "prompt-cache"


def clear_prompt_cache() -> None:
    """A model that is open now, in any process, will not write its prompt back."""
    with suppress(FileNotFoundError, ImportError):  # The engine alone has no home.
        (prompt_cache_folder() / CACHE_GENERATION).unlink(missing_ok=True)
        shutil.rmtree(prompt_cache_folder())


def store_location() -> str:
    """The database of conversations and memory: a file path or a URL."""
    return os.environ.get("MIDFOLD_STORE") or str(data_folder() / "midfold.db")


def traces_location() -> str:
    """The span store: a folder or a URL."""
    return os.environ.get("MIDFOLD_TRACES") or str(data_folder() / "traces")


def private_folder(path: Path) -> Path:
    """Create it, and each missing parent, for the owner alone. What exists keeps its mode."""
    for folder in reversed([path, *path.parents]):
        if not folder.is_dir():
            folder.mkdir(0o700, exist_ok=True)
    return path


def private_file(path: Path) -> Path:
    """The same for an empty file. One that exists is not opened, which would drop its locks."""
    private_folder(path.parent)
    if not path.exists():
        with suppress(FileExistsError):
            path.resolve().touch(0o600, exist_ok=False)
    return path
