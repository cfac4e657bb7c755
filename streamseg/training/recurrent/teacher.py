"""Fine-tunes a Hugging Face encoder on labelled speech, and has it label corpora for the student."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from tqdm import tqdm
from transformers import AutoModelForTokenClassification, AutoTokenizer

from streamseg.errors import ModelError
from streamseg.normalise import fold
from streamseg.training.corpus import Turn
from streamseg.training.recurrent.data import label_columns

SPAN = 126  # subwords in a window
MARGIN = 24  # at each side of a labelled window: subwords that are only context
CLAUSE_SHARE = 0.2  # of a first-stage batch


@dataclass(frozen=True)
class Stage:
    steps: int
    batch: int
    rate: float


STAGES = Stage(2200, 128, 1e-4), Stage(1200, 96, 7e-5)


@dataclass(frozen=True)
class Subwords:
    ids: NDArray[Any]
    is_mark: NDArray[Any]  # a turn end
    last: NDArray[Any]  # each word's last subword
    targets: NDArray[Any]  # [subwords, (clause, comma, period, question)], NaN where there is none


class Teacher:
    def __init__(self, encoder: str, device: torch.device, seed: int) -> None:
        torch.manual_seed(seed)
        self.device, self.random = device, np.random.default_rng(seed)
        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(encoder)
            self.model = AutoModelForTokenClassification.from_pretrained(
                encoder, num_labels=4, use_safetensors=True
            ).to(device)
        except (OSError, ValueError) as error:
            raise ModelError(f"encoder {encoder}: {str(error).splitlines()[0]}") from None

    def read(self, turns: list[Turn], unit: str) -> Subwords:
        spellings = list({word for turn in turns for word in turn.words})
        encoded = self.tokenizer([" " + fold(word) for word in spellings], add_special_tokens=False)["input_ids"]
        pieces = {word: ids or [self.tokenizer.unk_token_id] for word, ids in zip(spellings, encoded, strict=True)}
        ids, last = list[int](), []
        for turn in turns:
            for word in turn.words:
                ids += pieces[word]
                last.append(len(ids) - 1)
            ids.append(self.tokenizer.sep_token_id)
        clause, sentence, _, comma, question, _ = label_columns(turns, unit).T
        targets = np.full((len(ids), 4), np.nan, np.float16)
        targets[last] = np.stack([clause, comma, np.maximum(sentence - np.nan_to_num(question), 0), question], 1)
        return Subwords(np.array(ids), np.array(ids) == self.tokenizer.sep_token_id, np.array(last), targets)

    def train(self, groups: list[tuple[float, list[Subwords]]], stage: Stage) -> None:
        """Each group fills its share of a batch, and its corpora are drawn by the root of their size."""
        corpora = [corpus for _, group in groups for corpus in group]
        chances = np.array(
            [share * len(c.ids) ** 0.5 / sum(len(o.ids) ** 0.5 for o in g) for share, g in groups for c in g]
        )
        optimiser = torch.optim.AdamW(self.model.parameters(), stage.rate)
        self.model.train()
        for step in tqdm(range(stage.steps), desc="fine-tuning", unit="step"):
            windows = [
                self._window(corpora[i])
                for i in self.random.choice(len(corpora), stage.batch, p=chances / chances.sum())
            ]
            logits = self._logits([ids for ids, _ in windows])
            targets = torch.full(logits.shape, torch.nan)
            for row, (_, wanted) in zip(targets, windows, strict=True):
                row[: len(wanted)] = torch.from_numpy(wanted)
            known = ~targets.isnan()
            functional.binary_cross_entropy_with_logits(logits[known], targets[known].to(self.device)).backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            progress = (step + 0.5) / stage.steps
            optimiser.param_groups[0]["lr"] = stage.rate * min(progress / 0.1, (1 - progress) / 0.9)
            optimiser.step()
            optimiser.zero_grad()

    @torch.no_grad()
    def label(self, corpus: Subwords, batch: int) -> NDArray[np.uint8]:
        """[words, 4] probabilities in percent."""
        self.model.eval()
        percent = np.zeros((len(corpus.ids), 4), np.uint8)
        for firsts in tqdm(list(_batches(len(corpus.ids), batch)), desc="labelling", unit="batch"):
            rows = self._logits([corpus.ids[first : first + SPAN] for first in firsts]).sigmoid().mul(100).round()
            for first, row in zip(firsts, rows.cpu().numpy(), strict=True):
                skip = MARGIN if first else 0
                part = percent[first + skip : first + SPAN]
                part[:] = row[skip : skip + len(part)]
        return percent.take(corpus.last, axis=0)

    def _window(self, corpus: Subwords) -> tuple[NDArray[Any], NDArray[Any]]:
        first = int(self.random.integers(max(1, len(corpus.ids) - SPAN)))
        at = np.arange(first, min(first + SPAN, len(corpus.ids)))
        if self.random.random() < 0.5:
            at = at[~corpus.is_mark[at]]
        return corpus.ids[at], corpus.targets[at]

    def _logits(self, windows: list[NDArray[Any]]) -> torch.Tensor:
        tokenizer = self.tokenizer
        rows = [[tokenizer.cls_token_id, *ids.tolist(), tokenizer.sep_token_id] for ids in windows]
        inputs = tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.device.type == "cuda"):
            logits: torch.Tensor = self.model(**inputs).logits
        return logits[:, 1:].float()


def _batches(subwords: int, size: int) -> Iterator[range]:
    firsts = range(0, subwords, SPAN - 2 * MARGIN)
    for index in range(0, len(firsts), size):
        yield firsts[index : index + size]


def teach(
    teacher: Teacher,
    clauses: list[list[Turn]],
    sentences: list[list[Turn]],
    later_clauses: list[list[Turn]],
    unlabelled: dict[Path, list[Turn]],
    stages: tuple[Stage, Stage],
) -> None:
    """Writes one .npz per corpus. Only its `unit` array has seen `later_clauses`."""
    groups = [
        (CLAUSE_SHARE, [teacher.read(turns, "clause") for turns in clauses]),
        (1 - CLAUSE_SHARE, [teacher.read(turns, "sentence") for turns in sentences]),
    ]
    corpora = {path: teacher.read(turns, "clause") for path, turns in unlabelled.items()}
    teacher.train(groups, stages[0])
    first_labels = {path: teacher.label(corpus, stages[0].batch) for path, corpus in corpora.items()}
    if later_clauses:
        teacher.train([*groups, (1.0, [teacher.read(turns, "clause") for turns in later_clauses])], stages[1])
    for path, labels in first_labels.items():
        unit = teacher.label(corpora[path], stages[1].batch)[:, 0] if later_clauses else labels[:, 0]
        unit_open, comma, period, question = labels.T
        np.savez_compressed(path, unit=unit, unit_open=unit_open, comma=comma, period=period, question=question)
