"""The memory that the commands and the server share, as the environment sets it."""

import os

from midfold import home
from midfold.context.names import DEFAULT_SCOPE
from midfold.memory.memory import Memory
from midfold.store.database import Database


def configured_scope() -> str:
    return os.environ.get("MIDFOLD_SCOPE") or DEFAULT_SCOPE


def open_memory(database: Database | None = None, scope: str | None = None) -> Memory:
    return Memory(
        database or home.store_location(),
        scope or configured_scope(),
        embeddings=os.environ.get("MIDFOLD_EMBEDDINGS", "").lower() in ("1", "true", "yes", "on"),
    )
