"""A large model with random weights, on a random Llama model of three small layers."""

import hashlib
import json

import ml_dtypes
import numpy as np
from helpers import CLAUSES
from safetensors.numpy import save_file
from tokenizers import ByteLevelBPETokenizer

from streamseg import load_model
from streamseg.models import file
from streamseg.models.large.head import GAP_SCORES
from streamseg.models.large.reading import FEATURE_ROWS
from streamseg.models.large.weights import Adapter, Head, LargeWeights, Source
from streamseg.models.recurrent import Dense, Matrix
from streamseg.models.row import LOOKAHEADS

WIDTH, INNER, KEYS, TOKENS, LAYERS, RANK = 48, 72, 24, 500, 3, 4
CONFIG = {
    "model_type": "llama",
    "vocab_size": TOKENS,
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": LAYERS,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000,
}
STATE, GATHERED, HIDDEN = 12, 20, 10


class TinyLarge:
    def __init__(self, folder):
        self._rng = np.random.default_rng(0)
        self.base, self.cache, self.path = folder / "base", folder / "cache", folder / "tiny.ssm"
        self._write_base()
        checksums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in self.base.iterdir()}
        shapes = (WIDTH + 2 * KEYS, WIDTH), (WIDTH, WIDTH), (2 * INNER, WIDTH), (WIDTH, INNER)
        adapters = [[Adapter(self._matrix(RANK, i), self._matrix(o, RANK)) for o, i in shapes] for _ in range(2)]
        head = Head(
            centre=self._floats(WIDTH),
            gains=self._floats(WIDTH, mean=1),
            narrow=Dense(self._matrix(STATE, WIDTH), self._floats(STATE)),
            features=self._floats(FEATURE_ROWS, STATE),
            gather=self._matrix(GATHERED, LOOKAHEADS * STATE),
            lookaheads=self._floats(LOOKAHEADS, GATHERED),
            hidden=Dense(self._matrix(HIDDEN, GATHERED), self._floats(HIDDEN)),
            output=Dense(self._matrix(GAP_SCORES, HIDDEN), self._floats(GAP_SCORES)),
            trust=self._floats(GAP_SCORES, mean=1),
        )
        self.weights = LargeWeights(
            Source("tests/tiny", "0" * 40, checksums), 3, adapters, head, load_model().thresholds
        )
        file.write(self.path, "large", self.weights)

    def _random(self, outputs, inputs):
        return self._rng.normal(0, inputs**-0.5, (outputs, inputs))

    def _matrix(self, outputs, inputs):
        return Matrix.quantise(self._random(outputs, inputs))

    def _floats(self, *shape, mean=0):
        return file.Array.of(self._rng.normal(mean, 0.2, shape), "f4")

    def _write_base(self):
        self.base.mkdir()
        (self.base / "config.json").write_text(json.dumps(CONFIG))
        tokenizer = ByteLevelBPETokenizer()
        tokenizer.train_from_iterator(CLAUSES, TOKENS, show_progress=False, special_tokens=["<start>"])
        tokenizer.save(str(self.base / "tokenizer.json"))
        tensors = {"embed_tokens": self._rng.normal(size=(TOKENS, WIDTH)), "norm": np.ones(WIDTH)}
        for layer in range(LAYERS):
            parts = {f"self_attn.{name}_proj": self._random(size, WIDTH) for name, size in _ATTENTION.items()}
            parts |= {f"mlp.{name}_proj": self._random(INNER, WIDTH) for name in ("gate", "up")}
            parts |= {"mlp.down_proj": self._random(WIDTH, INNER)}
            parts |= {f"{name}_layernorm": self._rng.uniform(0.5, 1.5, WIDTH) for name in ("input", "post_attention")}
            tensors |= {f"layers.{layer}.{name}": values for name, values in parts.items()}
        named = {f"model.{name}.weight": values.astype(ml_dtypes.bfloat16) for name, values in tensors.items()}
        save_file(named, self.base / "model.safetensors", {"format": "pt"})


_ATTENTION = {"q": WIDTH, "k": KEYS, "v": KEYS, "o": WIDTH}
