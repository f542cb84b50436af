"""Turns a publisher's SmolLM safetensors into a 4-bit GGUF file, with NumPy alone."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from numpy.typing import NDArray

from midfold.errors import MidfoldError

# The publisher's model type: (llama.cpp's architecture, its name for the pre-tokenizer).
FAMILIES = {
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
}
SLICE_ROWS = 256  # Quantising by slices bounds the memory, and stays within the CPU's cache.


@dataclass(frozen=True)
class Tensor:
    name: str
    bits: NDArray[np.uint16]  # bfloat16, which NumPy lacks: the upper half of a float32.

    @property
    def precision(self) -> Precision:
        if self.bits.ndim == 1:
            return Precision.F32
        return Precision.Q8_0 if "embed_tokens" in self.name else Precision.Q4_0


def quantise(source: Path, target: Path, on_progress: Callable[[int, int], None]) -> None:
    config = _read_json(source / "config.json")
    architecture, pre_tokenizer = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    try:
        _describe_network(writer, config)
        _describe_tokenizer(writer, source, config, pre_tokenizer)
        tensors = [found for file in sorted(source.glob("*.safetensors")) for found in _read(file)]
        _list_tensors(
            writer, tensors, gguf.TensorNameMap(architecture, config["num_hidden_layers"])
        )
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done, total = 0, sum(tensor.bits.nbytes for tensor in tensors)
        for tensor in tensors:
            writer.write_tensor_data(_pack(tensor, config))
            done += tensor.bits.nbytes
            on_progress(done, total)
    finally:
        writer.close()


def _read_json(file: Path) -> Any:
    return json.loads(file.read_bytes())


def _read(file: Path) -> Iterator[Tensor]:
    """A safetensors file is a length, a JSON table of that length, and the data."""
    content = np.memmap(file, mode="r")
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    table = json.loads(content[8:start].tobytes())
    table.pop("__metadata__", None)
    for name, entry in table.items():
        if entry["dtype"] != "BF16":
            raise MidfoldError(f"Cannot quantise {file.name}: {name} is not in bfloat16.")
        first, last = entry["data_offsets"]
        bits = np.asarray(content[start + first : start + last]).view(np.uint16)
        yield Tensor(name, bits.reshape(entry["shape"]))


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, source: Path, config: dict[str, Any], pre_tokenizer: str
) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := _read_json(source / "tokenizer_config.json").get("chat_template"):
        writer.add_chat_template(template)


def _list_tensors(
    writer: gguf.GGUFWriter, tensors: list[Tensor], names: gguf.TensorNameMap
) -> None:
    for tensor in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight",))
        if name is None:
            raise MidfoldError(f"Cannot quantise this model: {tensor.name} is unknown.")
        shape = gguf.quant_shape_to_byte_shape(tensor.bits.shape, tensor.precision)
        size = int(np.prod(shape))
        writer.add_tensor_info(name, shape, np.dtype(np.uint8), size, tensor.precision)


def _pack(tensor: Tensor, config: dict[str, Any]) -> NDArray[Any]:
    bits = tensor.bits
    if bits.ndim == 1:
        return _widen(bits)
    if "q_proj" in tensor.name:
        bits = _interleave_rotary_halves(bits, config["num_attention_heads"])
    elif "k_proj" in tensor.name:
        bits = _interleave_rotary_halves(bits, config["num_key_value_heads"])
    slices = (bits[row : row + SLICE_ROWS] for row in range(0, len(bits), SLICE_ROWS))
    return np.concatenate([gguf.quantize(_widen(rows), tensor.precision) for rows in slices])


def _widen(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _interleave_rotary_halves(bits: NDArray[np.uint16], heads: int) -> NDArray[np.uint16]:
    """Transformers rotates a head's first half against its second; llama.cpp rotates neighbours."""
    return bits.reshape(heads, 2, -1, bits.shape[1]).swapaxes(1, 2).reshape(bits.shape)
