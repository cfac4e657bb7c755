"""Chooses a model's thresholds on dev data."""

from typing import Any

import numpy as np

from streamseg.core.settings import Settings
from streamseg.events import Unit
from streamseg.models.base import Model, Thresholds
from streamseg.options import Options
from streamseg.training.corpus import Turn
from streamseg.training.folder import first_words
from streamseg.training.scoring import Outcome, best_threshold, score
from streamseg.writing.punctuation import ends_sentence

# What cutting early may cost in mean inner F1. The replay is harsh on the timer: any long word sets it off.
ALLOWED_LOSS = {"eager": 0.006, "silence": 0.016, "marked": 0.002}
BARS = [level / 100 for level in range(50, 100)]
MARK_ODDS = (1.0, 2.0, 3.0, 5.0, 8.0, 15.0, 50.0)
LONG_SILENCE_SHARE = 0.2  # where the bar lies after a long silence, from the usual threshold to that after a short one
MAX_DEV_WORDS = 120_000


def calibrate(model: Model, unit: Unit, corpora: list[list[Turn]]) -> Thresholds:
    """Sets and returns the thresholds for one unit: the best F1, and the lowest early bars that cost little of it."""
    corpora = [first_words(turns, MAX_DEV_WORDS) for turns in corpora]
    marked = [turns for turns in corpora if _has_marks(turns)]
    bare = [turns for turns in corpora if not _has_marks(turns)] or marked
    timed = [turns for turns in bare if any(turn.start for turn in turns)]
    model.thresholds[unit] = levels = Thresholds(0.5)

    def outcomes(corpora: list[list[Turn]], times: bool = True, timers: bool = False, **options: Any) -> list[Outcome]:
        settings = Settings(model, Options(unit=unit, turn_timeout=np.inf, **options))
        return [score(turns, settings, times, timers=timers) for turns in corpora]

    def mean_f1(results: list[Outcome]) -> float:
        return float(np.mean([outcome.counts().f1 for outcome in results]))

    def lowest_bar(name: str, corpora: list[list[Turn]], **options: Any) -> float:
        floor, low, high = mean_f1(outcomes(corpora)) - ALLOWED_LOSS[name], 0, len(BARS) - 1
        while low < high:
            middle = (low + high) // 2
            setattr(levels, name, BARS[middle])
            low, high = (low, middle) if mean_f1(outcomes(corpora, **options)) >= floor else (middle + 1, high)
        return BARS[low]

    def with_mark_odds(odds: float) -> float:
        levels.mark_odds = odds
        return mean_f1(outcomes(marked))

    # One threshold must serve with word times and without, and with marks and without.
    if model.reads_marks:
        levels.mark_odds = 1.0
    levels.marked = 1.0
    levels.usual = best_threshold(outcomes(corpora) + outcomes(timed, times=False))
    if marked:
        levels.mark_odds = max(MARK_ODDS, key=with_mark_odds)
    levels.marked = lowest_bar("marked", marked) if marked and model.scores_early else Thresholds(0.5).marked
    if model.scores_early:
        levels.eager = lowest_bar("eager", bare, eager=True)
        levels.silence = lowest_bar("silence", timed, timers=True) if timed else levels.eager
    return levels


def _has_marks(turns: list[Turn]) -> bool:
    return (
        sum(ends_sentence(turn.words[end]) for turn in turns for end in turn.ends) > sum(len(t.ends) for t in turns) / 4
    )
