"""Chooses a model's thresholds on dev data."""

from typing import Any

import numpy as np

from streamseg.core.settings import Settings
from streamseg.events import Unit
from streamseg.models.base import Model, Thresholds
from streamseg.options import Options
from streamseg.training.corpus import Turn
from streamseg.training.scoring import Outcome, best_threshold, score

# What cutting early may cost in mean inner F1. The replay is harsh on the timer: any long word sets it off.
ALLOWED_LOSS = {"eager": 0.006, "silence": 0.016}
BARS = [level / 100 for level in range(50, 100)]
MAX_DEV_WORDS = 120_000


def calibrate(model: Model, unit: Unit, corpora: list[list[Turn]]) -> Thresholds:
    """Sets and returns the thresholds for one unit: the best F1, and the lowest early bars that cost little of it."""
    corpora = [_first_words(turns) for turns in corpora]
    timed = [turns for turns in corpora if any(turn.start for turn in turns)]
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

    # One threshold must serve with word times and without.
    levels.usual = best_threshold(outcomes(corpora) + outcomes(timed, times=False))
    if model.scores_early:
        levels.eager = lowest_bar("eager", corpora, eager=True)
        levels.silence = lowest_bar("silence", timed, timers=True) if timed else levels.eager
    return levels


def _first_words(turns: list[Turn]) -> list[Turn]:
    return turns[: 1 + int(np.searchsorted(np.cumsum([len(turn.words) for turn in turns]), MAX_DEV_WORDS))]
