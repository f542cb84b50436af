"""Runs llama.cpp's server inside this process, quietly, and for this process alone."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from midfold import home
from midfold.errors import MidfoldError
from midfold.models import prompt_cache

# Tuned with `python benchmarks/local_model.py`.
BATCH_TOKENS = 64  # A cancelled request ends with its batch, and keeps what was read until then.
SPIN_COUNT = "10000"  # OpenMP's default spins for far longer, which starves a busy machine.
MAX_THREADS = 16
PROMPT_CACHE_MIB = 2048  # Holds the main conversation while subagents have the model.

# SmolLM3's own template holds today's date, and renders old turns unlike new ones.
SMOLLM3_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role + '\\n' }}"
    "{% if message.role == 'system' %}"
    "{{ '## Metadata\\n\\nReasoning Mode: /no_think\\n\\n## Custom Instructions\\n\\n' }}"
    "{% elif message.role == 'assistant' %}{{ '<think>\\n\\n</think>\\n' }}{% endif %}"
    "{{ message.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}"
    "{{ '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' }}{% endif %}"
)


@dataclass(frozen=True)
class Runtime:
    window: int
    connection: dict[str, Any]  # Keywords for an HTTP client.


@contextmanager
def run(weights: Path, window: int, template: str = "") -> Iterator[Runtime]:
    """An empty `template` means the one in the file."""
    llama = _import_llama()
    key = secrets.token_urlsafe()
    try:
        server = llama.Server(_parameters(llama, weights, window, template, key))
    except RuntimeError as error:
        raise MidfoldError(
            f"Cannot load {weights}: it is damaged, is not a GGUF chat model, or needs more "
            "memory than is free. Replace the file, or try a smaller --window."
        ) from error
    connection: dict[str, Any] = {
        "base_url": server.listening_address,
        "headers": {"Authorization": f"Bearer {key}"},
        "timeout": None,
        "trust_env": False,  # Never through a proxy.
        "verify": False,  # There is no TLS on loopback, so spare each client loading certificates.
    }
    try:
        with httpx2.Client(**connection) as client:
            granted = client.get("/props").json()["default_generation_settings"]["n_ctx"]
            with prompt_cache.persisted(client, weights):
                yield Runtime(min(window, granted), connection)
    finally:
        del server  # Its only way to stop.


def _import_llama() -> Any:
    os.environ.setdefault("GOMP_SPINCOUNT", SPIN_COUNT)
    try:
        import xllamacpp
    except ImportError as error:
        raise MidfoldError(
            f"The local model cannot start: {error}. If libgomp is missing, install it "
            "(apt install libgomp1); or name another model with --model."
        ) from error
    return xllamacpp


def _parameters(llama: Any, weights: Path, window: int, template: str, key: str) -> Any:
    wanted = llama.CommonParams()
    wanted.model.path = str(weights)
    wanted.chat_template = template
    wanted.enable_reasoning = 0
    wanted.n_ctx = window
    wanted.n_parallel = 1
    wanted.n_batch = wanted.n_ubatch = BATCH_TOKENS
    wanted.cache_ram_mib = PROMPT_CACHE_MIB
    wanted.slot_save_path = f"{home.prompt_cache_folder()}{os.sep}"
    wanted.warmup = wanted.fit_params = False
    for cpu in (wanted.cpuparams, wanted.cpuparams_batch):
        cpu.poll = 0
        cpu.n_threads = _threads()
    wanted.verbosity = -1
    wanted.hostnames = ["127.0.0.1"]
    wanted.api_keys = [key]
    wanted.cors_origins = "http://midfold.invalid"
    wanted.cors_origins_explicit = True
    wanted.ui = wanted.endpoint_slots = False
    return wanted


def _threads() -> int:
    """llama.cpp would count the host's cores, though a container may have only a few of them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, max(4, (os.cpu_count() or 1) // 2))  # Hyperthreads do not help.
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        threads = min(threads, max(1, quota // period))
    return min(threads, MAX_THREADS)
