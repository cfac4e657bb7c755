"""The head: from the language model's outputs for the words around a gap, and the guide's scores, to its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.errors import ModelError
from streamseg.models.large.product import Packed
from streamseg.models.large.reading import FEATURE_ROWS, LEAST_ADVICE
from streamseg.models.large.weights import Head
from streamseg.models.row import LOOKAHEADS, ROW_SIZE

Array = NDArray[Any]

GAP_SCORES = ROW_SIZE // LOOKAHEADS


class GapHead:
    def __init__(self, weights: Head, width: int) -> None:
        self._features = weights.features.read("f4", FEATURE_ROWS, None)
        self._lookaheads = weights.lookaheads.read("f4", LOOKAHEADS, None)
        self._hidden_biases = weights.hidden.biases.read("f4", None)
        state, gathered, hidden = self._features.shape[1], self._lookaheads.shape[1], len(self._hidden_biases)
        if gathered % 2 or hidden % 2:
            raise ModelError("the widths of its head must be even")
        self.state_size = state
        self._centre = weights.centre.read("f4", width)
        self._narrow = Packed.of(weights.narrow.matrix, state, width, weights.gains.read("f4", width))
        self._narrow_biases = weights.narrow.biases.read("f4", state)
        self._gather = Packed.of(weights.gather, gathered, LOOKAHEADS * state)
        self._hidden = Packed.of(weights.hidden.matrix, hidden, gathered)
        self._output = Packed.of(weights.output.matrix, GAP_SCORES, hidden)
        self._output_biases = weights.output.biases.read("f4", GAP_SCORES)
        self._trust = weights.trust.read("f4", GAP_SCORES)

    def narrow(self, outputs: Array) -> Array:
        """The states of words, from the outputs for their last tokens."""
        states: Array = self._narrow.times(outputs - self._centre) + self._narrow_biases
        return states

    def score(self, states: Array, features: list[tuple[int, ...]], advice: Array) -> Array:
        """The probabilities for the gap after the first of some words. `advice` has the guide's."""
        window = np.zeros((LOOKAHEADS, self.state_size), np.float32)
        window[: len(states)] = states + self._features[features].sum(1)
        gathered = self._gather.times(window.reshape(1, -1)) + self._lookaheads[len(states) - 1]
        hidden = self._hidden.times(np.maximum(gathered, 0)) + self._hidden_biases
        logits = self._output.times(np.maximum(hidden, 0))[0] + self._output_biases
        advice = advice.astype(np.float64).clip(LEAST_ADVICE, 1 - LEAST_ADVICE)
        scores: Array = 0.5 + 0.5 * np.tanh((logits + self._trust * np.log(advice / (1 - advice))) / 2)
        return scores
