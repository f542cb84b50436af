"""Where Midfold keeps its data. Nothing here creates a folder."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    home = os.environ.get("MIDFOLD_HOME")
    return Path(home).expanduser() if home else platformdirs.user_data_path("midfold", False)


def cache_folder() -> Path:
    """For downloaded models, which outlive any one home."""
    return platformdirs.user_cache_path("midfold", False)


def store_location() -> str:
    """The database of conversations and memory: a file path or a URL."""
    return os.environ.get("MIDFOLD_STORE") or str(data_folder() / "midfold.db")


def traces_location() -> str:
    """The span store: a folder or a URL."""
    return os.environ.get("MIDFOLD_TRACES") or str(data_folder() / "traces")
