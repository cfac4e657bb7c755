"""Chooses the mark and the capital that `--punctuate` gives a word."""

from typing import Literal

from streamseg.core.settings import Settings
from streamseg.core.window import Slot
from streamseg.models.base import Scores

# A sentence end that is not written counts as a comma. At a cut, one is cheap and helps the reader.
COMMA_BAR, COMMA_BAR_AT_CUT = 0.35, 0.3
CAPITAL_BAR = 0.4


def mark_word(
    slot: Slot, settings: Settings, scores: Scores, back: int, silence: float, ends: Literal["turn", "unit"] | None
) -> None:
    """The word is `back` words before the latest. A sentence ends only where a segment does."""
    sentence = scores.gap("sentence", back, silence)
    if ends == "turn" or (ends and (settings.unit == "sentence" or sentence > settings.sentence_threshold)):
        slot.mark = "?" if scores.gap("question", back, silence) > sentence / 2 else "."
    else:
        slot.mark = "," * (scores.gap("comma", back, silence) + sentence > (COMMA_BAR_AT_CUT if ends else COMMA_BAR))
    slot.capital = scores.gap("capital", back) > CAPITAL_BAR if "capital" in settings.model.outputs else None
