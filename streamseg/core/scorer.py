"""One stream's model state, with the checkpoints that let a revision rewind it."""

import numpy as np
from msgspec import Struct

from streamseg.events import Word
from streamseg.models.base import END, ROW_SIZE, Model

CHECKPOINT_WORDS = 4  # a rewind repeats fewer steps than this, however long the partial is


class Checkpoint(Struct, array_like=True):
    """The scorer just before word `position`, and the words it has read since."""

    position: int
    state: bytes
    row: bytes
    previous: Word | None
    words: list[Word]


class Scorer:
    __slots__ = ("_array", "_state", "checkpoints", "model", "previous", "row")

    def __init__(self, model: Model) -> None:
        self.model = model
        self._state = model.initial_state.copy()
        self._array = np.zeros(ROW_SIZE, np.float32)
        self.row: memoryview[float] = self._array.data  # type: ignore[assignment]  # the latest step's scores
        self.previous: Word | None = None
        self.checkpoints: list[Checkpoint] = []

    def step(self, word: Word) -> None:
        model = self.model
        code = model.codes[word.text] if word.start is None and word.pos is None else model.encode(word, self.previous)
        self.previous = word
        model.step(self._state, self._array, code)

    def run(self, words: list[Word]) -> "memoryview[float]":
        """Steps through many words in one kernel call, and returns their rows end to end."""
        codes, encode = self.model.codes, self.model.encode
        inputs = [
            codes[word.text] if word.start is None and word.pos is None else encode(word, previous)
            for word, previous in zip(words, [self.previous, *words], strict=False)
        ]
        # np.zeros would let go of the GIL, and wake the reader thread for nothing.
        rows = np.frombuffer(bytearray(len(words) * self._array.nbytes), np.float32)
        self.model.run(self._state, rows, np.array(inputs, np.int64))
        self._array[:] = rows[-ROW_SIZE:]
        self.previous = words[-1]
        return rows.data  # type: ignore[return-value]

    def step_revisably(self, word: Word, position: int, oldest: int) -> None:
        """A step that `rewind` can undo. Words before `oldest` need no undoing any more."""
        checkpoints = self.checkpoints
        if not checkpoints or len(checkpoints[-1].words) == CHECKPOINT_WORDS:
            checkpoints.append(self.checkpoint(position))
            while len(checkpoints) > 1 and checkpoints[1].position <= oldest:
                del checkpoints[0]
        checkpoints[-1].words.append(word)
        self.step(word)

    def can_rewind(self, position: int) -> bool:
        return bool(self.checkpoints) and self.checkpoints[0].position <= position

    def rewind(self, position: int) -> None:
        """Goes back to just before word `position`."""
        while self.checkpoints[-1].position > position:
            self.checkpoints.pop()
        checkpoint = self.checkpoints[-1]
        del checkpoint.words[position - checkpoint.position :]
        self.load(checkpoint)
        for word in checkpoint.words:
            self.step(word)

    def pad(self) -> None:
        """Scores the last gaps of a turn."""
        self.model.step(self._state, self._array, END)

    def reset(self) -> None:
        """Makes ready for the next turn."""
        self._state[:] = self.model.initial_state
        self.previous = None
        self.checkpoints.clear()

    def checkpoint(self, position: int) -> Checkpoint:
        return Checkpoint(position, self._state.tobytes(), self._array.tobytes(), self.previous, [])

    def load(self, checkpoint: Checkpoint) -> None:
        self._state.data.cast("B")[:] = checkpoint.state
        self.row.cast("B")[:] = checkpoint.row
        self.previous = checkpoint.previous
