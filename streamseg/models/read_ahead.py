"""Scores a long text on other threads, while the caller cuts it.

The *steps* are the words and turn ends (None) that are expected, and they are scored in *parts*. The scores are exactly
those of the stream's own context. At the first step that was not expected, that context catches up and takes over.
"""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat
from typing import NamedTuple, cast

import numpy as np

from streamseg.events import Word
from streamseg.models.base import Context, Scores
from streamseg.models.recurrent_kernel import LONG_RUN
from streamseg.models.row import ROW_SIZE, Row
from streamseg.models.stepping import END, Rows, State, SteppingContext, SteppingModel

THREADS = 2  # cutting takes half as long as scoring, so it could not keep up with more
# Steps. Parts are short at first and at last, where the threads have only scoring or only cutting to do.
SHORTEST_PART, LONGEST_PART = 2 * LONG_RUN, 4096


class Part(NamedTuple):
    first: int
    before: State
    rows: Rows
    after: State


class ReadAhead(Context):
    def __init__(self, model: SteppingModel, context: SteppingContext, steps: list[Word | None], memory: int) -> None:
        """The model's `run` must start a new turn after each END. What outlives a turn lasts for `memory` words."""
        self._model, self._context, self._steps, self._memory = model, context, steps, memory
        self.scores = context.scores
        self._codes = model.encode_all(steps, context.previous)
        self._pool = ThreadPoolExecutor(THREADS, "streamseg")
        self._parts: list[Future[Part]] = []
        for first, stop in self._spans():
            self._parts.append(self._pool.submit(self._score, len(self._parts), first, stop))
        self._rows: list[Row] = []  # of the steps in the parts that have been waited for
        self._waited_for = self._taken = 0
        self._last_is_revisable = False

    def _spans(self) -> Iterator[tuple[int, int]]:
        """A part ends with a turn if it can, since the next then need not wait for it."""
        first, count = 0, len(self._codes)
        while first < count:
            size = max(SHORTEST_PART, min(first, LONGEST_PART, (count - first) // 3))
            turn_ends = np.flatnonzero(self._codes[first + size : first + 2 * size] == END)
            stop = min(count, first + size + (int(turn_ends[0]) + 1 if len(turn_ends) else 0))
            yield first, stop
            first = stop

    def _score(self, number: int, first: int, stop: int) -> Part:
        if not number:
            before = self._context.state.copy()
        elif self._codes[first - 1] == END and first >= 2 * self._memory:  # at least every other step is a word
            before = self._read(self._model.initial_state, first - 2 * self._memory, first).after
        else:
            before = self._parts[number - 1].result().after
        return self._read(before, first, stop)

    def _read(self, before: State, first: int, stop: int) -> Part:
        part = Part(first, before, np.empty((stop - first) * ROW_SIZE, np.float32), before.copy())
        self._model.run(part.after, part.rows, self._codes[first:stop])
        return part

    def _take(self, steps: list[Word] | list[None]) -> list[Row]:
        """Their rows if they are the next ones expected. If not, none, and the stream's own context is up to date."""
        first, stop = self._taken, self._taken + len(steps)
        if self._steps[first:stop] != steps:
            self.close()
            return []
        while len(self._rows) < stop:
            values = cast("memoryview[float]", self._parts[self._waited_for].result().rows.data)
            self._rows += map(Row, repeat(values), range(0, len(values), ROW_SIZE), repeat(self._model.columns))
            self._waited_for += 1
        self._taken, self._last_is_revisable, self.scores = stop, False, self._rows[stop - 1]
        return self._rows[first:stop]

    def close(self) -> None:
        """Brings the stream's own context up to date, and leaves all further work to it."""
        self._pool.shutdown(cancel_futures=True)
        if stop := self._taken - self._last_is_revisable:
            part = next(
                part for part in map(Future.result, self._parts[self._waited_for - 1 :: -1]) if part.first < stop
            )
            if part.first + len(part.rows) // ROW_SIZE > stop:
                part = self._read(part.before, part.first, stop)
            self._context.skip_to(part.after, part.rows[-ROW_SIZE:], self._steps[stop - 1])
        if self._last_is_revisable:
            self._context.append_revisable(cast(Word, self._steps[stop]), 0)
        self._steps, self._taken, self._last_is_revisable, self.scores = [], 0, False, self._context.scores

    def append(self, word: Word) -> Scores:
        return self.scores if self._take([word]) else self._context.append(word)

    def extend(self, words: list[Word]) -> list[Scores]:
        return cast(list[Scores], self._take(words)) or self._context.extend(words)

    def append_revisable(self, word: Word, reach: int) -> Scores:
        if reach:
            self.close()
        self._last_is_revisable = bool(self._take([word]))
        return self.scores if self._last_is_revisable else self._context.append_revisable(word, reach)

    def pad(self) -> Scores:
        if not (rows := self._take([None])):
            return self._context.pad()
        return Row(rows[0].values, rows[0].first + 1, rows[0].columns)

    def start_turn(self) -> None:
        padded = self._taken and self._steps[self._taken - 1] is None
        if not (padded or self._take([None])):
            self._context.start_turn()

    @property
    def revisable(self) -> int:
        return int(self._last_is_revisable) if self._taken else self._context.revisable

    def rewind(self, words: int) -> None:
        self.close()
        self._context.rewind(words)

    def save(self) -> bytes:
        self.close()
        return self._context.save()

    def load(self, saved: bytes) -> None:
        self.close()
        self._context.load(saved)
