"""The large model's time and memory, beside the same layers in ONNX Runtime with int8 weights and a cache."""

import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import onnxruntime
import torch
from common import corpus, machine, show
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from torch.nn import functional

from streamseg import Segmenter, load_model
from streamseg.models.large.model import LargeModel
from streamseg.models.large.pretrained import Pretrained
from streamseg.training.corpus import Turn
from streamseg.training.folder import first_words
from streamseg.training.large.jobs import read_weights
from streamseg.training.large.network import ADAPTER_GAIN, Network, Projection, normalised

WORDS, ROUNDS = 2500, 3
WEIGHTS = read_weights("large")
MEMORY = """
import psutil, streamseg, sys
words, streams, size = sys.stdin.read().split(), [], lambda: psutil.Process().memory_info().rss / 1e6
streamseg.split(" ".join(words), "large")
alone = size()
for first in range(0, 2000, 100):
    streams.append(streamseg.Segmenter("large"))
    streams[-1].feed({"words": words[first : first + 190]})
print(f"memory: {alone:.0f} MB, and {(size() - alone) / len(streams):.1f} MB for each stream in a long turn")
"""


def merged(matrix: Projection) -> Tensor:
    adapter = ADAPTER_GAIN * matrix.up @ matrix.down * matrix.gains if matrix.rank else 0
    return (matrix.floats + adapter).detach().T.contiguous()


class CachedLayers(nn.Module):
    """The inference graph alone, with the adapters added to the matrices."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.shape = network.shape
        # As parameters: the quantiser passes constants over.
        self.layers = nn.ModuleList(nn.ParameterList(map(merged, layer.matrices)) for layer in network.layers)

    def forward(self, stream: Tensor, cosines: Tensor, sines: Tensor, mask: Tensor, *past: Tensor) -> list[Tensor]:
        shape, size, present = self.shape, self.shape.head_size, []
        for (attend, merge, expand, contract), keys, values in zip(self.layers, past[::2], past[1::2], strict=True):
            heads = (
                (normalised(stream, shape) @ attend)
                .reshape(-1, shape.heads + 2 * shape.key_heads, size)
                .transpose(0, 1)
            )
            turning, new_values = heads.split([shape.heads + shape.key_heads, shape.key_heads])
            turned = turning * cosines + torch.cat(turning.split(size // 2, -1)[::-1], -1) * sines
            queries, new_keys = turned.split([shape.heads, shape.key_heads])
            present += [torch.cat([keys, new_keys], 1), torch.cat([values, new_values], 1)]
            products = queries.reshape(shape.key_heads, -1, size) @ present[-2].transpose(1, 2) / size**0.5
            seen = ((products + mask).softmax(-1) @ present[-1]).reshape(shape.heads, -1, size)
            stream = stream + seen.transpose(0, 1).reshape(-1, shape.width) @ merge
            gate, up = (normalised(stream, shape) @ expand).split(shape.inner, -1)
            stream = stream + (functional.silu(gate) * up) @ contract
        return [normalised(stream, shape), *present]


class OnnxLayers:
    """Stands in for `Transformer.run`, for one stream that takes no word back."""

    def __init__(self) -> None:
        network = Network.restore(WEIGHTS, Pretrained(WEIGHTS.source), integers=False)
        self._shape, self._embeddings = network.shape, network.embeddings.numpy()
        cosines, sines = network.shape.rotations(1000)
        self._rotations = np.hstack([cosines, cosines]), np.hstack([-sines, sines])
        self._past = [np.zeros((self._shape.key_heads, 3, self._shape.head_size), np.float32)] * (2 * WEIGHTS.depth)
        inputs, options = self._inputs([1, 2], 3), onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        axes = {name: {int(name.startswith("past")): f"{name}_size"} for name in inputs} | {"mask": {0: "q", 1: "k"}}
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            floats, integers = Path(folder) / "floats.onnx", Path(folder) / "integers.onnx"
            example = tuple(map(torch.from_numpy, inputs.values()))
            torch.onnx.export(
                CachedLayers(network), example, floats, input_names=[*inputs], dynamic_axes=axes, dynamo=False
            )
            quantize_dynamic(floats, integers, per_channel=True, weight_type=QuantType.QInt8)
            self._session = onnxruntime.InferenceSession(integers, options)

    def _inputs(self, tokens: list[int], first: int) -> dict[str, Any]:
        stop, shape = first + len(tokens), self._shape
        mask = np.triu(np.full((len(tokens), stop), -1e9, np.float32), first + 1)
        return {
            "stream": self._embeddings[tokens],
            "cosines": self._rotations[0][first:stop],
            "sines": self._rotations[1][first:stop],
            "mask": np.tile(mask, (shape.heads // shape.key_heads, 1)),
        } | {f"past{number}": past[:, :first] for number, past in enumerate(self._past)}

    def __call__(self, tokens: list[int], first: int, *_: Any) -> Any:
        outputs, *self._past = self._session.run(None, self._inputs(tokens, first))
        return outputs


def variant(every_word: bool, layers: OnnxLayers | None = None) -> LargeModel:
    model = LargeModel(WEIGHTS)
    model.unsure = (0, 1) if every_word else model.unsure
    model.transformer.run = layers or model.transformer.run
    return model


def milliseconds(turns: list[Turn], model: Any, **options: Any) -> list[float]:
    """Each word's `push`. The end of a turn counts as part of its last word."""
    segmenter, times = Segmenter(model, **options), []
    for turn in turns:
        for place, word in enumerate(turn.words, 1):
            began = perf_counter()
            segmenter.push(word)
            if place == len(turn.words):
                segmenter.end_turn()
            times.append(1e3 * (perf_counter() - began))
    return times


def main() -> None:
    print(machine())
    calls, large, onnx = first_words(corpus("swda.dev"), WORDS), load_model("large"), OnnxLayers()
    talk = [Turn(corpus("iwslt2011.dev")[0].words[:WORDS], [])]
    jobs = {
        "large": (calls, large, {}),
        "large, --eager": (calls, large, {"eager": True}),
        "large, one long turn": (talk, large, {"unit": "sentence"}),
        "large, one long turn, --punctuate": (talk, large, {"unit": "sentence", "punctuate": True}),
        "large, asked at every word": (calls, variant(True), {}),
        "ONNX Runtime, asked at every word": (calls, variant(True, onnx), {}),
        "ONNX Runtime, asked only where en is unsure": (calls, variant(False, onnx), {}),
    }
    rounds = [
        {name: milliseconds(turns, model, **how) for name, (turns, model, how) in jobs.items()} for _ in range(ROUNDS)
    ]
    times = {name: np.median([taken[name] for taken in rounds], 0) for name in jobs}
    rows = [
        {"": name, "mean": f"{ms.mean():.2f}", "p99": f"{np.percentile(ms, 99):.1f}", "most": f"{ms.max():.0f}"}
        for name, ms in times.items()
    ]
    show("Milliseconds a word", rows)
    subprocess.run([sys.executable, "-c", MEMORY], input=" ".join(talk[0].words), text=True, check=True)


if __name__ == "__main__":
    main()
