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

# What each way of cutting sooner, or of trusting marks more, may cost in mean inner F1.
ALLOWED_LOSS = {"eager": 0.006, "silence": 0.002, "mark_odds": 0.001}
BARS = [level / 100 for level in range(50, 100)]
MARK_ODDS = (1.0, 2.0, 3.0, 5.0, 8.0, 15.0, 50.0)
LONG_SILENCE_BAR = 0.46  # with a higher one, over a tenth of the cuts in live calls wait for further words
SMALLER_UNIT_ODDS = 3  # a full stop that ends no sentence mostly still ends a clause
MAX_DEV_WORDS = 120_000


def calibrate_units(model: Model, dev: dict[Unit, list[list[Turn]]]) -> dict[Unit, Thresholds]:
    thresholds = {unit: calibrate(model, unit, corpora) for unit, corpora in dev.items()}
    if sentence := thresholds.get("sentence"):
        for unit in thresholds.keys() - {"sentence"}:
            thresholds[unit].mark_odds = SMALLER_UNIT_ODDS * sentence.mark_odds
    return thresholds


def calibrate(model: Model, unit: Unit, corpora: list[list[Turn]]) -> Thresholds:
    """Sets and returns the thresholds for one unit: the best F1, and the boldest early bars that cost little of it."""
    corpora = [first_words(turns, MAX_DEV_WORDS) for turns in corpora]
    marked = [turns for turns in corpora if _has_marks(turns)]
    bare = [turns for turns in corpora if not _has_marks(turns)] or marked
    timed = [turns for turns in bare if any(turn.start for turn in turns)]
    model.thresholds[unit] = levels = Thresholds(0.5, long_silence=LONG_SILENCE_BAR)

    def outcomes(corpora: list[list[Turn]], times: bool = True, timers: bool = False, **options: Any) -> list[Outcome]:
        settings = Settings(model, Options(unit=unit, turn_timeout=np.inf, **options))
        return [score(turns, settings, times, timers=timers) for turns in corpora]

    def f1_with(name: str, value: float, corpora: list[list[Turn]], **options: Any) -> float:
        setattr(levels, name, value)
        return float(np.mean([outcome.counts().f1 for outcome in outcomes(corpora, **options)]))

    def lowest_bar(name: str, corpora: list[list[Turn]], **options: Any) -> float:
        floor = f1_with(name, 1.0, corpora, **options | {"eager": name != "eager"}) - ALLOWED_LOSS[name]
        low, high = 0, len(BARS) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (low, middle) if f1_with(name, BARS[middle], corpora, **options) >= floor else (middle + 1, high)
            )
        return BARS[low]

    if model.reads_marks:
        levels.mark_odds = 1.0
    # One threshold must serve with word times and without, and with marks and without.
    levels.usual = best_threshold(outcomes(corpora) + outcomes(timed, times=False))
    if marked:
        results = {odds: f1_with("mark_odds", odds, marked) for odds in MARK_ODDS}
        floor = max(results.values()) - ALLOWED_LOSS["mark_odds"]
        levels.mark_odds = max(odds for odds, f1 in results.items() if f1 >= floor)
    if model.scores_early:
        levels.eager = lowest_bar("eager", bare, eager=True)
        levels.silence = lowest_bar("silence", timed, timers=True, eager=True) if timed else levels.eager
    return levels


def _has_marks(turns: list[Turn]) -> bool:
    marks = [ends_sentence(turn.words[end]) for turn in turns for end in turn.ends]
    return sum(marks) > len(marks) / 4
