"""Chooses the mark and the capital that `--punctuate` gives a word."""

from typing import Literal

from streamseg.core.settings import Settings
from streamseg.core.window import Slot
from streamseg.models.base import Scores

COMMA_BAR = 0.3
UNWRITTEN_STOP = 0.3  # how much the chance of a sentence end that is not written counts towards a comma
CAPITAL_BAR = 0.4


def mark_word(
    slot: Slot, settings: Settings, scores: Scores, back: int, silence: float, ends: Literal["turn", "unit"] | None
) -> None:
    """The word is `back` words before the latest. A sentence ends only where a segment does."""
    sentence = scores.gap("sentence", back, silence)
    if ends == "turn" or (ends and (settings.unit == "sentence" or sentence > settings.sentence_threshold)):
        slot.mark = "?" if scores.gap("question", back, silence) > sentence / 2 else "."
    else:
        slot.mark = "," * (scores.gap("comma", back, silence) + UNWRITTEN_STOP * sentence > COMMA_BAR)
    slot.capital = scores.gap("capital", back) > CAPITAL_BAR if "capital" in settings.model.outputs else None
