"""Turns a publisher's SmolLM safetensors into a 4-bit GGUF file, with NumPy alone."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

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


def quantise(files: Mapping[str, Path], target: Path, console: Console) -> None:
    """`files` are the publisher's, by name. They are pinned, so their form is known."""
    config, tokenizer, chat = (
        json.loads(files[f"{name}.json"].read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    tensors = [it for name in files if name.endswith(".safetensors") for it in _read(files[name])]
    architecture, pre_tokenizer = FAMILIES[config["model_type"]]
    names = gguf.TensorNameMap(architecture, config["num_hidden_layers"])
    with closing(gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])) as writer:
        _describe_network(writer, config)
        _describe_tokenizer(writer, tokenizer, config, pre_tokenizer)
        if template := chat.get("chat_template"):
            writer.add_chat_template(template)
        for tensor in tensors:
            name = names[tensor.name.removesuffix(".weight")] + ".weight"
            shape = gguf.quant_shape_to_byte_shape(tensor.bits.shape, tensor.precision)
            writer.add_tensor_info(name, shape, np.dtype(np.uint8), prod(shape), tensor.precision)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in track(tensors, "Quantising to 4 bits", console=console):
            writer.write_tensor_data(_pack(tensor, config))


def _read(file: Path) -> Iterator[Tensor]:
    content = np.asarray(np.memmap(file, mode="r"))  # Once: each mapping holds a file open.
    for name, stored in SafetensorsLocal(file).tensors.items():
        data = content[stored.data_range.offset :][: stored.data_range.size]
        yield Tensor(name, data.view(np.uint16).reshape(stored.shape))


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
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any], pre_tokenizer: str
) -> None:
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
