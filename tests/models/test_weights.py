import hashlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from rich.console import Console

from midfold import home
from midfold.agent.models import download
from midfold.agent.models.weights import Weights, fetch
from midfold.errors import MidfoldError

TINY = Weights("Tiny", "maker/tiny", ("packer/tiny", "tiny.gguf"))
QUIET = Console(quiet=True)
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
    files = {
        "config.json": json.dumps({"model_type": "llama", **sizes, **counts, **rest}).encode(),
        "tokenizer.json": json.dumps({"model": vocabulary, "added_tokens": []}).encode(),
        "tokenizer_config.json": b"{}",
        "model.safetensors": len(table).to_bytes(8, "little") + table + data,
    }
    return {f"/maker/tiny/resolve/main/{name}": content for name, content in files.items()}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path, b"")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if start else 200 if content else 404)
        self.send_header("Content-Length", str(len(content) - start))
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.end_headers()
        return start

    def do_GET(self):
        start = self.do_HEAD()
        if self.path in self.server.files:
            self.server.downloads.append(self.path)
            self.server.ranges.append(start)
            self.wfile.write(self.server.files[self.path][start:][: self.server.cut_after])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.downloads = original_files(), []
        server.cut_after, server.ranges = None, []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(home, "cache_folder", lambda: tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_published_file_is_announced_and_fetched_once(hub):
    hub.files["/packer/tiny/resolve/main/tiny.gguf"] = content = bytes(3_000_000)
    console = Console(record=True)
    assert fetch(TINY, console).read_bytes() == content
    shown = console.export_text()
    assert "Downloading Tiny (3 MB)" in shown and "3.0/3.0 MB" in shown
    hub.files.clear()
    assert fetch(TINY, QUIET).read_bytes() == content


def test_else_the_original_is_quantised_and_removed(hub):
    path = fetch(TINY, QUIET)
    [tensor] = gguf.GGUFReader(path).tensors
    rows = gguf.dequantize(tensor.data, tensor.tensor_type)
    assert tensor.name == "blk.0.attn_q.weight"
    assert list(rows[:8, 0]) == [0, 2, 1, 3, 4, 6, 5, 7]
    assert {file.suffix for file in path.parent.iterdir()} <= {".gguf", ".lock"}


def test_an_interrupted_fetch_leaves_no_model_and_keeps_its_downloads(hub, monkeypatch):
    def interrupt(source, target, on_progress):
        target.write_bytes(b"GGUF")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(download, "quantise", interrupt)
        fetch(TINY, QUIET)
    assert not TINY.path.exists()
    assert gguf.GGUFReader(fetch(TINY, QUIET)).tensors
    assert sorted(hub.downloads) == sorted(hub.files)


def test_two_fetches_at_once_download_once(hub):
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(fetch, [TINY] * 2, [QUIET] * 2)) == {TINY.path}
    assert sorted(hub.downloads) == sorted(hub.files)


def test_a_full_disk_is_reported_before_the_download(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(MidfoldError, match="disk space"):
        fetch(TINY, QUIET)
    assert not hub.downloads


def test_a_hub_without_the_model_is_a_clear_error(hub):
    hub.files.clear()
    with pytest.raises(MidfoldError, match=r"Cannot download Tiny: .*404"):
        fetch(TINY, QUIET)


def test_offline_mode_is_a_clear_error(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(MidfoldError, match="Cannot download Tiny"):
        fetch(TINY, QUIET)


def test_a_broken_download_goes_on_where_it_stopped(hub):
    hub.files["/packer/tiny/resolve/main/tiny.gguf"] = content = bytes(range(250)) * 24
    hub.cut_after = 1_000
    with pytest.raises(MidfoldError, match="Cannot download Tiny"):
        fetch(TINY, QUIET)
    assert fetch(TINY, QUIET).read_bytes() == content
    assert hub.ranges == [0, 1_000, 2_000, 3_000, 4_000, 5_000]
