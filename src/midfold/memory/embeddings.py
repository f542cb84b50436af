"""Search by meaning, with a small local model. Imported only when it is asked for."""

import threading
from collections.abc import Sequence
from functools import cache

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from midfold import home
from midfold.hub import DownloadError, Snapshot
from midfold.memory.entry import Entry
from midfold.memory.repository import MemoryRepository
from midfold.sequences import batched

_TOKENIZER, _NETWORK = "tokenizer.json", "onnx/model_quantized.onnx"
MODEL = Snapshot(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    {
        _TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
        _NETWORK: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    },
    size=23_684_031,
)
DIMENSIONS = 384
MAX_TOKENS = 256  # that the model was trained on

Vectors = NDArray[np.float32]


class Encoder:
    def __init__(self) -> None:
        try:
            files = MODEL.fetch(home.cache_folder() / "embeddings")
        except DownloadError as error:
            raise DownloadError(f"{error} Check the network, or turn embeddings off.") from error
        self._tokenizer = Tokenizer.from_file(str(files[_TOKENIZER]))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Its idle threads spin, which starves a local LLM.
        self._model = onnxruntime.InferenceSession(files[_NETWORK], options)

    def encode(self, text: str) -> Vectors:
        """One text at a time: in a batch, quantisation makes a vector depend on the others."""
        start = text[: 10 * MAX_TOKENS].encode(errors="replace").decode()
        ids = np.array([self._tokenizer.encode(start).ids], dtype=np.int64)
        inputs = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: Vectors = self._model.run(None, {"input_ids": ids, **inputs})[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)


class VectorIndex:
    """The vectors of one scope. An entry is embedded by the first search after it was stored."""

    def __init__(self, repository: MemoryRepository) -> None:
        self._repository = repository
        self._encoder = _shared_encoder()
        self._lock = threading.Lock()
        self._loaded: dict[int, Vectors] = {}  # by a partition's first key, a row for each key

    def nearest(self, query: str, ranges: Sequence[range], count: int) -> dict[int, float]:
        """The `count` nearest keys of each range, with their cosines."""
        wanted = self._encoder.encode(query)
        cosines = {}
        for keys in ranges:
            similarity = self._vectors(keys) @ wanted
            for row in np.argsort(-similarity)[:count]:
                cosines[keys.start + int(row)] = float(similarity[row])
        return cosines

    def _vectors(self, keys: range) -> Vectors:
        with self._lock:
            known = self._loaded.get(keys.start, np.zeros((0, DIMENSIONS), np.float32))
            if new := keys[len(known) :]:
                self._embed_missing(new)
                rows = np.zeros((len(new), DIMENSIONS), np.float32)
                for key, vector in self._repository.database.read(
                    "SELECT key, vector FROM memory_vectors WHERE key >= ? AND key < ?",
                    [new.start, new.stop],
                ):
                    rows[key - new.start] = np.frombuffer(vector, "<f2")
                known = self._loaded[keys.start] = np.concatenate([known, rows])
            return known

    def _embed_missing(self, keys: range) -> None:
        missing = self._repository.database.read(
            "SELECT key FROM memory_entries entry WHERE key >= ? AND key < ? AND NOT EXISTS "
            "(SELECT 1 FROM memory_vectors WHERE memory_vectors.key = entry.key)",
            [keys.start, keys.stop],
        )
        for page in batched(missing, 500):
            self._embed(self._repository.at([key for (key,) in page]))

    def _embed(self, entries: dict[int, Entry]) -> None:
        rows = [
            (self._encoder.encode(f"{entry.question} {entry.text}").astype("<f2").tobytes(), key)
            for key, entry in entries.items()
        ]
        # Through the entries' table, so that one forgotten meanwhile leaves no vector behind.
        sql = (
            "INSERT INTO memory_vectors SELECT key, ? FROM memory_entries WHERE key = ? "
            "ON CONFLICT DO NOTHING"
        )
        self._repository.database.write(lambda transaction: transaction.execute_many(sql, rows))


@cache
def _shared_encoder() -> Encoder:
    return Encoder()
