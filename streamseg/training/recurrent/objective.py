"""What the network is asked to get right, and how much each score counts."""

import torch
from torch import Tensor
from torch.nn import functional

from streamseg.models.row import AFTER_LONG, AFTER_SHORT, ROW_SIZE
from streamseg.training.recurrent.text import FINISHED, Text

OUTPUT_WEIGHTS = (1.0, 0.6, 0.6, 0.5, 0.3, 0.6, 2.0)  # in the order of `row.OUTPUTS`
LOOKAHEAD_WEIGHTS = (0.3, 0.3, 0.3, 1.0, 0.3, 0.4)  # the default window's counts most
SILENT_WEIGHTS = (1.0, 0.3, 0.15, 0.1, 0.1, 0.1)  # once silence has come, the newest gap does
_SHORT_SCORES, _LONG_SCORES = AFTER_LONG - AFTER_SHORT, ROW_SIZE - AFTER_LONG


def targets_and_weights(text: Text, advice: Tensor | None) -> tuple[Tensor, Tensor]:
    """For each token: the scores with no silence, and then after each of `data.SILENCES`."""
    labels = text.row_targets()
    known, labels = ~labels.isnan(), labels.nan_to_num()
    plain = (
        labels
        if advice is None
        else torch.where(advice.isnan(), labels, labels.lerp(advice, text.anchor[:, None, None]))
    )
    weights = known * labels.new_tensor(OUTPUT_WEIGHTS)[:, None]
    plain_weights = weights * labels.new_tensor(LOOKAHEAD_WEIGHTS)
    plain_weights[:, FINISHED] = 0
    plain_weights[:, FINISHED, 0] = weights[:, FINISHED, 0] * text.finish_weight
    silent_weights = (weights * labels.new_tensor(SILENT_WEIGHTS)).flatten(1)
    all_targets, all_weights = [plain.flatten(1)], [plain_weights.flatten(1)]
    for level, scores in enumerate((_SHORT_SCORES, _LONG_SCORES, _LONG_SCORES)):
        all_targets.append(labels.flatten(1)[:, :scores])
        all_weights.append(silent_weights[:, :scores] * (text.silence > level)[:, None])
    return torch.cat(all_targets, 1), torch.cat(all_weights, 1)


def loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Between the short silence and the long one, logits move in step with the logarithm of its length."""
    first, long = logits[..., :AFTER_LONG], logits[..., AFTER_LONG:]
    halfway = (first[..., AFTER_SHORT : AFTER_SHORT + _LONG_SCORES] + long) / 2
    total = functional.binary_cross_entropy_with_logits(
        torch.cat([first, halfway, long], -1), targets, weights, reduction="sum"
    )
    return total / logits.shape[:-1].numel()
