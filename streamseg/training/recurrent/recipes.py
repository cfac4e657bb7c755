"""What the bundled models are made of."""

from dataclasses import dataclass, replace
from pathlib import Path

from streamseg.events import Unit
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.recurrent.data import Table, Use, tabulate
from streamseg.training.recurrent.trainer import Schedule

_SCHEDULE = Schedule(words=140_000_000, rows=256, rate=5e-3)


@dataclass(frozen=True)
class Recipe:
    uses: tuple[Use, ...]
    clause_array: str  # which of the teacher's clause labels to learn
    clause_dev: tuple[str, ...]
    sentence_dev: tuple[str, ...] = ("earnings21", "rev16")
    vocabulary: int = 26_000
    width: int = 128
    layers: tuple[int, ...] = (224, 224)
    head: int = 96
    schedule: Schedule = _SCHEDULE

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


_MRDA = Use("mrda", 0.10, "clause", by_speaker=True, lends_times=1)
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
    Use("swda", 0.24, "clause", by_speaker=True),
    Use("swbd-timed", 0.004, "clause", lends_times=8),
    Use("swbd-asr", 0.004, "clause", trust=1, lends_times=8),
)

RECIPES = {
    "en": Recipe((*_SWITCHBOARD, _MRDA, *_OPEN), "unit", ("swda", "mrda", "swbd-asr")),
    "en-open": Recipe((replace(_MRDA, share=0.12), *_OPEN), "unit_open", ("mrda", "ami")),
}
