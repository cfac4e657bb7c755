"""The training loop: seeded and resumable."""

from dataclasses import dataclass, replace

import torch
from tokenizers import Tokenizer
from torch import nn

from streamseg.training.large.network import Network
from streamseg.training.large.passages import Batch, Passages
from streamseg.training.muon import Muon
from streamseg.training.precision import has_bfloat16
from streamseg.training.recurrent import objective
from streamseg.training.recurrent.data import Table
from streamseg.training.recurrent.trainer import Run, pick_device
from streamseg.training.resuming import Resumable

LEAST_DRAW_WORDS, DRAW_WORDS = 4000, 30_000
DECAY_SHARE = 0.7  # the rate falls to nothing over this last part of the run
EDGE_BOOST = 3.0  # on the rate of the head's biases, feature rows and output layer


@dataclass(frozen=True)
class Schedule:
    words: int  # drawn in all, repeats included
    rate: float
    warm_up_steps: int
    passages: int = 8  # in a step


class Trainer(Resumable):
    def __init__(
        self, network: Network, tokenizer: Tokenizer, tables: list[Table], schedule: Schedule, run: Run
    ) -> None:
        schedule = replace(schedule, words=max(LEAST_DRAW_WORDS, run.words or schedule.words))
        draws = -(-schedule.words // DRAW_WORDS)
        settings = schedule, run.seed, [(t.use, len(t.spelling)) for t in tables], network
        super().__init__(run.checkpoint, draws, pick_device(run.device), settings)
        self.network, self.schedule = network.to(self.device), schedule
        if has_bfloat16(self.device):
            network.use_bfloat16()
        self.passages = Passages(tables, tokenizer, schedule.words // draws, run.seed)
        edges = [network.features, network.lookaheads, network.output.weight]
        edges += [p for p in network.parameters() if p.ndim == 1]
        matrices = [p for p in network.parameters() if not any(p is edge for edge in edges)]
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW([{"params": edges, "boost": EDGE_BOOST, "steps": 0}], betas=(0.9, 0.98), weight_decay=0),
            Muon([{"params": matrices, "boost": 1.0, "steps": 0}], schedule.rate, decay=0.02),
        ]

    def batches(self) -> list[Batch]:
        """Those of the next draw."""
        batches = self.passages.batches(self.drawn, self.schedule.passages)
        return [Batch(*(values.to(self.device) for values in batch)) for batch in batches]

    def standardise(self) -> None:
        """For a new network."""
        batch = self.batches()[0]
        self.network.standardise(batch.tokens, batch.lasts)

    def train_one_draw(self) -> float:
        batches, total = self.batches(), 0.0
        for number, batch in enumerate(batches):
            logits = self.network(batch.tokens, batch.lasts, batch.features, batch.advice)
            loss = objective.loss(logits, batch.targets, batch.weights)
            loss.backward()
            self._step((self.drawn + number / len(batches)) / self.draws)
            total += loss.item() / len(batches)
        self.drawn += 1
        return total

    def _step(self, progress: float) -> None:
        nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        for optimiser in self.optimisers:
            [group] = optimiser.param_groups
            group["steps"] += 1  # counted here, so that a checkpoint has it
            share = min(group["steps"] / self.schedule.warm_up_steps, 1, (1 - progress) / DECAY_SHARE)
            group["lr"] = self.schedule.rate * share * group["boost"]
            optimiser.step()
            optimiser.zero_grad()

    def _parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        return [self.network, *self.optimisers]
