"""The training loop: seeded, resumable, on CPU or GPU."""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from streamseg.errors import InputError, OptionError
from streamseg.models.stepping import LOOKAHEADS, ROW_SIZE
from streamseg.training.recurrent.data import Table
from streamseg.training.recurrent.ensemble import Ensemble
from streamseg.training.recurrent.network import Network
from streamseg.training.recurrent.sampler import Sampler

SPAN = 48  # words that a gradient flows back through
STEPS_PER_DRAW = 20  # the state is carried across them, so the network meets long streams
NEXT_WORD_CLASSES = 1024
CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Schedule:
    words: int  # read in all, repeats included
    rows: int  # streams in a batch
    rate: float
    decay: float = 0.05
    dropout: float = 0.1
    forget: float = 0.08  # the share of rare words shown as unknown
    next_word: float = 0.02  # the weight of guessing the next word, a side task that teaches syntax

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


def pick_device(name: str | None) -> torch.device:
    try:
        return torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError):
        raise OptionError(f"--device {name} is not available to torch here") from None


def _output_weights() -> Tensor:
    """The default window's two scores count most."""
    weights = torch.full((ROW_SIZE,), 0.04)
    weights[:LOOKAHEADS] = 0.15
    weights[3], weights[LOOKAHEADS + 3] = 1.0, 0.4
    return weights


class Trainer:
    def __init__(
        self, network: Network, tables: list[Table], schedule: Schedule, run: Run, teachers: Sequence[Network] = ()
    ) -> None:
        device, schedule = pick_device(run.device), replace(schedule, words=run.words or schedule.words)
        torch.manual_seed(run.seed)
        torch.set_float32_matmul_precision("medium")  # bfloat16 products, where the hardware has them
        self.network, self.schedule, self.run, self.drawn = network.to(device), schedule, run, 0
        network.dropout = schedule.dropout
        self.next_word = nn.Linear(network.head.in_features, NEXT_WORD_CLASSES).to(device)
        self.sampler = Sampler(tables, network.vocabulary, device, schedule.forget)
        self.ensemble = Ensemble(list(teachers), network.vocabulary, device) if teachers else None
        self.output_weights = _output_weights().to(device)
        self.identity = zlib.crc32(
            repr((schedule, run.seed, [(t.use, len(t.spelling)) for t in tables], network)).encode()
        )
        matrices = [p for p in (*network.layers.parameters(), network.head.weight) if p.ndim == 2]
        self.parameters = [*network.parameters(), *self.next_word.parameters()]
        rest = [p for p in self.parameters if not any(p is matrix for matrix in matrices)]
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(rest, schedule.rate, (0.9, 0.98), weight_decay=schedule.decay, fused=True),
            torch.optim.Muon(matrices, schedule.rate, schedule.decay, adjust_lr_fn="match_rms_adamw"),
        ]

    def train(self) -> None:
        """Trains to the end of the schedule, going on from the checkpoint if there is one."""
        checkpoint = self.run.checkpoint
        if checkpoint.exists():
            self.resume(checkpoint)
        saved, draws = time.monotonic(), self.schedule.draws
        with tqdm(total=draws, initial=self.drawn, desc="training", unit="round", mininterval=1) as progress:
            while self.drawn < draws:
                progress.set_postfix(loss=f"{self.train_one_draw():.4f}", refresh=False)
                progress.update()
                if time.monotonic() - saved > CHECKPOINT_SECONDS or self.drawn == draws:
                    self.save(checkpoint)
                    saved = time.monotonic()

    def train_one_draw(self) -> float:
        schedule = self.schedule
        seed = self.run.seed * 1_000_003 + self.drawn
        torch.manual_seed(seed)
        text = self.sampler.draw(schedule.rows * STEPS_PER_DRAW * SPAN, seed)
        following = text.inputs[:, 4].roll(-1).clamp(max=NEXT_WORD_CLASSES - 1)
        columns = [
            values.unflatten(0, (schedule.rows, STEPS_PER_DRAW, SPAN)).movedim(0, 2).contiguous()
            for values in (text.inputs, *text.row_targets(), following)
        ]
        if self.ensemble:
            columns[1] = self.ensemble.blend(columns[0], columns[1])
        self.network.train()
        states, total = None, torch.zeros((), device=self.sampler.device)
        for step, (inputs, targets, known, next_words) in enumerate(zip(*columns, strict=True)):
            logits, activations, states = self.network(inputs, states)
            losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
            loss = (losses * known).mean((0, 1)) @ self.output_weights
            total += loss.detach()
            if schedule.next_word:
                guesses = self.next_word(activations[::4].flatten(0, 1))
                loss = loss + schedule.next_word * functional.cross_entropy(guesses, next_words[::4].flatten())
            self._descend(loss, (self.drawn + (step + 0.5) / STEPS_PER_DRAW) / schedule.draws)
        self.drawn += 1
        return float(total) / STEPS_PER_DRAW

    def _descend(self, loss: Tensor, progress: float) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.schedule.rate * min(progress / 0.02, 1, (1 - progress) / 0.8)
            optimiser.step()
            optimiser.zero_grad()
        self.network.pin_reset_weights()

    def _parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        return [self.network, self.next_word, *self.optimisers]

    def save(self, checkpoint: Path) -> None:
        parts = [part.state_dict() for part in self._parts()]
        draft = checkpoint.with_name(checkpoint.name + ".partial")
        torch.save({"identity": self.identity, "drawn": self.drawn, "parts": parts}, draft)
        draft.replace(checkpoint)

    def resume(self, checkpoint: Path) -> None:
        try:
            saved = torch.load(checkpoint, map_location=self.sampler.device, weights_only=True)
        except Exception:  # torch has no one error for a damaged file
            raise InputError(f"{checkpoint}: not a checkpoint; delete it to start afresh") from None
        if saved.get("identity") != self.identity:
            raise InputError(f"{checkpoint}: saved by a run with other data or settings; delete it to start afresh")
        for part, state in zip(self._parts(), saved["parts"], strict=True):
            part.load_state_dict(state)
        self.drawn = saved["drawn"]
