"""Turns corpora into flat per-word arrays of inputs and targets."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from streamseg.errors import InputError
from streamseg.models import features
from streamseg.models.row import LONG_SILENCE, SHORT_SILENCE
from streamseg.normalise import normalise
from streamseg.training.corpus import Turn
from streamseg.training.recurrent.text import CAPITAL, CLAUSE, COMMA, QUESTION, SENTENCE, SMALL_CLAUSE
from streamseg.writing.marks import read_form

Array = NDArray[Any]

SILENCES = (SHORT_SILENCE, (SHORT_SILENCE * LONG_SILENCE) ** 0.5, LONG_SILENCE)
UNIT_COLUMNS = {"clause": CLAUSE, "sentence": SENTENCE, "small-clause": SMALL_CLAUSE}
LABELS = CAPITAL + 1

form_of = cache(read_form)


@dataclass(frozen=True)
class Use:
    """How training uses one corpus."""

    name: str
    share: float  # of the words in a batch
    unit: str = "sentence"  # what its `ends` mark
    trust: float = 0.4  # the weight of its labels against the teacher's
    anchor: float = 0.0  # the weight of the mentors' scores against both
    joined: float = 0.5  # the share of it that comes with its turn marks removed
    by_speaker: bool = False  # also join each speaker's turns, as one microphone hears them
    lends_times: int = 0  # its weight among the corpora that lend pauses to untimed text
    timed: float = 0.7  # the share of it that keeps its own word times, if it has any
    borrows: float = 0.35  # the share that borrows word times, if it has none
    edited: bool = False  # its transcribers left out fillers and repeats
    punctuated: bool = False  # its `punct` is sound, though its units are not sentences
    shown: float = 0.0  # the share of it that the network reads with its marks
    detached: float = 0.03  # of that, the share in which each mark is a token of its own
    sloppy: float = 0.35  # of that with times too, the share whose marks are put where a recogniser would put them
    # Who chose its capitals and marks. Only people's capitals are learnt, and a recogniser's marks get no more noise.
    writer: Literal["people", "recogniser", "rule"] = "people"


@dataclass
class Table:
    """One corpus, a row per word. Targets have the columns of text.py; NaN is "not known"."""

    use: Use
    spellings: list[str]  # as written
    spelling: Array  # index into `spellings`
    cased: bool  # the spellings have their capitals
    turn_sizes: Array
    sides: Array  # per turn: a number for its dialogue and speaker
    start: Array
    end: Array
    labels: Array  # [words, LABELS]
    teacher: Array  # [words, LABELS]

    def by_speaker(self) -> Table:
        order = np.argsort(np.repeat(self.sides, self.turn_sizes), kind="stable")
        turns = np.argsort(self.sides, kind="stable")
        per_word = {name: getattr(self, name)[order] for name in ("spelling", "start", "end", "labels", "teacher")}
        return replace(self, turn_sizes=self.turn_sizes[turns], sides=self.sides[turns], **per_word)

    def timing(self) -> Array:
        """[words, 4]: the buckets of the pause before the word, its duration and the pause after it; then how many
        of SILENCES pass before the next word has been said."""
        gap = np.r_[np.nan, self.start[1:] - self.end[:-1]]
        pause = np.where(gap > -30, 1 + np.searchsorted(features.PAUSE_EDGES, gap), 0)  # far back: a new recording
        duration = np.searchsorted(features.DURATION_EDGES, np.nan_to_num(self.end - self.start))
        silence = np.searchsorted(SILENCES, np.nan_to_num(np.diff(self.end, append=np.nan)))
        return np.stack([pause, duration, np.roll(pause, -1), silence], 1)

    def opens_sentence(self) -> Array:
        """The words that may have a capital for their place alone."""
        endings, enclosures, _ = np.array([form_of(text) for text in self.spellings]).T[:, self.spelling]
        opens = np.roll((endings > 1) | (self.labels[:, SENTENCE] == 1), 1) | (enclosures % 3 > 0)
        opens[np.cumsum(self.turn_sizes) - self.turn_sizes] = True
        return np.asarray(opens)


def tabulate(turns: list[Turn], use: Use, teacher_file: Path | None = None, clause_array: str = "unit") -> Table:
    numbers: dict[str, int] = {}
    spelling = np.array([numbers.setdefault(w, len(numbers)) for turn in turns for w in turn.as_written()], np.int32)
    sizes = np.array([len(turn.words) for turn in turns])
    side_numbers: dict[object, int] = {}
    sides = np.array([side_numbers.setdefault((turn.dialogue, turn.speaker), len(side_numbers)) for turn in turns])
    start, end = np.full((2, len(spelling)), np.nan)
    for first, turn in zip((np.cumsum(sizes) - sizes).tolist(), turns, strict=True):
        if turn.start and turn.end:
            start[first : first + len(turn.words)], end[first : first + len(turn.words)] = turn.start, turn.end
    labels = label_columns(turns, use.unit, use.punctuated)
    teacher = _teacher_columns(teacher_file, clause_array, len(spelling)) if teacher_file else labels
    cased = any(form_of(text).capital for text in numbers)
    return Table(use, list(numbers), spelling, cased, sizes, sides, start, end, labels, teacher)


def label_columns(turns: list[Turn], unit: str, punctuated: bool = False) -> Array:
    """[words, LABELS] of 0, 1 or NaN. Capitals are left for spelling.py."""
    ends, first = [], 0
    for turn in turns:
        ends += [first + end for end in turn.ends]
        first += len(turn.words)
    labels = np.full((first, LABELS), np.nan, np.float16)
    labels[:, UNIT_COLUMNS[unit]] = 0
    labels[ends, UNIT_COLUMNS[unit]] = 1
    if (punctuated or unit == "sentence") and all(turn.punct for turn in turns):
        marks = np.array([mark for turn in turns for mark in turn.punct or ()], "U1")
        labels[:, COMMA], labels[:, QUESTION] = marks == ",", marks == "?"
        if unit != "sentence":
            labels[:, SENTENCE] = (marks == ".") | (marks == "?")
            labels[np.cumsum([len(turn.words) for turn in turns]) - 1, SENTENCE] = 1
    return labels


def _teacher_columns(path: Path, clause_array: str, words: int) -> Array:
    """The labels of the first so many words: a parsed corpus may be the start of a longer one."""
    try:
        with np.load(path) as arrays:
            clause, comma, period, question = (
                arrays[name][:words].astype(np.float32) / 100 for name in (clause_array, "comma", "period", "question")
            )
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path}: not a file of teacher labels: {error}") from None
    if len(clause) != words:
        raise InputError(f"{path}: labels {len(clause)} words, but its corpus has {words}")
    teacher = np.full((words, LABELS), np.nan, np.float16)
    teacher[:, [CLAUSE, SENTENCE, COMMA, QUESTION]] = np.c_[clause, np.minimum(period + question, 1), comma, question]
    return teacher


def commonest_words(
    tables: list[Table], limit: int, least: int = 3, key_of: Callable[[str], str] = normalise
) -> list[str]:
    """Ranked by how often training will meet them."""
    weights: dict[str, float] = {}
    counts: Counter[str] = Counter()
    for table in tables:
        for text, count in zip(table.spellings, np.bincount(table.spelling).tolist(), strict=True):
            key = key_of(text)
            counts[key] += count
            weights[key] = weights.get(key, 0) + count * (table.use.share / len(table.spelling)) ** 0.5
    return sorted((key for key in weights if counts[key] >= least), key=lambda key: -weights[key])[:limit]
