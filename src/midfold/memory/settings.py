"""The memory that the commands and the server share, as the environment sets it."""

import os

from midfold import home
from midfold.memory.memory import DEFAULT_SCOPE, Memory
from midfold.store.database import Database


def open_memory(database: Database | None = None, scope: str | None = None) -> Memory:
    return Memory(
        database or home.store_location(),
        scope or os.environ.get("MIDFOLD_SCOPE") or DEFAULT_SCOPE,
        embeddings=os.environ.get("MIDFOLD_EMBEDDINGS", "").lower() in ("1", "true", "yes", "on"),
    )
