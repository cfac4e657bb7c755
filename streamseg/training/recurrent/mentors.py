"""Trained models as teachers. Unlike the large teacher, they can label the noisy text as it is drawn.

They run through the int8 kernel, which is quicker than torch on a CPU.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from streamseg.models import features
from streamseg.models.recurrent import RecurrentModel, RecurrentWeights
from streamseg.models.row import AFTER_SHORT, LOOKAHEADS, OUTPUTS, ROW_SIZE
from streamseg.training.recurrent import text as columns
from streamseg.training.recurrent.data import Array
from streamseg.training.recurrent.text import Text, doubted
from streamseg.writing.marks import PUNCTUATION, Ending


class Mentors:
    def __init__(self, members: list[RecurrentWeights], vocabulary: list[str]) -> None:
        self._models = [RecurrentModel(member) for member in members]
        self._reads_marks = all(member.reads_marks for member in members)
        self._untaught = [not all(name in member.outputs for member in members) for name in OUTPUTS]
        self._word_ids = []  # the student's -> each member's
        for model in self._models:
            known = map(model.lexicon.word_id, vocabulary)
            self._word_ids.append(np.array([*range(features.RESERVED_IDS), *known]))

    def advise(self, text: Text) -> Tensor:
        """Fills in the targets that the text lacks, and returns the mentors' scores: [tokens, outputs, LOOKAHEADS]."""
        inputs = text.inputs.cpu().numpy()
        rows = [rows_for(model, inputs, ids) for model, ids in zip(self._models, self._word_ids, strict=True)]
        scores: Tensor = torch.from_numpy(np.mean(rows, 0)[:, :AFTER_SHORT]).to(text.inputs.device)
        scores = scores.unflatten(1, (-1, LOOKAHEADS))
        scores[:, self._untaught] = torch.nan
        hindsight = with_hindsight(scores, text)
        hindsight[:, columns.FINISHED] = torch.nan
        if not self._reads_marks:
            clause, ending = hindsight[:, columns.CLAUSE], text.inputs[:, columns.ENDING]
            clause[:] = torch.where(text.punctuated & (ending == Ending.NONE), doubted(clause), clause)
            clause[text.punctuated & ((ending == Ending.STOP) | (ending == Ending.DOTTED))] *= 0.1  # an abbreviation
        text.targets = torch.where(text.targets.isnan(), hindsight, text.targets)
        return scores


def rows_for(model: RecurrentModel, inputs: Array, word_ids: Array) -> Array:
    """The model's row of scores at each token."""
    writing = [*inputs[:, columns.ENDING : columns.MARKED].T, np.isin(inputs[:, columns.ENDING], PUNCTUATION) * 1]
    codes = features.pack(word_ids[inputs[:, columns.WORD]], inputs[:, columns.SUFFIX], writing)
    codes |= inputs[:, columns.PAUSE] << features.PAUSE_BIT | inputs[:, columns.DURATION] << features.DURATION_BIT
    rows = np.zeros((len(inputs), ROW_SIZE), np.float32)
    for start, stop in pairwise([*np.flatnonzero(inputs[:, columns.WORD] == features.START_ID), len(inputs)]):
        if (first := start + 1) < stop:
            state = model.initial_state.copy()
            state[-1] = features.MARK_MEMORY * inputs[first, columns.MARKED]
            model.run(state, rows[first:stop].reshape(-1), codes[first:stop])
    return rows


def with_hindsight(scores: Tensor, text: Text) -> Tensor:
    """[tokens, outputs]: each word's scores with all the lookahead that its piece allows."""
    best = scores[:, :, 0].clone()
    for back in range(1, LOOKAHEADS):
        same_piece = text.position.roll(-back) == text.position + back
        best[same_piece] = scores[:, :, back].roll(-back, 0)[same_piece]
    best[text.inputs[:, columns.WORD] < features.UNKNOWN_ID] = torch.nan
    return best
