"""What the models with a state of fixed size share: their contexts, and their way of reading many words at once.

Such a model reads one word per step, updates a small int16 state in place and fills a row of scores (row.py).
Padding the turn is a step too, with the code END.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import cast

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamseg.cache import WordCache
from streamseg.events import Word
from streamseg.models.base import Context, Model, Scores
from streamseg.models.row import ROW_SIZE, Row

END = 0
CHECKPOINT_WORDS = 4  # a rewind repeats fewer steps than this, however long the partial is

State = NDArray[np.int16]
Rows = NDArray[np.float32]
Numbers = NDArray[np.int64]


class SteppingModel(Model):
    columns: dict[str, int]  # each output's first column
    initial_state: State  # after the padding that starts a turn
    lasting: int = 0  # how many values at the end of the state outlive the turn
    codes: WordCache[int]  # words as they are spelled -> input
    step: Callable[[State, Rows, int], None]
    run: Callable[[State, Rows, Numbers], None]  # one or more steps, whose rows lie end to end

    @abstractmethod
    def encode(self, word: Word, previous: Word | None) -> int:
        """The input for a word with times or a tag. For a bare word it is `codes[word.text]`."""

    def encode_all(self, steps: Sequence[Word | None], previous: Word | None) -> Numbers:
        """None is a turn's end."""
        codes, encode = self.codes, self.encode
        inputs = [
            END
            if word is None
            else codes[word.text]
            if word.start is None and word.pos is None
            else encode(word, before)
            for word, before in zip(steps, [previous, *steps], strict=False)
        ]
        return np.array(inputs, np.int64)

    def open(self) -> SteppingContext:
        return SteppingContext(self)


class Checkpoint(Struct, array_like=True):
    """A context at one moment, and the words that it has read since."""

    state: bytes
    row: bytes
    previous: Word | None
    words: list[Word]


class SteppingContext(Context):
    __slots__ = ("_checkpoints", "_model", "_row", "previous", "scores", "state")

    def __init__(self, model: SteppingModel) -> None:
        self._model = model
        self.state = model.initial_state.copy()
        self.previous: Word | None = None
        self._row = np.zeros(ROW_SIZE, np.float32)
        self.scores: Row = Row(cast("memoryview[float]", self._row.data), 0, model.columns)
        self._checkpoints: list[Checkpoint] = []  # all but the last hold CHECKPOINT_WORDS words

    def append(self, word: Word) -> Scores:
        if self._checkpoints:
            self._checkpoints = []
        model = self._model
        code = model.codes[word.text] if word.start is None and word.pos is None else model.encode(word, self.previous)
        self.previous = word
        model.step(self.state, self._row, code)
        return self.scores

    def extend(self, words: list[Word]) -> list[Scores]:
        model, columns = self._model, self._model.columns
        # NumPy's own allocations would let go of the GIL, and wake the pipe's reader thread for nothing.
        rows = np.frombuffer(bytearray(4 * ROW_SIZE * len(words)), np.float32)
        model.run(self.state, rows, model.encode_all(words, self.previous))
        values = cast("memoryview[float]", rows.data)
        self.scores.values[:], self.previous, self._checkpoints = values[-ROW_SIZE:], words[-1], []
        return [Row(values, first, columns) for first in range(0, len(rows), ROW_SIZE)]

    def append_revisable(self, word: Word, reach: int) -> Scores:
        checkpoints = self._checkpoints
        if not checkpoints or len(checkpoints[-1].words) == CHECKPOINT_WORDS:
            del checkpoints[: max(0, len(checkpoints) + -reach // CHECKPOINT_WORDS)]
            checkpoints.append(self._checkpoint())
        checkpoints[-1].words.append(word)
        self.append(word)
        self._checkpoints = checkpoints
        return self.scores

    @property
    def revisable(self) -> int:
        checkpoints = self._checkpoints
        return CHECKPOINT_WORDS * (len(checkpoints) - 1) + len(checkpoints[-1].words) if checkpoints else 0

    def rewind(self, words: int) -> None:
        checkpoints = self._checkpoints
        while words > len(checkpoints[-1].words):
            words -= len(checkpoints.pop().words)
        latest = checkpoints[-1].words
        del latest[len(latest) - words :]
        self._replay(checkpoints)

    def pad(self) -> Scores:
        self._model.step(self.state, self._row, END)
        return Row(self.scores.values, 1, self.scores.columns)  # the padding is no word, so it is not counted back

    def start_turn(self) -> None:
        initial = self._model.initial_state
        size = len(initial) - self._model.lasting
        self.state[:size] = initial[:size]
        self.previous, self._checkpoints = None, []

    def skip_to(self, state: State, row: Rows, previous: Word | None) -> None:
        """Takes over the result of steps that were made elsewhere."""
        self.state[:], self._row[:], self.previous, self._checkpoints = state, row, previous, []

    def save(self) -> bytes:
        return _encode(self._checkpoints or [self._checkpoint()])

    def load(self, saved: bytes) -> None:
        checkpoints = msgspec.msgpack.decode(saved, type=list[Checkpoint])
        self._replay(checkpoints)
        if not checkpoints[-1].words:
            checkpoints.pop()

    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.state.tobytes(), self._row.tobytes(), self.previous, [])

    def _replay(self, checkpoints: list[Checkpoint]) -> None:
        """Returns to the last checkpoint, and reads its words again."""
        checkpoint = checkpoints[-1]
        self.state.data.cast("B")[:] = checkpoint.state
        self._row.data.cast("B")[:] = checkpoint.row
        self.previous = checkpoint.previous
        for word in checkpoint.words:
            self.append(word)
        self._checkpoints = checkpoints


_encode = msgspec.msgpack.Encoder().encode
