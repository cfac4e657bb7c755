"""Chooses on dev data when to ask the head, and how to weigh it against the guide.

Training cannot tell, since the guide is too good on the text that both learnt from.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamseg.events import Unit
from streamseg.models.base import Model
from streamseg.models.file import Array
from streamseg.models.large.head import GAP_SCORES, GapHead
from streamseg.models.large.model import LargeModel
from streamseg.models.large.reading import LEAST_ADVICE
from streamseg.models.large.weights import LargeWeights
from streamseg.models.row import AFTER_LONG, AFTER_SHORT, LOOKAHEADS, OUTPUTS, ROW_SIZE
from streamseg.training.corpus import Turn
from streamseg.training.recurrent.data import label_columns
from streamseg.training.scoring import SWEEP, Counts

# A narrow band saves time. A wide one lets a model learn units that the guide would not even think of.
BANDS = (0.05, 0.9), (0.02, 0.97), (0.004, 0.995), (0.0, 1.0)
ALLOWED_LOSS = 0.002  # in mean F1
PRIOR = 30.0  # holds the weights near the trained ones while there are few gaps to go by
_BLOCKS = (0, AFTER_SHORT), (AFTER_SHORT, AFTER_LONG), (AFTER_LONG, ROW_SIZE)
OUTPUT_OF = np.concatenate([np.arange((stop - first) // LOOKAHEADS) for first, stop in _BLOCKS])  # each gap score's


def blend(model: LargeModel, weights: LargeWeights, dev: dict[Unit, list[list[Turn]]]) -> None:
    """Changes the model and its weights: the narrowest band that costs little, and a blend for each labelled output."""
    model.unsure = BANDS[-1]
    gaps = torch.cat([_gaps(model, turns, unit) for unit, corpora in dev.items() for turns in corpora], 1)
    labelled = {output: values[~values[:, 2].isnan()] for output, values in enumerate(gaps) if values[:, 2].nansum()}
    trials = {band: {output: _try(band, *values.T) for output, values in labelled.items()} for band in BANDS}
    totals = {band: sum(f1 for f1, _ in trial.values()) for band, trial in trials.items()}
    floor = max(totals.values()) - ALLOWED_LOSS * len(labelled)
    model.unsure = weights.unsure = next(band for band in BANDS if totals[band] >= floor)

    head = weights.head
    arrays = head.output.matrix.scales, head.output.biases, head.trust
    scales, biases, trust = (array.read("f4", GAP_SCORES) for array in arrays)
    for output, (_, (gain, more_trust, bias)) in trials[weights.unsure].items():
        at = output == OUTPUT_OF
        scales[at], biases[at], trust[at] = gain * scales[at], gain * biases[at] + bias, gain * trust[at] + more_trust
    head.output.matrix.scales, head.output.biases, head.trust = (Array.of(a, "f4") for a in (scales, biases, trust))
    model.transformer.head = GapHead(head, model.transformer.shape.width)


def _try(band: tuple[float, float], own: Tensor, advice: Tensor, labels: Tensor) -> tuple[float, list[float]]:
    """The best F1 with this band, and the blend for it."""
    asked = (band[0] <= advice) & (advice <= band[1])
    inputs = torch.column_stack([own.logit(LEAST_ADVICE), advice.logit(LEAST_ADVICE), torch.ones_like(own)])
    shares = _fit(inputs[asked], labels[asked])
    scores, ends = torch.where(asked, (inputs @ shares).sigmoid(), advice).numpy(), labels.bool().numpy()
    return max(Counts.of(scores > level, ends).f1 for level in SWEEP), shares.tolist()


def _gaps(model: LargeModel, turns: list[Turn], unit: Unit) -> Tensor:
    """[output, gap, the model's score or the guide's or the label], for the gaps that have the whole lookahead."""
    back = model.window // 2

    def scores(model: Model) -> list[list[float]]:
        steps = (step for turn in turns for step in model.score([(model.open(), turn.as_words())])[0][back:])
        return [[step.gap(output, back) for output in outputs] for step in steps]

    labels = label_columns(turns, unit)
    outputs = OUTPUTS[: labels.shape[1]]
    has_lookahead = np.concatenate([np.arange(len(turn.words), 0, -1) > back for turn in turns])
    gaps = np.array([scores(model), scores(model.guide), labels[has_lookahead].tolist()]).reshape(3, -1, len(outputs))
    return torch.from_numpy(gaps).permute(2, 1, 0)


def _fit(inputs: Tensor, labels: Tensor) -> Tensor:
    """Logistic regression, from a start at which only the first input counts."""
    start = inputs.new_tensor([1, 0, 0])
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = functional.binary_cross_entropy_with_logits(inputs @ weights, labels, reduction="sum")
        total = total + PRIOR * (weights - start).square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return weights.detach()
