"""Several trained networks as one teacher. Unlike the large teacher, they can label the noisy text as it is drawn."""

import torch
from torch import Tensor

from streamseg.models import features
from streamseg.training.recurrent.network import Network

SHARE = 0.85  # of each target; the rest stays as the sampler gave it


class Ensemble:
    def __init__(self, members: list[Network], vocabulary: list[str], device: torch.device) -> None:
        self._members = [member.to(device).eval() for member in members]
        self._word_ids = []  # the student's -> each member's
        for member in members:
            ids = {key: number for number, key in enumerate(member.vocabulary, features.RESERVED_IDS)}
            known = [ids.get(key, features.UNKNOWN_ID) for key in vocabulary]
            self._word_ids.append(torch.tensor([*range(features.RESERVED_IDS), *known], device=device))

    @torch.no_grad()
    def blend(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Both are [steps, time, batch, ...], and each step goes on from the one before."""
        blended = (1 - SHARE) * targets
        for member, word_ids in zip(self._members, self._word_ids, strict=True):
            states = None
            for step, target in zip(inputs, blended, strict=True):
                logits, _, states = member(torch.cat([step[..., :4], word_ids[step[..., 4:]]], -1), states)
                target += SHARE / len(self._members) * logits.sigmoid()
        return blended
