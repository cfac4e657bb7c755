"""What the core asks of a model.

A `Model` is weights, shared by any number of streams. Each stream has a `Context`, which holds whatever the
model remembers of it. Reading a word gives `Scores`, which are asked for by name.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Protocol

from msgspec import Meta, Struct

from streamseg.events import Unit, Word
from streamseg.languages.codes import ENGLISH
from streamseg.writing.capitals import Spellings

Probability = Annotated[float, Meta(ge=0, le=1)]


class Thresholds(Struct):
    """The scores above which a model cuts one kind of unit."""

    usual: Probability  # with the whole lookahead
    eager: Probability = 1.0  # with none
    marked: Probability = 0.9  # with none, after a word with a sentence mark
    silence: Probability = 1.0  # after the last word, when the silence is still short
    long_silence: Probability = 0.0  # the same when it has gone on, with `eager`; no bar is ever below the usual one
    mark_odds: Annotated[float, Meta(ge=1, le=1000)] = 50.0  # a sentence mark multiplies the odds of a cut by this


class Scores(Protocol):
    """What the model makes of the latest gaps. Good until its context next changes."""

    def gap(self, output: str, back: int, silence: float = 0.0) -> float:
        """The probability of `output` at the gap `back` words ago, if `silence` seconds follow the latest word.

        The gap after the latest word is 0 back.
        """


class Context(ABC):
    """One stream's state in a model."""

    __slots__ = ()
    scores: Scores  # after the latest word

    @abstractmethod
    def append(self, word: Word) -> Scores:
        """Reads a word for good: no rewind will reach it, or any word before it."""

    @abstractmethod
    def extend(self, words: list[Word]) -> list[Scores]:
        """Appends one or more words, more quickly than one by one. Gives the scores after each."""

    @abstractmethod
    def append_revisable(self, word: Word, reach: int) -> Scores:
        """Reads a word that `rewind` may take back. No rewind will go further than `reach` words before it."""

    @property
    @abstractmethod
    def revisable(self) -> int:
        """How many words `rewind` can take back."""

    @abstractmethod
    def rewind(self, words: int) -> None:
        """Takes back the latest words."""

    @abstractmethod
    def pad(self) -> Scores:
        """Scores the last gaps, given that the turn ends here. Only `start_turn` may follow."""

    @abstractmethod
    def start_turn(self) -> None: ...

    @abstractmethod
    def save(self) -> bytes:
        """What `load` needs to go on exactly from here, under the same weights."""

    @abstractmethod
    def load(self, saved: bytes) -> None: ...


class Model(ABC):
    name: str = "model"
    source: str | None = None  # what `load_model` takes to load it again
    fingerprint: int = 0  # a saved context is only good for the weights that made it
    outputs: tuple[str, ...]  # what it has learnt to score: its units, and perhaps others of `row.OUTPUTS`
    window: int
    windows: tuple[int, ...]
    thresholds: dict[Unit, Thresholds]  # the first unit is the default
    language: str = ENGLISH  # whose fillers and ways of writing apply, unless the user says
    adds_marks: bool = True  # under `--punctuate`
    languages: dict[str, dict[Unit, Thresholds]] = {}  # each language's own thresholds, if it knows several
    scores_early: bool  # it scores gaps with less than the whole lookahead, and knowing of a silence
    reads_marks: bool = False  # marks and capitals are among its inputs
    spellings: Spellings = Spellings([])
    words_at_once: int = 500  # that a service may read for one stream while the others wait

    @abstractmethod
    def knows(self, text: str) -> bool:
        """Whether the word is in the vocabulary."""

    @abstractmethod
    def open(self) -> Context:
        """The context of a new stream."""

    def reading_ahead(self, context: Context, steps: list[Word | None]) -> AbstractContextManager[Context]:
        """A stand-in for the context, which is quicker if these words and turn ends (None) are what it gets."""
        return nullcontext(context)

    def score(self, jobs: Sequence[tuple[Context, list[Word]]]) -> list[list[Scores]]:
        """Appends words to each of some contexts, and gives the scores after every word."""
        return [context.extend(words) if words else [] for context, words in jobs]
