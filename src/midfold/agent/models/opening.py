"""From a model's name, as the user gives it, to a model that is ready to use."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import pydantic_ai
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings
from rich.console import Console

from midfold.agent.models import remote, runtime, weights
from midfold.agent.models.local import LocalModel
from midfold.errors import MidfoldError

pydantic_ai.BANNER_ENABLED = False
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

DEFAULT_WINDOW = 8_192  # For a local model, and for any whose window nobody states.
MIN_WINDOW = 1_024
LOCAL_OUTPUT, REMOTE_OUTPUT = 512, 8_192  # At most an eighth of the window.
REMOTE_PARALLEL = 8


@dataclass(frozen=True)
class OpenModel:
    model: Model
    name: str
    window: int
    max_output: int
    is_hosted: bool = False  # Whether what it is sent may leave this machine.
    settings: ModelSettings = field(default_factory=ModelSettings)
    parallel: int = 1  # How many requests are worth running at once.
    key_variable: str = remote.KEY_VARIABLE
    helper: "OpenModel | None" = None  # A cheaper model, for subagents.

    @property
    def label(self) -> str:
        """Its name and its server, without any password in the URL."""
        server = urlsplit(self.model.base_url or "").netloc.rpartition("@")[2]
        return f"{self.name} at {server}" if server else self.name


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
    with _open(spec, base_url, window, console) as model:
        if cheaper in ("", spec):
            yield model
            return
        is_same_server = base_url and cheaper.partition(":")[0] == spec.partition(":")[0]
        place = (base_url, window) if is_same_server else (None, None)
        with _open(cheaper, *place, console) as helper:
            yield replace(model, helper=helper)


@contextmanager
def _open(
    spec: str, base_url: str | None, window: int | None, console: Console
) -> Iterator[OpenModel]:
    kind, _, file = spec.partition(":")
    if kind != "local":
        yield _remote(spec, base_url, window, console)
    elif base_url:
        raise MidfoldError("--base-url needs the name of the server's model: --model openai:NAME.")
    else:
        with _local(file, window or DEFAULT_WINDOW, console) as model:
            yield model


@contextmanager
def _local(file: str, window: int, console: Console) -> Iterator[OpenModel]:
    path = Path(file).expanduser() if file else weights.fetch(weights.SMOLLM3, console)
    if not path.is_file():
        raise MidfoldError(f"There is no model file at {path}. Use local:FILE.gguf, or local.")
    template = runtime.SMOLLM3_TEMPLATE if "smollm3" in path.name.lower() else ""
    with ExitStack() as stack:
        with console.status(f"Loading {path.stem}".replace("[", r"\[")):
            running = stack.enter_context(runtime.run(path, window, template))
        max_output = min(LOCAL_OUTPUT, running.window // 8)
        model = LocalModel(path.stem, running)
        yield OpenModel(
            model, path.stem, running.window, max_output, settings={"max_tokens": max_output}
        )


def _remote(spec: str, base_url: str | None, window: int | None, console: Console) -> OpenModel:
    model = remote.connect(spec, base_url)
    if not window and base_url:
        window = remote.served_window(base_url, model.model_name)
    if not (window := window or model.context_window):
        window = DEFAULT_WINDOW
        notice = f"Assuming that {spec} has a window of {window:,} tokens. Set it with --window."
        console.print(notice, soft_wrap=True, markup=False)
    max_output = min(REMOTE_OUTPUT, window // 8)
    provider = spec.partition(":")[0].partition("-")[0]
    return OpenModel(
        model,
        spec,
        window,
        max_output,
        is_hosted=True,  # Even a server on this machine may be a proxy for one that is not.
        settings={"max_tokens": max_output},
        parallel=REMOTE_PARALLEL,
        key_variable=remote.KEY_VARIABLE if base_url else f"{provider.upper()}_API_KEY",
    )
