"""Drawn training text, and the columns of its inputs and targets."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from streamseg.models.row import LOOKAHEADS

PAUSE, DURATION, REPEAT, SUFFIX, WORD, ENDING, ENCLOSURE, CAPITALISED, HABIT, MARKED = range(10)
INPUTS = MARKED + 1
CLAUSE, SENTENCE, SMALL_CLAUSE, COMMA, QUESTION, CAPITAL, FINISHED = range(7)  # as in `row.OUTPUTS`
UNMARKED_ODDS = 0.5  # where punctuated text has no mark, a clause end is so much less likely than its words suggest


def doubted(clause: Tensor) -> Tensor:
    """A teacher's clause scores, given that the text has no mark there."""
    return UNMARKED_ODDS * clause / (1 - clause + UNMARKED_ODDS * clause)


@dataclass
class Text:
    """A run of pieces, each START, words, END."""

    inputs: Tensor  # [tokens, INPUTS], as the network takes them
    targets: Tensor  # [tokens, outputs], about each token or the gap after it; NaN is "not known"
    position: Tensor  # within the piece; START is 0
    silence: Tensor  # how many of `data.SILENCES` pass before the next word comes
    finish_weight: Tensor  # a turn's last word weighs as much as all its others
    anchor: Tensor  # the share of each target that the mentors give
    punctuated: Tensor  # the piece shows its marks

    def first(self, tokens: int) -> Text:
        return Text(*(getattr(self, field.name)[:tokens] for field in fields(self)))

    def row_targets(self) -> Tensor:
        """[tokens, outputs, LOOKAHEADS]: the targets of the gaps that each step scores."""
        back = torch.stack([self.targets.roll(k, 0) for k in range(LOOKAHEADS)], -1)
        within = self.position[:, None, None] > torch.arange(LOOKAHEADS, device=back.device)
        return torch.where(within, back, torch.nan)
