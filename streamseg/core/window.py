"""The ring buffer that holds a stream's words from their arrival until they leave in a segment."""

from msgspec import Struct

from streamseg.events import Reason, Word
from streamseg.languages.codes import ENGLISH


class Slot(Struct, gc=False, array_like=True):
    """A word, and the verdict on the gap after it once there is one."""

    word: Word
    score: float = 0.0
    cut: Reason | None = None
    mark: str = ""
    decided_by: int = -1  # the newest word that the verdict rests on
    capital: bool | None = None  # the word has one of its own; None if the model has not said
    breaks: tuple[float, float, float] = (0.0, 0.0, 0.0)  # with `details`: its sentence, clause and small-clause scores
    language: str = ENGLISH  # the stream's, when the gap was decided


_VACANT = Slot(Word(""))


class Window:
    """Words `first` to `count - 1` of the stream. Word i is at `slots[i % size]`."""

    __slots__ = ("count", "first", "size", "slots")

    def __init__(self, size: int, first: int = 0) -> None:
        self.size = size
        self.slots = [_VACANT] * size
        self.first = self.count = first

    def add(self, slot: Slot) -> None:
        self.slots[self.count % self.size] = slot
        self.count += 1

    def at(self, index: int) -> Slot:
        return self.slots[index % self.size]

    def peek(self, stop: int) -> list[Slot]:
        """The oldest words, up to `stop - 1`."""
        begin = self.first % self.size
        end = begin + stop - self.first
        return self.slots[begin:end] if end <= self.size else self.slots[begin:] + self.slots[: end - self.size]

    def take(self, stop: int) -> list[Slot]:
        """Removes the oldest words, up to `stop - 1`."""
        taken, begin = self.peek(stop), self.first % self.size
        before_wrap = min(len(taken), self.size - begin)
        self.slots[begin : begin + before_wrap] = [_VACANT] * before_wrap
        if after_wrap := len(taken) - before_wrap:
            self.slots[:after_wrap] = [_VACANT] * after_wrap
        self.first = stop
        return taken
