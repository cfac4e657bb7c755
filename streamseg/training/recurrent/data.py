"""Turns corpora into flat per-word arrays of inputs and targets."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.errors import InputError
from streamseg.models import features
from streamseg.normalise import normalise
from streamseg.training.corpus import Turn

Array = NDArray[Any]

key_of = cache(normalise)


@dataclass(frozen=True)
class Use:
    """How training uses one corpus."""

    name: str
    share: float  # of the words in a batch
    unit: str = "sentence"  # what its `ends` mark
    trust: float = 0.4  # the weight of its labels against the teacher's
    by_speaker: bool = False  # also join each speaker's turns, as one microphone hears them
    lends_times: int = 0  # its weight among the corpora that lend pauses to untimed text
    edited: bool = False  # its transcribers left out fillers and repeats


@dataclass
class Table:
    """One corpus, a row per word. Targets are clause, sentence, comma and question; NaN is "not known"."""

    use: Use
    spellings: list[str]
    spelling: Array  # index into `spellings`
    turn_sizes: Array
    sides: Array  # per turn: a number for its dialogue and speaker
    start: Array
    end: Array
    labels: Array  # [words, 4]
    teacher: Array  # [words, 4]

    def by_speaker(self) -> "Table":
        order = np.argsort(np.repeat(self.sides, self.turn_sizes), kind="stable")
        turns = np.argsort(self.sides, kind="stable")
        per_word = {name: getattr(self, name)[order] for name in ("spelling", "start", "end", "labels", "teacher")}
        return replace(self, turn_sizes=self.turn_sizes[turns], sides=self.sides[turns], **per_word)

    def timing(self) -> Array:
        """[words, 3]: the buckets of the pause before the word, of its duration, and of the pause after it."""
        gap = np.r_[np.nan, self.start[1:] - self.end[:-1]]
        pause = np.where(gap > -30, 1 + np.searchsorted(features.PAUSE_EDGES, gap), 0)  # far back: a new recording
        length = np.nan_to_num(self.end - self.start)
        return np.stack([pause, np.searchsorted(features.DURATION_EDGES, length), np.roll(pause, -1)], 1)


def tabulate(turns: list[Turn], use: Use, teacher_file: Path | None = None, clause_array: str = "unit") -> Table:
    numbers: dict[str, int] = {}
    spelling = np.array([numbers.setdefault(word, len(numbers)) for turn in turns for word in turn.words], np.int32)
    sizes = np.array([len(turn.words) for turn in turns])
    side_numbers: dict[object, int] = {}
    sides = np.array([side_numbers.setdefault((turn.dialogue, turn.speaker), len(side_numbers)) for turn in turns])
    start, end = np.full((2, len(spelling)), np.nan)
    for first, turn in zip((np.cumsum(sizes) - sizes).tolist(), turns, strict=True):
        if turn.start and turn.end:
            start[first : first + len(turn.words)], end[first : first + len(turn.words)] = turn.start, turn.end
    labels = label_columns(turns, use.unit)
    teacher = _teacher_columns(teacher_file, clause_array, len(spelling)) if teacher_file else labels
    return Table(use, list(numbers), spelling, sizes, sides, start, end, labels, teacher)


def label_columns(turns: list[Turn], unit: str) -> Array:
    """[words, 4] of 0, 1 or NaN. Punctuation is only learnt from sentence corpora: clause corpora's is unreliable."""
    ends, first = [], 0
    for turn in turns:
        ends += [first + end for end in turn.ends]
        first += len(turn.words)
    labels = np.full((first, 4), np.nan, np.float16)
    column = int(unit == "sentence")
    labels[:, column] = 0
    labels[ends, column] = 1
    if unit == "sentence" and all(turn.punct for turn in turns):
        marks = np.array([mark for turn in turns for mark in turn.punct or ()], "U1")
        labels[:, 2], labels[:, 3] = marks == ",", marks == "?"
    return labels


def _teacher_columns(path: Path, clause_array: str, words: int) -> Array:
    try:
        with np.load(path) as arrays:
            clause, comma, period, question = (
                arrays[name].astype(np.float32) / 100 for name in (clause_array, "comma", "period", "question")
            )
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path}: not a file of teacher labels: {error}") from None
    if len(clause) != words:
        raise InputError(f"{path}: labels {len(clause)} words, but its corpus has {words}")
    return np.stack([clause, np.minimum(period + question, 1), comma, question], 1).astype(np.float16)


def commonest_words(tables: list[Table], limit: int, least: int = 3) -> list[str]:
    """Ranked by how often training will meet them."""
    weights: dict[str, float] = {}
    counts: Counter[str] = Counter()
    for table in tables:
        for text, count in zip(table.spellings, np.bincount(table.spelling).tolist(), strict=True):
            key = key_of(text)
            counts[key] += count
            weights[key] = weights.get(key, 0) + count * (table.use.share / len(table.spelling)) ** 0.5
    return sorted((key for key in weights if counts[key] >= least), key=lambda key: -weights[key])[:limit]
