"""What the core asks of a model.

A model reads one word per step, updates a small state array in place and fills a row of scores.
`row[head + k]` is about the gap k words back: k = 0 is the gap after the word just read. Padding the
turn is a step too, with the code END; then k = 1 is the gap after the turn's last word.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from streamseg.cache import WordCache
from streamseg.events import Unit, Word

LOOKAHEADS = 6
CLAUSE, SENTENCE, COMMA, QUESTION = (head * LOOKAHEADS for head in range(4))
SILENT = 4 * LOOKAHEADS  # added to a head: the same score, given that silence follows the word
ROW_SIZE = 2 * SILENT
UNIT_HEADS: dict[Unit, int] = {"clause": CLAUSE, "sentence": SENTENCE}
END = 0

State = NDArray[np.int16]
Scores = NDArray[np.float32]
Probability = Annotated[float, Meta(ge=0, le=1)]


class Thresholds(Struct):
    """The scores above which a model cuts one kind of unit."""

    due: Probability  # with the whole lookahead
    eager: Probability = 1.0  # with none
    silence: Probability = 1.0  # after the last word, when the short timer first fires


class Model(ABC):
    """Weights shared by any number of streams. Streams keep their own state."""

    name: str = "model"
    fingerprint: int = 0  # saved states are only good for the weights that made them
    window: int
    windows: tuple[int, ...]
    thresholds: dict[Unit, Thresholds]  # the first unit is the default
    scores_early: bool  # fills the row for every k, and for silence
    punctuates: bool
    initial_state: State  # after the padding that starts a turn
    codes: WordCache[int]  # words as they are spelled -> input
    step: Callable[[State, Scores, int], None]
    run: Callable[[State, Scores, NDArray[np.int64]], None]  # many steps, one row after another

    @abstractmethod
    def knows(self, text: str) -> bool:
        """Whether the word is in the vocabulary."""

    @abstractmethod
    def encode(self, word: Word, previous: Word | None) -> int:
        """The input for a word with times or a tag. For a bare word it is `codes[word.text]`."""
