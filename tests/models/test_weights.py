import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from huggingface_hub import constants, hf_hub_download
from rich.console import Console

from midfold import home
from midfold.errors import MidfoldError
from midfold.hub import Snapshot
from midfold.models import quantise
from midfold.models.weights import Weights, fetch

QUIET = Console(quiet=True)
PINNED, NEWER = "a" * 40, "b" * 40
ROWS = np.repeat(np.arange(32, dtype=np.float32), 32).reshape(32, 32)  # Row n is all n.


def original_files():
    data = (ROWS.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    entry = {"dtype": "BF16", "shape": [32, 32], "data_offsets": [0, len(data)]}
    table = json.dumps({"model.layers.0.self_attn.q_proj.weight": entry}).encode()
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "max_position_embeddings": 64,
        "vocab_size": 2,
    }
    counts = {"num_hidden_layers": 1, "num_attention_heads": 8, "num_key_value_heads": 8}
    rest = {"rms_norm_eps": 1e-5, "rope_theta": 1e4, "bos_token_id": 0, "eos_token_id": 1}
    vocabulary = {"vocab": {"a": 0, "b": 1}, "merges": [["a", "b"]]}
    return {
        "config.json": json.dumps({"model_type": "llama", **sizes, **counts, **rest}).encode(),
        "tokenizer.json": json.dumps({"model": vocabulary, "added_tokens": []}).encode(),
        "tokenizer_config.json": b"{}",
        "model.safetensors": len(table).to_bytes(8, "little") + table + data,
    }


def snapshot(repository, files):
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return Snapshot(repository, PINNED, checksums, sum(map(len, files.values())))


ORIGINAL, PACKED = original_files(), bytes(range(250)) * 12_000
TINY = Weights("Tiny", snapshot("maker/tiny", ORIGINAL))
READY = replace(TINY, published=snapshot("packer/tiny", {"tiny.gguf": PACKED}))
PACKED_PATH = f"/packer/tiny/resolve/{PINNED}/tiny.gguf"


class Hub(BaseHTTPRequestHandler):
    """Serves exact paths only. `faults` holds statuses to answer with first, by method."""

    def do_HEAD(self):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers))
        status = 200 if self.path in hub.files else hub.missing
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            status = 401
        if faults := hub.faults.get(self.command):
            status = faults.pop(0)
        whole = hub.files[self.path] if status == 200 else b""
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if start else status)
        self.send_header("Content-Length", str(len(whole) - start))
        self.send_header("ETag", hashlib.sha256(whole).hexdigest())
        self.send_header("X-Repo-Commit", PINNED if PINNED in self.path else NEWER)
        self.send_header("Retry-After", "7")
        self.end_headers()
        return whole[start:]

    def do_GET(self):
        if content := self.do_HEAD():
            self.server.downloads.append(self.path)
            self.wfile.write(content[: self.server.cut_after])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {f"/maker/tiny/resolve/{PINNED}/{name}": it for name, it in ORIGINAL.items()}
        server.requests, server.downloads, server.faults = [], [], {}
        server.cut_after, server.token, server.missing = None, None, 404
        server.url = f"http://127.0.0.1:{server.server_port}"
        # The client reads its variables once, as it is imported.
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(home, "cache_folder", lambda: tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    return waits


def test_the_published_file_is_announced_and_fetched_once(hub):
    hub.files[PACKED_PATH] = PACKED
    console = Console(record=True)
    assert fetch(READY, console).read_bytes() == PACKED
    assert "Downloading packer/tiny (3.0 MB)" in console.export_text()
    hub.requests.clear()
    assert fetch(READY, QUIET).read_bytes() == PACKED and not hub.requests


@pytest.mark.parametrize("missing", [401, 403, 404])
def test_else_the_original_is_quantised_and_removed(hub, missing):
    hub.missing = missing
    path = fetch(READY, QUIET)
    [tensor] = gguf.GGUFReader(path).tensors
    rows = gguf.dequantize(tensor.data, tensor.tensor_type)
    assert tensor.name == "blk.0.attn_q.weight"
    assert list(rows[:8, 0]) == [0, 2, 1, 3, 4, 6, 5, 7]
    assert {file.suffix for file in path.parent.iterdir()} <= {".gguf", ".lock"}


def test_a_mirror_with_only_the_main_branch_will_do(hub):
    hub.files = {PACKED_PATH.replace(PINNED, "main"): PACKED}
    assert fetch(READY, QUIET).read_bytes() == PACKED


def test_wrong_bytes_are_refused_and_not_kept(hub):
    hub.files = {path.replace(PINNED, "main"): it for path, it in hub.files.items()}
    path = "/maker/tiny/resolve/main/model.safetensors"
    right = hub.files[path]
    hub.files[path] = right[:-1] + b"?"
    with pytest.raises(MidfoldError, match=r"model\.safetensors .* wrong checksum"):
        fetch(TINY, QUIET)
    assert not TINY.path.exists()
    hub.files[path] = right
    assert gguf.GGUFReader(fetch(TINY, QUIET)).tensors


def test_a_wrong_published_file_gives_way_to_the_original(hub):
    hub.files[PACKED_PATH] = PACKED[::-1]
    assert gguf.GGUFReader(fetch(READY, QUIET)).tensors


@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_a_rate_limit_is_waited_out(hub, waits, method):
    hub.files[PACKED_PATH], hub.faults[method] = PACKED, [429] * 3
    assert fetch(READY, QUIET).read_bytes() == PACKED
    assert len(waits) >= 2 and min(waits) >= 7


def test_an_outage_does_not_start_the_larger_download(hub, waits):
    hub.faults["HEAD"] = [503] * 99
    with pytest.raises(MidfoldError, match="packer/tiny: the hub answered 503"):
        fetch(READY, QUIET)
    assert not any("maker" in path for _, path, _ in hub.requests)


def test_a_lost_connection_goes_on_where_it_stopped(hub, waits, monkeypatch):
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1_000)
    hub.files[PACKED_PATH], hub.cut_after = PACKED, 1_000_000
    assert fetch(READY, QUIET).read_bytes() == PACKED
    assert hub.downloads == [PACKED_PATH] * 3


