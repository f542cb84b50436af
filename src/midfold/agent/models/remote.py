"""Models behind an API: a provider's own, or any compatible server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model

from midfold.errors import MidfoldError

RETRIES = 5  # Of 429, 5xx and lost connections. The SDKs wait 0.5 s, doubling, or as told.
PROBE_SECONDS = 3
KEY_VARIABLE = "MIDFOLD_API_KEY"  # The key of a server named by its URL.
NO_KEY = "none"


def connect(spec: str, base_url: str | None) -> Model:
    provider, _, name = spec.partition(":")
    if not name:
        raise MidfoldError(
            f"Unknown model {spec!r}. Use local, local:FILE.gguf or PROVIDER:NAME, "
            "such as openai:gpt-5 or anthropic:claude-sonnet-4-5."
        )
    try:
        model = _compatible(provider, name, base_url) if base_url else infer_model(spec)
    except (UserError, ImportError, ValueError) as error:
        raise MidfoldError(f"Cannot use {spec}: {_first_sentence(str(error))}") from error
    client = getattr(model, "client", None)
    if client is not None and hasattr(client, "max_retries"):
        client.max_retries = RETRIES
    return model


def _first_sentence(text: str) -> str:
    """The rest of pydantic-ai's advice is for programmers."""
    return text.partition("\n")[0].partition(" or pass it via")[0].rstrip(".") + "."


def _compatible(provider: str, name: str, base_url: str) -> Model:
    address = urlsplit(base_url)
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise ValueError("--base-url must be a URL such as http://localhost:11434/v1")
    if provider in ("openai", "openai-chat"):
        from pydantic_ai.providers.openai import OpenAIProvider

        from midfold.agent.models.compatible import CompatibleModel

        with _credentials("OPENAI_", address.hostname == "api.openai.com") as key:
            return CompatibleModel(name, provider=OpenAIProvider(base_url=base_url, api_key=key))
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        with _credentials("ANTHROPIC_", address.hostname == "api.anthropic.com") as key:
            return AnthropicModel(name, provider=AnthropicProvider(base_url=base_url, api_key=key))
    raise ValueError("--base-url goes with openai:NAME or anthropic:NAME")


@contextmanager
def _credentials(prefix: str, is_own_server: bool) -> Iterator[str]:
    """The key to send. An SDK reads keys and headers from the environment as it starts, so what
    is meant for the provider is hidden from it while it is pointed at another server."""
    names = [] if is_own_server else [name for name in os.environ if name.startswith(prefix)]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield os.environ.get(KEY_VARIABLE) or os.environ.get(f"{prefix}API_KEY") or NO_KEY
    finally:
        os.environ.update(hidden)


def served_window(base_url: str, name: str) -> int | None:
    """What the server's list of models says, in the words of vLLM, llama.cpp and others."""
    try:
        listing = httpx2.get(
            f"{base_url.rstrip('/')}/models",
            headers={"Authorization": f"Bearer {os.environ.get(KEY_VARIABLE) or NO_KEY}"},
            timeout=PROBE_SECONDS,
        ).json()["data"]
        entry: dict[str, Any] = next(it for it in listing if it["id"] == name or len(listing) == 1)
        entry |= entry.get("meta") or {}
    except (httpx2.HTTPError, ValueError, LookupError, TypeError, StopIteration):
        return None
    sizes = map(entry.get, ("max_model_len", "n_ctx", "context_length", "context_window"))
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)
