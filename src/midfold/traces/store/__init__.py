"""Where spans are kept. This is the one place that picks a backend."""

import os
import re
from pathlib import Path

from midfold import home
from midfold.store.database import StoreError
from midfold.traces.store.span_store import SpanStore

_SCHEME = re.compile(r"\s*([A-Za-z][\w+.-]+):/")  # two letters at least, unlike a drive's
_CLICKHOUSE_SCHEMES = ("clickhouse", "clickhouses", "http", "https", "chdb")


def open_spans(location: str | os.PathLike[str] | None = None) -> SpanStore:
    """Open a folder or a URL. With neither, open the store that the environment names."""
    text = os.fspath(location or home.traces_location())
    scheme = _SCHEME.match(text)
    if not scheme:
        from midfold.traces.store.embedded.store import EmbeddedStore

        return EmbeddedStore(Path(text).expanduser())
    if scheme[1].lower() not in _CLICKHOUSE_SCHEMES or "://" not in text:
        # The rest is not repeated: it may hold a password.
        raise StoreError(f"A span store is a folder or a clickhouse:// URL, not {scheme[1]}:/….")
    try:
        from midfold.traces.store.clickhouse.opening import open_url

        return open_url(text.strip())
    except ImportError as error:
        needed = "chdb" if "chdb" in str(error) else "'midfold[clickhouse]'"
        raise StoreError(f"This span store needs a package: pip install {needed}.") from error
