"""Chooses a model's thresholds on dev data."""

from typing import Any

import numpy as np

from streamseg.core.options import Options, Settings
from streamseg.events import Unit
from streamseg.models.base import Model, Thresholds
from streamseg.training.corpus import Turn
from streamseg.training.scoring import Outcome, best_threshold, score

ALLOWED_LOSS = 0.005  # of mean inner F1, for cutting early
BARS = [level / 100 for level in range(50, 100, 2)]
MAX_DEV_WORDS = 120_000


def calibrate(model: Model, unit: Unit, corpora: list[list[Turn]]) -> Thresholds:
    """Sets and returns the thresholds for one unit: the best F1, and the lowest early bars that cost little of it."""
    corpora = [_first_words(turns) for turns in corpora]
    timed = [turns for turns in corpora if any(turn.start for turn in turns)]
    model.thresholds[unit] = levels = Thresholds(0.5)

    def outcomes(corpora: list[list[Turn]], timers: bool = False, **options: Any) -> list[Outcome]:
        settings = Settings(model, Options(unit=unit, turn_timeout=np.inf, **options))
        return [score(turns, settings, timers=timers) for turns in corpora]

    def mean_f1(results: list[Outcome]) -> float:
        return float(np.mean([outcome.counts().f1 for outcome in results]))

    def lowest_bar(name: str, corpora: list[list[Turn]], **options: Any) -> float:
        floor, low, high = mean_f1(outcomes(corpora)) - ALLOWED_LOSS, 0, len(BARS) - 1
        while low < high:
            middle = (low + high) // 2
            setattr(levels, name, BARS[middle])
            low, high = (low, middle) if mean_f1(outcomes(corpora, **options)) >= floor else (middle + 1, high)
        return BARS[low]

    levels.due = best_threshold(outcomes(corpora))
    if model.scores_early:
        levels.eager = lowest_bar("eager", corpora, eager=True)
        levels.silence = lowest_bar("silence", timed, timers=True) if timed else levels.eager
    return levels


def _first_words(turns: list[Turn]) -> list[Turn]:
    return turns[: 1 + int(np.searchsorted(np.cumsum([len(turn.words) for turn in turns]), MAX_DEV_WORDS))]
