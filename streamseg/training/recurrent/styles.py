"""Shows drawn text in the many ways that recognisers write: with all, some or none of its marks and capitals."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from streamseg.models import features
from streamseg.training.recurrent.text import CAPITALISED, DURATION, ENCLOSURE, ENDING, HABIT, PAUSE, SUFFIX, WORD
from streamseg.writing.marks import TAG, Ending

# Shares of the pieces without marks.
NAMES_ONLY = 0.08  # capitals on names, and the dots of abbreviations
LAPSED = 0.05  # the stream had marks until now
# Shares of the pieces with marks.
FIRST_TURN = 0.35  # the stream had none until now
SLOPPY_UNTIMED = 0.04
LOWER_CASE = 0.12
NO_COMMAS = 0.06
CAPITALS_ONLY = 0.02
BARE_TAIL = 0.04  # as when only finals are punctuated
NO_LAST_MARK = 0.1
FOREIGN = 0.03  # every word is unknown, so that only the marks tell

STRAY_STOP_AT_PAUSE, STRAY_STOP = 0.4, 0.006  # chances for a word of a sloppy piece
SLOPPY_PAUSE = 5  # the first bucket above 0.2 s


@dataclass
class Dice:
    """Draws for the words of some pieces."""

    uniform: Callable[[int], Tensor]
    piece: Tensor  # each word's
    pieces: int

    def per_word(self) -> Tensor:
        return self.uniform(len(self.piece))

    def per_piece(self) -> Tensor:
        return self.uniform(self.pieces)[self.piece]

    def pieces_with(self, share: float | Tensor) -> Tensor:
        return self.per_piece() < share


def hide_writing(inputs: Tensor, bare: Tensor, is_name: Tensor, ends_sentence: Tensor, dice: Dice) -> None:
    """Takes the marks and capitals off the `bare` words."""
    names = dice.pieces_with(NAMES_ONLY)
    dotted = (inputs[:, ENDING] == Ending.STOP) | (inputs[:, ENDING] == Ending.DOTTED)
    inputs[bare & ~(names & dotted & ~ends_sentence), ENDING] = 0
    inputs[bare & ~(names & (inputs[:, ENCLOSURE] == TAG)), ENCLOSURE] = 0
    inputs[bare, CAPITALISED] = (names & is_name & (dice.per_word() < 0.9)).long()[bare]


def spoil_writing(
    inputs: Tensor, shown: Tensor, is_name: Tensor, last: Tensor, timed_share: Tensor, dice: Dice
) -> None:
    """Makes some of the well-punctuated `shown` words less so."""
    timed = dice.piece.new_zeros(dice.pieces).index_add(0, dice.piece, inputs[:, PAUSE] + inputs[:, DURATION]) > 0
    sloppy = shown & dice.pieces_with(torch.where(timed[dice.piece], timed_share, SLOPPY_UNTIMED))
    _misplace_marks(inputs, sloppy & ~last, is_name, dice)
    ending = inputs[:, ENDING]
    ending[shown & dice.pieces_with(NO_COMMAS) & (ending == Ending.COMMA)] = 0
    ending[shown & dice.pieces_with(NO_LAST_MARK) & last] = 0
    tail = dice.pieces_with(BARE_TAIL) & (_words_left(last) < 30 * dice.per_piece())
    inputs[shown & (tail | dice.pieces_with(CAPITALS_ONLY)), ENDING : ENCLOSURE + 1] = 0
    inputs[shown & (tail | dice.pieces_with(LOWER_CASE)), CAPITALISED] = 0


def make_foreign(inputs: Tensor, shown: Tensor, suffix_rows: int, dice: Dice) -> Tensor:
    """Hides what the words of some punctuated pieces are, and returns which."""
    foreign = shown & dice.pieces_with(FOREIGN)
    chance = dice.per_word()
    inputs[foreign, WORD] = features.UNKNOWN_ID
    inputs[foreign, SUFFIX] = (chance * suffix_rows).long()[foreign]
    inputs[foreign, HABIT] = 0
    # Short words of other languages often look like English ones.
    alike = foreign & (dice.per_word() < 0.4 * dice.per_piece())
    others = (dice.per_word() * len(inputs)).long()
    for column in (WORD, SUFFIX, HABIT):
        inputs[alike, column] = inputs[others[alike], column]
    return foreign


def _misplace_marks(inputs: Tensor, sloppy: Tensor, is_name: Tensor, dice: Dice) -> None:
    """A recogniser puts full stops where the speaker pauses, and misses some where there is no pause."""
    ending, chance = inputs[:, ENDING], dice.per_word() / (0.3 + 1.4 * dice.per_piece())
    paused = inputs[:, PAUSE].roll(-1) >= SLOPPY_PAUSE
    stray = torch.where(paused, STRAY_STOP_AT_PAUSE, torch.where(ending == Ending.COMMA, 0.1, STRAY_STOP))
    added = sloppy & (ending <= Ending.COMMA) & (chance < stray)
    missed = sloppy & (ending > Ending.COMMA) & (chance < torch.where(paused, 0.08, 0.3))
    ending[sloppy & (ending == Ending.COMMA) & (dice.per_word() < 0.3)] = 0
    ending[added] = Ending.STOP
    ending[missed] = (dice.per_word() < 0.4).long()[missed] * Ending.COMMA
    inputs[added.roll(1), CAPITALISED] = 1
    inputs[missed.roll(1) & ~is_name, CAPITALISED] = 0


def _words_left(last: Tensor) -> Tensor:
    """How many words of its piece follow each word."""
    return last.nonzero()[:, 0][last.cumsum(0) - last.long()] - torch.arange(len(last), device=last.device)
