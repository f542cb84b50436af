"""Models behind an API: a provider's own, or any compatible server."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model

from midfold.errors import MidfoldError
from midfold.models import ollama
from midfold.models.listing import ListedModel, look_up

KEY_VARIABLE = "MIDFOLD_API_KEY"  # The key of a server named by its URL.
NO_KEY = "none"
OLLAMA_URL = "http://localhost:11434/v1"
_OPENAI_NAME = re.compile(r"(?i)\b(gpt-?\d|o\d\b)")


def server_of(spec: str, base_url: str | None) -> str | None:
    """The address of a server that the user named. None means a provider's own."""
    provider, _, name = spec.partition(":")
    if not name:
        raise MidfoldError(
            f"Unknown model {spec!r}. Use local, local:FILE.gguf or PROVIDER:NAME: "
            "openai: or anthropic:, then the name that the provider lists for the model."
        )
    if provider == "ollama":
        base_url = base_url or os.environ.get("OLLAMA_BASE_URL") or OLLAMA_URL
    if base_url and provider not in ("openai", "openai-chat", "ollama", "anthropic"):
        raise MidfoldError(
            f"Cannot use {spec}: --base-url goes with openai:NAME or anthropic:NAME."
        )
    if base_url and not _is_url(base_url):
        raise MidfoldError(f"Cannot use {spec}: --base-url must be a URL such as {OLLAMA_URL}.")
    return base_url


def _is_url(text: str) -> bool:
    try:
        address = urlsplit(text)
        return address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        return False


def connect(spec: str, base_url: str | None, listed: ListedModel | None) -> Model:
    provider, _, name = spec.partition(":")
    try:
        if not (base_url and listed):
            model = infer_model(spec)
        elif provider == "anthropic" and listed.server != "ollama":
            model = _messages_server(name, base_url)
        else:
            model = _chat_server(name, base_url, listed)
    except (UserError, ImportError, ValueError) as error:
        raise MidfoldError(f"Cannot use {spec}: {_first_sentence(str(error))}") from error
    client = getattr(model, "client", None)
    if client is not None and hasattr(client, "max_retries"):
        client.max_retries, client.timeout = 0, None  # WatchedModel does both, and says so.
    return model


def _first_sentence(text: str) -> str:
    """The rest of pydantic-ai's advice is for programmers."""
    return text.partition("\n")[0].partition(" or pass it via")[0].rstrip(".") + "."


def _chat_server(name: str, base_url: str, listed: ListedModel) -> Model:
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    from midfold.models.compatible import CompatibleModel, OllamaModel

    kind, client = CompatibleModel, None
    if listed.server == "ollama":
        kind, base_url = OllamaModel, f"{ollama.root_of(base_url)}/v1"
        client = ollama.WholePromptClient(listed.window) if listed.window else None
    # OpenAI's own models refuse `max_tokens`. Many other servers read nothing else.
    is_openais = kind is CompatibleModel and bool(_OPENAI_NAME.search(name))
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openais)
    with _credentials("OPENAI_", urlsplit(base_url).hostname == "api.openai.com") as key:
        provider = OpenAIProvider(base_url=base_url, api_key=key, http_client=client)
        return kind(name, provider=provider, profile=profile)


def _messages_server(name: str, base_url: str) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    with _credentials("ANTHROPIC_", urlsplit(base_url).hostname == "api.anthropic.com") as key:
        return AnthropicModel(name, provider=AnthropicProvider(base_url=base_url, api_key=key))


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


def listed(base_url: str, name: str) -> ListedModel:
    key = os.environ.get(KEY_VARIABLE) or NO_KEY
    headers = {"Authorization": f"Bearer {key}"}
    stated = look_up(name, base_url=base_url, headers=headers)
    return stated if stated.window else ollama.look_up(name, base_url, headers=headers) or stated
