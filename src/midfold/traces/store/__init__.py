"""Where spans are kept. `base` says what a store offers; this is the one place that picks one."""

import os
from pathlib import Path

from midfold import home
from midfold.traces.store.base import SpanStore


def open_spans(location: str | os.PathLike[str] | None = None) -> SpanStore:
    """Open a folder or a URL. With neither, open the store that the environment names."""
    location = os.fspath(location or home.traces_location())
    from midfold.traces.store.embedded.store import EmbeddedStore

    return EmbeddedStore(Path(location).expanduser())
