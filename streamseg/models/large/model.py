"""The large model and its contexts.

The guide, `en`, reads every word. Where it is sure of a gap, its score stands. Only when a score is asked for that
it is unsure of does the language model catch up with the stream, in one batch. A score depends on the words alone,
never on what was asked before, so a context keeps only words, and any cache may be dropped at any time.
"""

from threading import Lock
from typing import Any, cast
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamseg.cache import WordCache
from streamseg.events import Word
from streamseg.models import load_model
from streamseg.models.base import Context, Model, Scores
from streamseg.models.large import reading
from streamseg.models.large.reading import STRIDE, TURN_END, Step, passage_start
from streamseg.models.large.transformer import Passage, Transformer
from streamseg.models.large.weights import GUIDE, LargeWeights
from streamseg.models.recurrent import RecurrentModel
from streamseg.models.row import LOOKAHEADS, ROW_SIZE, Row

CACHED_STREAMS = 128  # past this, the stream that has waited longest loses its cache, and reads its passage again


class LargeModel(Model):
    scores_early = True
    words_at_once = 16

    def __init__(self, weights: LargeWeights, keep: bool = True) -> None:
        """With `keep`, the quantised weights go into the cache folder."""
        self.guide = guide = cast(RecurrentModel, load_model(GUIDE))
        self.thresholds, self.unsure = weights.thresholds, weights.unsure
        self.window, self.windows, self.outputs = guide.window, guide.windows, guide.outputs
        self.reads_marks, self.spellings, self.fingerprint = guide.reads_marks, guide.spellings, guide.fingerprint
        self.transformer = Transformer(weights, guide.spellings, keep)
        self.keys = WordCache(reading.key_of)
        self._passages: WeakKeyDictionary[LargeContext, list[Passage]] = WeakKeyDictionary()
        self._lock = Lock()

    def knows(self, text: str) -> bool:
        return self.guide.knows(text)

    def open(self) -> LargeContext:
        return LargeContext(self)

    def states(self, context: LargeContext, start: int, keys: list[str], wanted: int) -> NDArray[Any]:
        """The states of the first words of one of the context's passages."""
        with self._lock:
            # Two, since a revision may reach back into the passage before.
            passages = self._passages.pop(context, None) or [Passage(self.transformer), Passage(self.transformer)]
            self._passages[context] = passages
            while len(self._passages) > CACHED_STREAMS:
                del self._passages[next(iter(self._passages))]
        return passages[start // STRIDE % 2].states(keys, wanted)


class LargeContext(Context):
    __slots__ = ("__weakref__", "_first", "_guide", "_steps", "model", "scores")

    def __init__(self, model: LargeModel) -> None:
        self.model, self._guide = model, model.guide.open()
        self._steps = [Step(TURN_END, 0, 0)]  # a turn is read alone, after the mark that ends one
        self._first = 0  # how many of its earlier steps have been forgotten
        self._note(self._guide.scores)

    def append(self, word: Word) -> Scores:
        self._forget()
        self._add(word, self._guide.previous)
        return self._note(self._guide.append(word))

    def append_revisable(self, word: Word, reach: int) -> Scores:
        self._forget()
        self._add(word, self._guide.previous)
        return self._note(self._guide.append_revisable(word, reach))

    def extend(self, words: list[Word]) -> list[Scores]:
        self._forget()
        first = self._count
        for word, previous in zip(words, [self._guide.previous, *words], strict=False):
            self._add(word, previous)
        rows = self._guide.extend(words)
        self._note(self._guide.scores)
        return [LargeScores(self, step, cast(Row, row)) for step, row in enumerate(rows, first)]

    @property
    def revisable(self) -> int:
        return self._guide.revisable

    def rewind(self, words: int) -> None:
        del self._steps[len(self._steps) - words :]
        self._guide.rewind(words)
        self._note(self._guide.scores)

    def pad(self) -> Scores:
        self._steps.append(self._steps[-1].followed_by(TURN_END))
        return LargeScores(self, self._count - 1, cast(Row, self._guide.pad()))

    def start_turn(self) -> None:
        self._first, self._steps = 0, [self._steps[-1].followed_by(TURN_END)]
        self._guide.start_turn()
        self._note(self._guide.scores)

    def save(self) -> bytes:
        self._forget()
        return msgspec.msgpack.encode((self._first, self._steps, self._guide.save()))

    def load(self, saved: bytes) -> None:
        self._first, self._steps, guide = msgspec.msgpack.decode(saved, type=tuple[int, list[Step], bytes])
        self._guide.load(guide)
        self._note(self._guide.scores)

    def refine(self, step: int, back: int, advice: NDArray[np.float32]) -> NDArray[Any]:
        """The language model's scores for the gap so many steps before this one."""
        start = passage_start(step)
        steps, wanted = self._steps[start - self._first :][: reading.PASSAGE_WORDS], step + 1 - start
        if back >= step:  # before the turn began
            return advice
        states = self.model.states(self, start, [step.key for step in steps], wanted)
        features = [step.feature_rows() for step in steps[wanted - 1 - back : wanted]]
        return self.model.transformer.head.score(states[-1 - back :], features, advice)

    @property
    def _count(self) -> int:
        return self._first + len(self._steps)

    def _add(self, word: Word, previous: Word | None) -> None:
        model, steps = self.model, self._steps
        steps.append(steps[-1].followed_by(model.keys[word.text], model.guide.encode(word, previous)))

    def _note(self, advice: Scores) -> Scores:
        self.scores = LargeScores(self, self._count - 1, cast(Row, advice))
        return self.scores

    def _forget(self) -> None:
        """Drops the steps that no score will need, even after a rewind."""
        needed = passage_start(self._count - 1 - self._guide.revisable)
        if needed > self._first:
            del self._steps[: needed - self._first]
            self._first = needed


class LargeScores:
    """The guide's scores for one step, each refined when it is first asked for, if it is unsure."""

    __slots__ = ("_advice", "_context", "_refined", "_step")

    def __init__(self, context: LargeContext, step: int, advice: Row) -> None:
        self._context, self._step, self._advice = context, step, advice
        self._refined: dict[int, Row] = {}

    def gap(self, output: str, back: int, silence: float = 0.0) -> float:
        advice, (low, high) = self._advice, self._context.model.unsure
        probability = advice.gap(output, back, silence)
        if not low <= probability <= high or output == "finished":
            return probability
        if back not in self._refined:
            self._refined[back] = self._refine(back)
        return self._refined[back].gap(output, back, silence)

    def _refine(self, back: int) -> Row:
        advice = self._advice
        padding = advice.first % ROW_SIZE  # 1 at a turn's end, which is a step but no word
        row = np.array(advice.values[advice.first - padding :][:ROW_SIZE], np.float32)
        column = row[back + padding :: LOOKAHEADS]
        column[:] = self._context.refine(self._step, back + padding, column)
        return Row(cast("memoryview[float]", row.data), padding, advice.columns)
