"""The language model's layers, run over the words of a passage with a cache of keys and values."""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.cache import WordCache
from streamseg.models.large import layer_kernel, quantised
from streamseg.models.large.head import GapHead
from streamseg.models.large.pretrained import Pretrained
from streamseg.models.large.reading import MOST_TOKENS, OPENING_TOKEN, PASSAGE_WORDS, tokens_of
from streamseg.models.large.weights import LargeWeights
from streamseg.writing.capitals import Spellings

Array = NDArray[Any]

_GROWTH = 32  # tokens by which a cache grows


class Transformer:
    def __init__(self, weights: LargeWeights, spellings: Spellings, keep: bool) -> None:
        base = Pretrained(weights.source)
        self.shape, tokenizer = base.shape, base.tokenizer
        self.head = GapHead(weights.head, self.shape.width)
        self.tokens = WordCache(lambda key: tokens_of(key, tokenizer, spellings))
        self._embeddings, self.layers = quantised.load(weights, base, keep)
        self._rotations = self.shape.rotations(1 + PASSAGE_WORDS * MOST_TOKENS)

    def run(self, tokens: list[int], first: int, cache: Array, steps: Array) -> Array:
        """The last layer's normalised output for tokens that stand from place `first` on."""
        stream, epsilon = self._embeddings[tokens].astype(np.float32), self.shape.epsilon
        inputs, inner = np.empty_like(stream), np.empty((len(tokens), self.shape.inner), np.float32)
        for number, (attend, merge, expand, contract) in enumerate(self.layers):
            layer_kernel.normalise(stream, epsilon, inputs)
            layer_kernel.attend(attend.times(inputs), first, self._rotations, cache[number], steps[number], inputs)
            merge.add_to(stream, inputs)
            layer_kernel.normalise(stream, epsilon, inputs)
            layer_kernel.gate(expand.times(inputs), inner)
            contract.add_to(stream, inner)
        layer_kernel.normalise(stream, epsilon, inputs)
        return inputs


class Passage:
    """What the transformer has read last. It reads again only from the first word that differs."""

    def __init__(self, transformer: Transformer) -> None:
        self._transformer, shape = transformer, transformer.shape
        self._keys: list[str] = []
        self._stops = [0]  # how many tokens the first so many words take
        self._cache = np.zeros((len(transformer.layers), 2 * shape.key_heads, 0, shape.head_size), np.int16)
        self._steps = np.zeros(self._cache.shape[:3], np.float32)
        self._states = np.zeros((PASSAGE_WORDS, transformer.head.state_size), np.float32)

    def states(self, keys: list[str], wanted: int) -> Array:
        """The states of the first `wanted` words. If any must be read, the rest are too: together they cost less."""
        if self._keys[:wanted] != keys[:wanted]:
            pairs = enumerate(zip(self._keys, keys, strict=False))
            self._read(keys, next((i for i, (old, new) in pairs if old != new), len(self._keys)))
        return self._states[:wanted]

    def _read(self, keys: list[str], known: int) -> None:
        transformer = self._transformer
        del self._keys[known:], self._stops[known + 1 :]
        first, words = self._stops[known], [transformer.tokens[key] for key in keys[known:]]
        if not known:
            words[0] = [OPENING_TOKEN, *words[0]]
        stops = np.array([*accumulate(map(len, words))])
        if (lacking := first + stops[-1] - self._steps.shape[2]) > 0:
            more = (0, 0), (0, 0), (0, lacking + -lacking % _GROWTH)
            self._cache, self._steps = np.pad(self._cache, (*more, (0, 0))), np.pad(self._steps, more)
        outputs = transformer.run([token for word in words for token in word], first, self._cache, self._steps)
        self._states[known : len(keys)] = transformer.head.narrow(outputs[stops - 1])
        self._stops += (first + stops).tolist()
        self._keys += keys[known:]
