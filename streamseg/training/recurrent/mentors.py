"""Trained models as teachers. Unlike the large teacher, they can label the noisy text as it is drawn.

On a CPU they run through the int8 kernel, which is quicker than torch there.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamseg.models import features
from streamseg.models.recurrent import RecurrentModel, RecurrentWeights
from streamseg.models.row import AFTER_SHORT, LOOKAHEADS, OUTPUTS, ROW_SIZE
from streamseg.training.recurrent import text as columns
from streamseg.training.recurrent.data import Array
from streamseg.training.recurrent.network import Network
from streamseg.training.recurrent.text import Text, doubted
from streamseg.writing.marks import PUNCTUATION, Ending

STREAM_TOKENS = 960


class Mentors:
    def __init__(self, members: list[RecurrentWeights], vocabulary: list[str], device: torch.device) -> None:
        self._models = [RecurrentModel(member) for member in members]
        self._networks = [Network.restore(member).to(device) for member in members if device.type != "cpu"]
        self._reads_marks = all(member.reads_marks for member in members)
        self._untaught = [not all(name in member.outputs for member in members) for name in OUTPUTS]
        self._word_ids = []  # the student's -> each member's
        for model in self._models:
            known = map(model.lexicon.word_id, vocabulary)
            self._word_ids.append(np.array([*range(features.RESERVED_IDS), *known]))

    def advise(self, text: Text) -> Tensor:
        """Fills in the targets that the text lacks, and returns the mentors' scores: [tokens, outputs, LOOKAHEADS]."""
        if self._networks:
            rows = list(map(partial(rows_in_torch, text.inputs), self._networks, self._word_ids, strict=True))
        else:
            rows = list(map(partial(rows_in_kernel, text.inputs), self._models, self._word_ids, strict=True))
        scores: Tensor = torch.stack(rows)[..., :AFTER_SHORT].mean(0).unflatten(1, (-1, LOOKAHEADS))
        scores[:, self._untaught] = torch.nan
        hindsight = with_hindsight(scores, text)
        hindsight[:, columns.FINISHED] = torch.nan
        if not self._reads_marks:
            clause, ending = hindsight[:, columns.CLAUSE], text.inputs[:, columns.ENDING]
            clause[:] = torch.where(text.punctuated & (ending == Ending.NONE), doubted(clause), clause)
            clause[text.punctuated & ((ending == Ending.STOP) | (ending == Ending.DOTTED))] *= 0.1  # an abbreviation
        text.targets = torch.where(text.targets.isnan(), hindsight, text.targets)
        return scores


@torch.no_grad()
def rows_in_torch(tokens: Tensor, network: Network, word_ids: Array) -> Tensor:
    """As `rows_in_kernel`, but the text is read as many streams, each of which starts with no memory."""
    inputs = functional.pad(tokens, (0, 0, 0, -len(tokens) % STREAM_TOKENS))
    inputs[:, columns.WORD] = torch.from_numpy(word_ids).to(inputs.device)[inputs[:, columns.WORD]]
    states, rows = None, []
    for span in inputs.unflatten(0, (-1, STREAM_TOKENS)).transpose(0, 1).chunk(10):  # which saves memory
        logits, _, states = network(span, states)
        rows.append(logits.sigmoid())
    return torch.cat(rows).transpose(0, 1).flatten(0, 1)[: len(tokens)]


def rows_in_kernel(tokens: Tensor, model: RecurrentModel, word_ids: Array) -> Tensor:
    """The model's row of scores at each token."""
    inputs = tokens.numpy()
    writing = [*inputs[:, columns.ENDING : columns.MARKED].T, np.isin(inputs[:, columns.ENDING], PUNCTUATION) * 1]
    codes = features.pack(word_ids[inputs[:, columns.WORD]], inputs[:, columns.SUFFIX], writing)
    codes |= inputs[:, columns.PAUSE] << features.PAUSE_BIT | inputs[:, columns.DURATION] << features.DURATION_BIT
    rows = np.zeros((len(inputs), ROW_SIZE), np.float32)
    for start, stop in pairwise([*np.flatnonzero(inputs[:, columns.WORD] == features.START_ID), len(inputs)]):
        if (first := start + 1) < stop:
            state = model.initial_state.copy()
            state[-1] = features.MARK_MEMORY * inputs[first, columns.MARKED]
            model.run(state, rows[first:stop].reshape(-1), codes[first:stop])
    return torch.from_numpy(rows)


def with_hindsight(scores: Tensor, text: Text) -> Tensor:
    """[tokens, outputs]: each word's scores with all the lookahead that its piece allows."""
    best = scores[:, :, 0].clone()
    for back in range(1, LOOKAHEADS):
        same_piece = text.position.roll(-back) == text.position + back
        best[same_piece] = scores[:, :, back].roll(-back, 0)[same_piece]
    best[text.inputs[:, columns.WORD] < features.UNKNOWN_ID] = torch.nan
    return best
