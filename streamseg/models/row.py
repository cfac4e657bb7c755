"""The layout of the scores that one step of a model gives.

Each output has a score for each of the last LOOKAHEADS gaps. The first five outputs come again, supposing that a
short silence follows, and the three units a third time, supposing a long one.
"""

from math import log

from msgspec import Struct

LOOKAHEADS = 6
OUTPUTS = ("clause", "sentence", "small-clause", "comma", "question", "capital", "finished")
SHORT_SILENCE, LONG_SILENCE = 0.6, 2.4  # seconds in which no new word has come

AFTER_SHORT = len(OUTPUTS) * LOOKAHEADS
AFTER_LONG = AFTER_SHORT + 5 * LOOKAHEADS
ROW_SIZE = AFTER_LONG + 3 * LOOKAHEADS  # within one block of the kernel


_LEAST = 1e-6  # keeps odds finite


class Row(Struct, gc=False):
    """The scores of one step, which begin at `values[first]`."""

    values: memoryview[float]
    first: int
    columns: dict[str, int]  # each output's first

    def gap(self, output: str, back: int, silence: float = 0.0) -> float:
        if not silence:
            return self.values[self.first + self.columns[output] + back]
        column = self.columns[output]
        at = self.first + column + back
        if AFTER_SHORT + column >= AFTER_LONG:
            return self.values[at]
        short = self.values[AFTER_SHORT + at]
        if silence <= SHORT_SILENCE or AFTER_LONG + column >= ROW_SIZE:
            return short
        # Between the two, the log odds move in step with the logarithm of the silence.
        share = min(1.0, log(silence / SHORT_SILENCE) / log(LONG_SILENCE / SHORT_SILENCE))
        odds: float = _odds(short) ** (1 - share) * _odds(self.values[AFTER_LONG + at]) ** share
        return odds / (1 + odds)


def _odds(probability: float) -> float:
    return max(probability, _LEAST) / max(1 - probability, _LEAST)
