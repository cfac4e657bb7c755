"""Reads a pretrained Llama model's files."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import ml_dtypes  # noqa: F401  # teaches NumPy bfloat16
import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from streamseg.errors import ModelError
from streamseg.models.large.fetching import CONFIG, TOKENIZER, WEIGHTS, fetch
from streamseg.models.large.weights import Source

Size = Annotated[int, msgspec.Meta(ge=1, le=1 << 18)]

_PARTS = (  # in the order of `weights.MATRICES`
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)
_NORMS = ("input_layernorm", None, "post_attention_layernorm", None)


class Shape(msgspec.Struct, frozen=True):
    tokens: Size = msgspec.field(name="vocab_size")
    width: Size = msgspec.field(name="hidden_size")
    inner: Size = msgspec.field(name="intermediate_size")
    heads: Size = msgspec.field(name="num_attention_heads")
    key_heads: Size = msgspec.field(name="num_key_value_heads")
    epsilon: float = msgspec.field(name="rms_norm_eps")
    theta: float = msgspec.field(name="rope_theta")

    def __post_init__(self) -> None:
        if self.width % (2 * self.heads) or self.inner % 2:
            raise ValueError("its heads and inner layers must have even widths")

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def matrices(self) -> list[tuple[int, int]]:
        """The outputs and inputs of each of `weights.MATRICES`."""
        width, inner = self.width, self.inner
        return [
            (width + 2 * self.key_heads * self.head_size, width),
            (width, width),
            (2 * inner, width),
            (width, inner),
        ]

    def rotations(self, places: int) -> NDArray[np.float32]:
        """[cosine or sine, place, half a head]"""
        angles = np.outer(np.arange(places), self.theta ** -(np.arange(0, self.head_size, 2) / self.head_size))
        return np.array([np.cos(angles), np.sin(angles)], np.float32)


class Pretrained:
    def __init__(self, source: Source) -> None:
        self.source = source
        try:
            self.shape = msgspec.json.decode(fetch(source, CONFIG).read_bytes(), type=Shape)
        except msgspec.DecodeError as error:
            raise ModelError(f"its base model is not a Llama model: {error}") from None
        self.tokenizer = Tokenizer.from_file(str(fetch(source, TOKENIZER)))

    @cached_property
    def _weights(self) -> Path:
        return fetch(self.source, WEIGHTS)

    def embeddings(self) -> NDArray[Any]:
        """In the type that the file has."""
        return self._read(["embed_tokens"], self.shape.tokens, self.shape.width)

    def matrix(self, layer: int, which: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """One of a layer's matrices, and the gains of its inputs."""
        outputs, inputs = self.shape.matrices[which]
        matrix = self._read([f"layers.{layer}.{part}" for part in _PARTS[which]], outputs, inputs)
        gains = self._read([f"layers.{layer}.{_NORMS[which]}"], inputs) if _NORMS[which] else np.ones(inputs)
        return matrix.astype(np.float32), gains.astype(np.float32)

    def _read(self, names: list[str], *shape: int) -> NDArray[Any]:
        try:
            with safe_open(self._weights, "numpy") as tensors:
                parts = [tensors.get_tensor(f"model.{name}.weight") for name in names]
        except SafetensorError as error:
            raise ModelError(f"does not fit its base model: {error}") from None
        values: NDArray[Any] = np.concatenate(parts) if len(parts) > 1 else parts[0]
        if values.shape != shape:
            raise ModelError(f"its base model's {names[0]} does not fit {CONFIG}")
        return values
