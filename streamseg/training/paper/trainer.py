"""Trigger words, windows and backpropagation, as in sections 3 and 4 of the paper."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.models import paper_kernel as kernel
from streamseg.models.file import Array
from streamseg.models.paper import Encoder, Encoding, PaperWeights, expand
from streamseg.training.corpus import Turn
from streamseg.training.paper import kernels
from streamseg.training.scoring import Counts, Flags, truth

TRIGGERS = 30
RATE = MOMENTUM = np.float32(0.3)
EPOCHS = 40


def trigger_scores(turns: list[Turn]) -> dict[str, tuple[float, float]]:
    """Each word's pre- and post-boundary score: its count at a boundary times the add-one estimate of one."""
    seen: Counter[str] = Counter()
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for turn in turns:
        ends = {-1, len(turn.words) - 1, *turn.ends}
        for index, word in enumerate(turn.words):
            tokens = expand(word)
            seen.update(tokens)
            before[tokens[-1]] += index in ends
            after[tokens[0]] += index - 1 in ends
    return {
        word: (before[word] * (before[word] + 1) / (count + 2), after[word] * (after[word] + 1) / (count + 2))
        for word, count in seen.items()
    }


def best_triggers(turns: list[Turn]) -> list[str]:
    """The two lists merged, and the best words kept."""
    scores = trigger_scores(turns)
    return sorted(scores, key=lambda word: (-max(scores[word]), word))[:TRIGGERS]


@dataclass(frozen=True)
class Examples:
    """The window at each inner gap of some turns."""

    windows: NDArray[np.int32]
    inputs: int  # c x W
    ends: Flags
    turns: int
    tags: NDArray[np.int64]  # of every word

    def counts(self, scores: NDArray[Any], threshold: float, turn_ends: bool = False) -> Counts:
        inner = Counts.of(scores > threshold, self.ends)
        return Counts(inner.hits + self.turns * turn_ends, inner.false_cuts, inner.misses)


def examples(turns: list[Turn], encoder: Encoder, given_tags: bool) -> Examples:
    ends, inner = truth(turns)
    window = int(encoder.arrays[2][kernel.WINDOW])
    windows = np.empty((len(ends), window * kernel.ACTIVE), np.int32)
    tags, first, padding = np.empty(len(ends), np.int64), 0, kernel.dummy_state()
    for turn in turns:
        codes = np.array([encoder.encode(word.text, word.pos) for word in turn.as_words(tags=given_tags)], np.int64)
        kernels.turn_windows(*encoder.arrays, padding.copy(), codes, windows[first:], tags[first:])
        first += len(codes)
    return Examples(windows[inner], window * encoder.block, ends[inner], len(turns), tags)


@dataclass(frozen=True)
class Net:
    hidden: NDArray[np.float32]
    output: NDArray[np.float32]

    def scores(self, gaps: Examples) -> NDArray[np.float32]:
        return kernels.predict(self.hidden, self.output, gaps.windows)

    def weights(self, encoding: Encoding, threshold: float) -> PaperWeights:
        return PaperWeights(encoding, Array.of(self.hidden, "f4"), Array.of(self.output, "f4"), threshold)


def epochs(training: Examples, units: int, seed: int) -> Iterator[Net]:
    """The network after each pass over the examples, which are shuffled anew each time."""
    random = np.random.default_rng(seed)
    hidden, output = (
        random.uniform(-0.1, 0.1, shape).astype(np.float32) for shape in ((units, training.inputs + 1), units + 1)
    )
    steps, targets = (np.zeros_like(hidden), np.zeros_like(output)), training.ends.astype(np.float32)
    for _ in range(EPOCHS):
        order = random.permutation(len(targets))
        kernels.backpropagate(hidden, output, *steps, training.windows[order], targets[order], RATE, MOMENTUM)
        yield Net(hidden.copy(), output.copy())


def train(encoding: Encoding, training: list[Turn], validation: list[Turn], units: int, seed: int) -> PaperWeights:
    """Keeps the epoch and threshold with the best validation F. Tags are the tagger's, as they will be live."""
    encoder = Encoder(encoding)
    train_on, check_on = (examples(turns, encoder, given_tags=False) for turns in (training, validation))
    best: tuple[float, float, Net] | None = None
    for net in epochs(train_on, units, seed):
        scores = net.scores(check_on)
        f1, threshold = max((check_on.counts(scores, level / 20).f1, level / 20) for level in range(2, 19))
        if best is None or f1 > best[0]:
            best = f1, threshold, net
    assert best is not None
    return best[2].weights(encoding, best[1])
