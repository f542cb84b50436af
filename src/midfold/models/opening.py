"""From a model's name, as the user gives it, to a model that is ready to use."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

import pydantic_ai
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings
from rich.console import Console

from midfold.errors import MidfoldError
from midfold.masking import mask
from midfold.models import remote, runtime, weights
from midfold.models.listing import ListedModel, look_up
from midfold.models.local import LocalModel
from midfold.models.masking import MaskingModel
from midfold.models.profile import Profile, chosen_profile, default_profile
from midfold.models.watching import TIMEOUT_VARIABLE, Patience, WatchedModel

pydantic_ai.BANNER_ENABLED = False
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

DEFAULT_WINDOW = 8_192  # For a local model, and for any whose window nobody states.
MIN_WINDOW = 1_024
LOCAL_OUTPUT, REMOTE_OUTPUT = 512, 8_192  # At most an eighth of the window.
REMOTE_PARALLEL = 8
CPU_SERVERS = ("ollama", "llamacpp")


@dataclass(frozen=True)
class OpenModel:
    model: Model
    name: str
    window: int
    max_output: int
    leaves_machine: bool  # If what it is sent may, then credentials must be masked.
    profile: Profile
    variant: str = ""  # What tells two models with one label apart: a file's state, a URL's path.
    parallel: int = 1  # How many requests are worth running at once.
    is_slow: bool = False  # Its server may be on a CPU, where only a stream shows progress.
    key_variable: str = remote.KEY_VARIABLE
    helper: "OpenModel | None" = None  # A cheaper model, for subagents.

    @property
    def label(self) -> str:
        """Its name and its server, without any password in the URL."""
        server = urlsplit(self.model.base_url or "").netloc.rpartition("@")[2]
        return f"{self.name} at {server}" if server else self.name

    @property
    def identity(self) -> str:
        """Equal for two models only if one's saved replies can stand for the other's."""
        return self.label + self.variant

    @property
    def mask(self) -> Callable[[str], str] | None:
        """For any text that it is shown. Apply it before a cut, which may part a name and value."""
        return mask if self.leaves_machine else None

    @property
    def guarded(self) -> Model:
        return MaskingModel(self.model) if self.leaves_machine else self.model

    @property
    def settings(self) -> ModelSettings:
        return {"max_tokens": self.max_output}


@contextmanager
def open_model(
    spec: str | None = None,
    base_url: str | None = None,
    window: int | None = None,
    progress: Console | None = None,
) -> Iterator[OpenModel]:
    """`spec` is local, local:FILE.gguf or PROVIDER:NAME; by default MIDFOLD_MODEL, else local."""
    spec = (spec or os.environ.get("MIDFOLD_MODEL") or "local").strip()
    console = progress or Console(quiet=True)
    if window is not None and window < MIN_WINDOW:
        raise MidfoldError(f"A window of {window} tokens is too small. Give at least {MIN_WINDOW}.")
    cheaper = os.environ.get("MIDFOLD_SUBAGENT_MODEL", "").strip()
    with _open(spec, base_url, window, "MIDFOLD_PROFILE", console) as model:
        if cheaper in ("", spec):
            yield model
            return
        is_same_server = base_url and cheaper.partition(":")[0] == spec.partition(":")[0]
        place = (base_url, window) if is_same_server else (None, None)
        with _open(cheaper, *place, "MIDFOLD_SUBAGENT_PROFILE", console) as helper:
            yield replace(model, helper=helper)


@contextmanager
def _open(
    spec: str, base_url: str | None, window: int | None, profile_variable: str, console: Console
) -> Iterator[OpenModel]:
    profile = chosen_profile(profile_variable)
    kind, _, file = spec.partition(":")
    if kind != "local":
        yield _remote(spec, base_url, window, profile, console)
    elif base_url:
        raise MidfoldError("--base-url needs the name of the server's model: --model openai:NAME.")
    else:
        with _local(file, window or DEFAULT_WINDOW, profile, console) as model:
            yield model


@contextmanager
def _local(
    file: str, window: int, profile: Profile | None, console: Console
) -> Iterator[OpenModel]:
    path = Path(file).expanduser() if file else weights.fetch(weights.SMOLLM3, console)
    if not path.is_file():
        raise MidfoldError(f"There is no model file at {path}. Use local:FILE.gguf, or local.")
    name, state = path.stem, path.stat()
    template = runtime.SMOLLM3_TEMPLATE if "smollm3" in name.lower() else ""
    with ExitStack() as stack:
        with console.status(f"Loading {name}".replace("[", r"\[")):
            running = stack.enter_context(runtime.run(path, window, template))
        parameters = look_up(name, **running.connection).parameters
        yield OpenModel(
            LocalModel(name, running),
            name,
            running.window,
            max_output=min(LOCAL_OUTPUT, running.window // 8),
            leaves_machine=False,
            profile=profile or default_profile(name, parameters),
            variant=f" {path.resolve()} {state.st_size} {state.st_mtime_ns}" if file else "",
        )


def _remote(
    spec: str, base_url: str | None, window: int | None, profile: Profile | None, console: Console
) -> OpenModel:
    base_url, listed = remote.server_of(spec, base_url), None
    if base_url:
        with console.status(f"Asking the server about {spec}".replace("[", r"\[")):
            listed = remote.listed(base_url, spec.partition(":")[2])
    model = remote.connect(spec, base_url, listed)
    window = _window(spec, window, listed, model, console)
    profile = profile or default_profile(spec, listed.parameters if listed else None)
    is_slow = bool(listed and (listed.server in CPU_SERVERS or profile.is_guided))
    is_ollama = listed and listed.server == "ollama"
    provider = spec.partition(":")[0].partition("-")[0]
    return OpenModel(
        WatchedModel(model, Patience(_timeout(), is_slow), may_truncate=bool(base_url)),
        spec,
        window,
        max_output=min(REMOTE_OUTPUT, window // 8),
        leaves_machine=True,  # Even a server on this machine may be a proxy for one that is not.
        profile=profile,
        variant=urlsplit(base_url or "").path,
        parallel=1 if is_ollama else REMOTE_PARALLEL,  # Ollama queues the rest.
        is_slow=is_slow,
        key_variable=remote.KEY_VARIABLE if base_url else f"{provider.upper()}_API_KEY",
    )


def _window(
    spec: str, given: int | None, listed: ListedModel | None, model: Model, console: Console
) -> int:
    stated = listed.window if listed else None
    if listed and listed.server == "ollama" and stated and (given or 0) > stated:
        window = stated
        notice = (
            f"Ollama gives {spec} a window of {stated:,} tokens, so that is used. "
            f"For more, start it with OLLAMA_CONTEXT_LENGTH={given}."
        )
    elif known := given or stated or model.context_window:
        return known
    else:
        window = DEFAULT_WINDOW
        notice = f"Assuming that {spec} has a window of {window:,} tokens. Set it with --window."
    console.print(notice, soft_wrap=True, markup=False)
    return window


def _timeout() -> float | None:
    if not (text := os.environ.get(TIMEOUT_VARIABLE, "").strip()):
        return None
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise MidfoldError(f"{TIMEOUT_VARIABLE} must be a number of seconds above 0, not {text!r}.")
