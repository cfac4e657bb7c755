"""A training run that goes draw by draw, and goes on from its checkpoint."""

import time
import zlib
from abc import ABC, abstractmethod
from pathlib import Path

import torch
from torch import nn
from tqdm import tqdm

from streamseg.drafts import draft_of
from streamseg.errors import InputError

CHECKPOINT_SECONDS = 60


class Resumable(ABC):
    def __init__(self, checkpoint: Path, draws: int, device: torch.device, settings: object) -> None:
        """A checkpoint is good only for the same `settings`."""
        self._checkpoint, self.draws, self.device, self.drawn = checkpoint, draws, device, 0
        self.identity = zlib.crc32(repr(settings).encode())

    @abstractmethod
    def train_one_draw(self) -> float:
        """Counts it in `drawn`, and returns its mean loss."""

    @abstractmethod
    def _parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        """What a checkpoint holds."""

    def train(self, until: float = 1.0) -> None:
        """Trains up to this share of the schedule, going on from the checkpoint if there is one."""
        checkpoint = self._checkpoint
        if checkpoint.exists() and not self.drawn:
            self.resume(checkpoint)
        saved, draws = time.monotonic(), round(until * self.draws)
        with tqdm(total=draws, initial=self.drawn, desc="training", unit="round", mininterval=1) as progress:
            while self.drawn < draws:
                progress.set_postfix(loss=f"{self.train_one_draw():.4f}", refresh=False)
                progress.update()
                if time.monotonic() - saved > CHECKPOINT_SECONDS or self.drawn == draws:
                    self.save(checkpoint)
                    saved = time.monotonic()

    def save(self, checkpoint: Path) -> None:
        parts = [part.state_dict() for part in self._parts()]
        with draft_of(checkpoint) as draft:
            torch.save({"identity": self.identity, "drawn": self.drawn, "parts": parts}, draft)

    def resume(self, checkpoint: Path) -> None:
        try:
            saved = torch.load(checkpoint, map_location=self.device, weights_only=True)
        except Exception:  # torch has no one error for a damaged file
            raise InputError(f"{checkpoint}: not a checkpoint; delete it to start afresh") from None
        if saved.get("identity") != self.identity:
            raise InputError(f"{checkpoint}: saved by a run with other data or settings; delete it to start afresh")
        for part, state in zip(self._parts(), saved["parts"], strict=True):
            part.load_state_dict(state)
        self.drawn = saved["drawn"]
