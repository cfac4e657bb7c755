"""The paper's segmenter in plain NumPy: the tests' reference for the kernel, and the benchmark's baseline."""

from collections import deque
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.models import paper_kernel as layout
from streamseg.models.paper import FIRST_WORD_ID, UNKNOWN_ID, PaperWeights, expand, suffix_id


def forward(hidden: NDArray[Any], output: NDArray[Any], inputs: NDArray[Any]) -> float:
    activity = 1 / (1 + np.exp(-(hidden[:, :-1] @ inputs + hidden[:, -1])))
    return float(1 / (1 + np.exp(-(output[:-1] @ activity + output[-1]))))


class NumpyPaper:
    """One turn's scores, word by word."""

    def __init__(self, weights: PaperWeights) -> None:
        encoding, tagger = weights.encoding, weights.encoding.tagger
        self.hidden, self.output = weights.hidden.read("f4", None, None), weights.output.read("f4", None)
        self.tagger, self.tags = tagger.weights.read("i2", None, None).astype(np.int32), tagger.tags
        self.ids = {word: number for number, word in enumerate(tagger.vocabulary, FIRST_WORD_ID)}
        self.triggers = {word: number for number, word in enumerate(encoding.triggers, len(self.tags))}
        self.half = encoding.window // 2
        self.dummy = np.full(len(self.tags) + len(self.triggers), 0.1, np.float32)
        self.blocks = deque([self.dummy] * 3 * self.half, maxlen=3 * self.half)
        self.sizes: deque[int] = deque(maxlen=self.half)
        self.history = 0, 0, 0  # the last tag + 1, the one before, and the last word
        self.tokens = cache(lambda word: [(t, self.ids.get(t, UNKNOWN_ID), suffix_id(t)) for t in expand(word)])

    def push(self, word: str, pos: str | None = None) -> float:
        """The score of the gap W/2 words back."""
        tokens = self.tokens(word)
        for token, number, suffix in tokens:
            last, before, last_word = self.history
            words = layout.FIRST_WORD_ROW + number, layout.FIRST_WORD_ROW + FIRST_WORD_ID + len(self.ids) + last_word
            sums = self.tagger[[last, layout.MAX_TAGS + 1 + before, layout.FIRST_SUFFIX_ROW + suffix, *words]].sum(
                axis=0
            )
            tag = self.tags.index(pos) if pos else len(sums) - 1 - int(sums[::-1].argmax())
            block = self.dummy.copy()
            block[tag] = 0.9
            if token in self.triggers:
                block[self.triggers[token]] = 0.9
            self.blocks.append(block)
            self.history = tag + 1, last, number
        self.sizes.append(len(tokens))
        return self.score(self.half)

    def score(self, back: int) -> float:
        blocks = [*self.blocks, *[self.dummy] * self.half]
        gap = len(self.blocks) - sum(list(self.sizes)[-back:])
        return forward(self.hidden, self.output, np.concatenate(blocks[gap - self.half : gap + self.half]))
