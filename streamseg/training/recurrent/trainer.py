"""The training loop: seeded, resumable, on CPU or GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamseg.errors import OptionError
from streamseg.models.recurrent import RecurrentWeights
from streamseg.training.muon import Muon
from streamseg.training.precision import has_bfloat16, in_bfloat16
from streamseg.training.recurrent import objective
from streamseg.training.recurrent.data import Table
from streamseg.training.recurrent.mentors import Mentors
from streamseg.training.recurrent.network import Network
from streamseg.training.recurrent.sampler import Sampler
from streamseg.training.recurrent.text import WORD
from streamseg.training.resuming import Resumable
from streamseg.writing.capitals import Spellings

SPAN = 48  # words that a gradient flows back through
STEPS_PER_DRAW = 20  # the state is carried across them, so the network meets long streams
NEXT_WORD_CLASSES = 1024
SPARSE_BOOST = 3.0  # on the rate of rows that move only when they are read


@dataclass(frozen=True)
class Schedule:
    words: int  # read in all, repeats included
    rows: int  # streams in a batch
    rate: float
    decay: float = 0.05
    dropout: float = 0.1
    forget: float = 0.08  # the share of rare words shown as unknown
    next_word: float = 0.02  # the weight of guessing the next word, a side task that teaches syntax
    edge_boost: float = 1.0  # on the rate of the feature rows and the output layer, where new skills start from nothing

    @property
    def draws(self) -> int:
        return max(1, round(self.words / (self.rows * SPAN * STEPS_PER_DRAW)))


@dataclass(frozen=True)
class Run:
    """What the user chooses for one run."""

    checkpoint: Path
    seed: int = 0
    device: str | None = None
    words: int | None = None  # instead of the schedule's

    def numbered(self, number: int) -> Run:
        """The same, with a checkpoint of its own."""
        return replace(self, checkpoint=self.checkpoint.with_name(f"{self.checkpoint.name}{number}"))


def pick_device(name: str | None) -> torch.device:
    try:
        return torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except RuntimeError, AssertionError:
        raise OptionError(f"--device {name} is not available to torch here") from None


class Trainer(Resumable):
    def __init__(
        self,
        network: Network,
        tables: list[Table],
        schedule: Schedule,
        run: Run,
        mentors: Sequence[RecurrentWeights] = (),
    ) -> None:
        device, schedule = pick_device(run.device), replace(schedule, words=run.words or schedule.words)
        torch.manual_seed(run.seed)
        torch.set_float32_matmul_precision("medium" if device.type == "cuda" else "highest")
        self.network, self.schedule, self.run = network.to(device), schedule, run
        network.dropout = schedule.dropout
        self.next_word = nn.Linear(network.head.in_features, NEXT_WORD_CLASSES).to(device)
        self.use(tables)
        self.mentors = Mentors(list(mentors), network.lexicon.vocabulary) if mentors else None
        settings = schedule, run.seed, [(t.use, len(t.spelling)) for t in tables], network
        super().__init__(run.checkpoint, schedule.draws, device, settings)
        matrices = [p for p in (*network.layers.parameters(), network.head.weight) if p.ndim == 2]
        self.parameters = [*network.parameters(), *self.next_word.parameters()]
        if network.sparse:
            self.parameters = [p for p in self.parameters if p is not network.table]
        edges = [network.features, *network.output.parameters()]
        rest = [p for p in self.parameters if not any(p is other for other in (*matrices, *edges))]
        groups = [{"params": rest, "boost": 1.0}, {"params": edges, "boost": schedule.edge_boost}]
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups, schedule.rate, (0.9, 0.98), weight_decay=schedule.decay, fused=True),
            Muon([{"params": matrices, "boost": 1.0}], schedule.rate, schedule.decay),
        ]
        if network.sparse:
            rows = [{"params": [network.table], "boost": SPARSE_BOOST}]
            self.optimisers.append(torch.optim.SparseAdam(rows, schedule.rate, (0.5, 0.98)))

    def use(self, tables: list[Table]) -> None:
        """Draws from these tables from now on."""
        network = self.network
        spellings, device = Spellings(network.spellings), network.table.device
        self.sampler = Sampler(tables, network.lexicon, spellings, device, self.schedule.forget)

    def train_one_draw(self) -> float:
        schedule = self.schedule
        seed = self.run.seed * 1_000_003 + self.drawn
        torch.manual_seed(seed)
        text = self.sampler.draw(schedule.rows * STEPS_PER_DRAW * SPAN, seed)
        following = text.inputs[:, WORD].roll(-1).clamp(max=NEXT_WORD_CLASSES - 1)
        wanted = objective.targets_and_weights(text, self.mentors.advise(text) if self.mentors else None)
        columns = [
            values.unflatten(0, (schedule.rows, STEPS_PER_DRAW, SPAN)).movedim(0, 2).contiguous()
            for values in (text.inputs, *wanted, following)
        ]
        self.network.train()
        states, total = None, torch.zeros((), device=self.sampler.device)
        for step, (inputs, targets, weights, next_words) in enumerate(zip(*columns, strict=True)):
            with in_bfloat16(has_bfloat16(self.device)):
                logits, activations, states = self.network(inputs, states)
            loss = objective.loss(logits.float(), targets, weights)
            total += loss.detach()
            if schedule.next_word:
                guesses = self.next_word(activations[::4].flatten(0, 1).float())
                loss = loss + schedule.next_word * functional.cross_entropy(guesses, next_words[::4].flatten())
            self._descend(loss, (self.drawn + (step + 0.5) / STEPS_PER_DRAW) / schedule.draws)
        self.drawn += 1
        return float(total) / STEPS_PER_DRAW

    def _descend(self, loss: Tensor, progress: float) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        rate = self.schedule.rate * min(progress / 0.02, 1, (1 - progress) / 0.8)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["boost"]
            optimiser.step()
            optimiser.zero_grad()
        self.network.pin_reset_weights()

    def _parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        return [self.network, self.next_word, *self.optimisers]