def test_an_interrupted_fetch_leaves_no_model_and_keeps_its_downloads(hub, monkeypatch):
    def interrupt(files, target, console):
        target.write_bytes(b"GGUF")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(quantise, "quantise", interrupt)
        fetch(TINY, QUIET)
    assert not TINY.path.exists()
    assert gguf.GGUFReader(fetch(TINY, QUIET)).tensors
    assert sorted(hub.downloads) == sorted(hub.files)


def test_two_fetches_at_once_download_once(hub):
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(fetch, [TINY] * 2, [QUIET] * 2)) == {TINY.path}
    assert sorted(hub.downloads) == sorted(hub.files)


def test_what_an_unpinned_download_left_needs_no_network(hub, tmp_path):
    hub.files[PACKED_PATH.replace(PINNED, "main")] = PACKED
    hf_hub_download("packer/tiny", "tiny.gguf", cache_dir=tmp_path)
    (workspace := tmp_path / "models" / "Tiny.partial").mkdir(parents=True)
    for name, content in ORIGINAL.items():
        (workspace / name).write_bytes(content)
    hub.requests.clear()
    assert READY.published.fetch(tmp_path)["tiny.gguf"].read_bytes() == PACKED
    assert gguf.GGUFReader(fetch(TINY, QUIET)).tensors and not hub.requests


def test_a_full_disk_is_reported_before_the_download(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(MidfoldError, match="disk space"):
        fetch(TINY, QUIET)
    assert not hub.requests


def test_a_hub_without_the_model_is_a_clear_error(hub):
    hub.files.clear()
    with pytest.raises(MidfoldError, match="maker/tiny: the hub answered 404"):
        fetch(READY, QUIET)


def test_the_hubs_variables_are_honoured(hub, tmp_path):
    def run(**variables):
        program = (
            "from pathlib import Path; from midfold.hub import Snapshot\n"
            f"{TINY.original!r}.fetch(Path({str(tmp_path)!r}))"
        )
        environment = {name: it for name, it in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), **variables}
        environment["HF_HUB_DISABLE_TELEMETRY"] = "1"
        command = [sys.executable, "-c", program]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    hub.token = "hf_for_this_hub"
    assert "offline mode" in run(HF_HUB_OFFLINE="1").stderr.splitlines()[-1] and not hub.requests
    assert run(HF_TOKEN=hub.token).returncode == 0
    assert sorted(hub.downloads) == sorted(hub.files)
