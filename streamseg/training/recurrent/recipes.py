"""What the bundled models are made of."""

from dataclasses import dataclass, replace
from pathlib import Path

from streamseg.events import Unit
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.recurrent.data import Table, Use, tabulate
from streamseg.training.recurrent.trainer import Schedule


@dataclass(frozen=True)
class Recipe:
    uses: tuple[Use, ...]
    clause_array: str  # which of the teacher's clause labels to learn
    schedule: Schedule
    clause_dev: tuple[str, ...]
    sentence_dev: tuple[str, ...] = ("earnings21", "rev16")
    vocabulary: int = 26_000
    width: int = 128
    layers: tuple[int, ...] = (224, 224)
    head: int = 96

    def tables(self, folder: Path, teacher_folder: Path) -> list[Table]:
        return [
            tabulate(
                read_corpus(folder / f"{use.name}.train.jsonl.xz"),
                use,
                None if use.trust == 1 else teacher_folder / f"{use.name}.train.npz",
                self.clause_array,
            )
            for use in self.uses
        ]

    def dev(self, folder: Path) -> dict[Unit, list[list[Turn]]]:
        units: dict[Unit, tuple[str, ...]] = {"clause": self.clause_dev, "sentence": self.sentence_dev}
        return {unit: [read_corpus(folder / f"{name}.dev.jsonl.xz") for name in names] for unit, names in units.items()}


_MRDA = Use("mrda", 0.12, "clause", by_speaker=True, lends_times=1)
_OPEN = (
    Use("ami", 0.04, "clause", trust=0.2, by_speaker=True),
    Use("ami_sent", 0.015),
    Use("primock57", 0.005),
    Use("rev16", 0.01),
    Use("earnings21", 0.025),
    Use("earnings22", 0.06),
    Use("changelog", 0.42, edited=True),
    Use("crd3", 0.08, edited=True),
)
_SWITCHBOARD = (
    Use("swda", 0.21, "clause", trust=0.3, by_speaker=True),
    Use("swbd-timed", 0.004, "clause", lends_times=8),
    Use("swbd-asr", 0.004, "clause", trust=1, lends_times=8),
)

RECIPES = {
    "en": Recipe(
        (*_SWITCHBOARD, replace(_MRDA, share=0.13, trust=0.3), *_OPEN),
        "unit",
        Schedule(words=1_300_000_000, rows=2048, rate=7e-3, decay=0.1, dropout=0.25, forget=0.2, next_word=0.05),
        ("swda", "mrda", "swbd-asr"),
    ),
    "en-open": Recipe(
        (_MRDA, *_OPEN),
        "unit_open",
        Schedule(words=400_000_000, rows=2048, rate=8e-3, decay=0.15, dropout=0.2, forget=0.16, next_word=0.05),
        ("mrda", "ami"),
    ),
}
