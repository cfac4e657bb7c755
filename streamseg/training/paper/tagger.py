"""Trains the streaming POS tagger."""

from collections import Counter

import numpy as np

from streamseg.errors import InputError
from streamseg.models import paper_kernel as kernel
from streamseg.models.file import Array
from streamseg.models.paper import FIRST_WORD_ID, MAX_VOCABULARY, Encoder, Encoding, Tagger, expand
from streamseg.training.corpus import Turn
from streamseg.training.paper import kernels

EPOCHS = 8
WEIGHT_STEPS = 100  # int16 steps per unit of an averaged weight


def blank_tagger(tags: list[str], vocabulary: list[str]) -> Tagger:
    rows = kernel.FIRST_WORD_ROW + 2 * (FIRST_WORD_ID + len(vocabulary))
    return Tagger(tags, vocabulary, Array.of(np.zeros((rows, len(tags))), "i2"))


def train_tagger(turns: list[Turn], seed: int = 0) -> Tagger:
    """Words seen once are left out of the vocabulary, so that the tagger learns what to do with unknown ones."""
    turns = [turn for turn in turns if turn.pos]
    tags = sorted({tag.upper().partition("+")[0] for turn in turns for tag in turn.pos or ()})
    if not 0 < len(tags) <= kernel.MAX_TAGS:
        raise InputError(
            f"a tagger needs words with `pos`, from a set of at most {kernel.MAX_TAGS} tags; found {len(tags)}"
        )
    counts = Counter(token for turn in turns for word in turn.words for token in expand(word))
    tagger = blank_tagger(tags, [token for token, count in counts.most_common(MAX_VOCABULARY - 1000) if count > 1])
    encoder = Encoder(Encoding(2, tagger, True, []))
    first_token = (1 << kernel.TOKEN_BITS) - 1
    coded = [np.array([encoder.encode(w.text, w.pos) & first_token for w in turn.as_words()]) for turn in turns]

    weights = encoder.arrays[0]
    totals, seen, random = np.zeros(weights.shape), 0, np.random.default_rng(seed)
    for _ in range(EPOCHS):
        for index in random.permutation(len(coded)):
            kernels.train_tagger(weights, totals, kernel.dummy_state(), coded[index], seen)
            seen += len(coded[index])
    tagger.weights = Array.of(np.rint((weights - totals / seen) * WEIGHT_STEPS).clip(-32767, 32767), "i2")
    return tagger
