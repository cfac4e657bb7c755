"""For a language that no model knows: cuts at its own sentence marks and at long pauses, and nowhere else."""

import re
from typing import get_args

import msgspec
from msgspec import Struct

from streamseg.events import Unit, Word
from streamseg.models.base import Context, Model, Scores, Thresholds
from streamseg.models.row import LOOKAHEADS
from streamseg.writing.marks import FORMS, Ending, split_word
from streamseg.writing.punctuation import ends_sentence

LONG_PAUSE = 1.0  # seconds
CUT, MARK, PAUSE = 1.0, 0.3, 0.1  # the lesser scores only tell `max_words` and captions where to break
_GREEK_QUESTION = re.compile("[Ά-ώ];$")


class MarksOnlyModel(Model):
    name = "marks only"
    outputs = (*get_args(Unit), "comma", "question")
    window = 6
    windows = tuple(range(2, 2 * LOOKAHEADS, 2))
    thresholds = {unit: Thresholds(0.5, 0.5, 0.5, 0.5, 0.5, mark_odds=1) for unit in get_args(Unit)}
    scores_early = True
    adds_marks = False

    def knows(self, text: str) -> bool:
        return False

    def open(self) -> Context:
        return _Context()


class _Latest(Struct, gc=False):
    words: list[Word]

    def gap(self, output: str, back: int, silence: float = 0.0) -> float:
        if back >= len(self.words) or output in ("comma", "question"):
            return 0.0
        word, following = self.words[-1 - back], self.words[-back] if back else None
        if following:
            silence = following.start - word.end if following.start is not None and word.end is not None else 0.0
        if silence >= LONG_PAUSE or _ends_sentence(word.text, following.text if following else ""):
            return CUT
        return max(MARK * bool(FORMS[word.text].ending), PAUSE * silence / LONG_PAUSE)


def _ends_sentence(text: str, following: str) -> bool:
    """After a number or an ellipsis, only the next word's capital can tell."""
    if FORMS[text].ending == Ending.ELLIPSIS or (text[-2:-1].isdigit() and text[-1] == "."):
        return split_word(following)[1][:1].isupper()
    return ends_sentence(text) or bool(_GREEK_QUESTION.search(text))


class _Context(Context):
    __slots__ = ("_revisable", "_words", "scores")

    def __init__(self) -> None:
        self.start_turn()

    def _hold(self, words: list[Word], revisable: int) -> Scores:
        self._words: list[Word] = words[-revisable - LOOKAHEADS :]
        self._revisable: int = revisable
        self.scores = _Latest(self._words)
        return self.scores

    def append(self, word: Word) -> Scores:
        return self._hold([*self._words, word], 0)

    def extend(self, words: list[Word]) -> list[Scores]:
        return list(map(self.append, words))

    def append_revisable(self, word: Word, reach: int) -> Scores:
        return self._hold([*self._words, word], min(self._revisable, reach) + 1)

    @property
    def revisable(self) -> int:
        return self._revisable

    def rewind(self, words: int) -> None:
        self._hold(self._words[: len(self._words) - words], self._revisable - words)

    def pad(self) -> Scores:
        return self.scores

    def start_turn(self) -> None:
        self._hold([], 0)

    def save(self) -> bytes:
        return msgspec.msgpack.encode((self._words, self._revisable))

    def load(self, saved: bytes) -> None:
        self._hold(*msgspec.msgpack.decode(saved, type=tuple[list[Word], int]))
