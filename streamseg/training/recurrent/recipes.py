"""What the bundled models are made of."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from streamseg.events import Unit
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.recurrent.data import Table, Use, tabulate
from streamseg.training.recurrent.trainer import Schedule


@dataclass(frozen=True)
class Course:
    """One training run: its schedule, and how it changes the use of some corpora."""

    schedule: Schedule
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)

    def adjust(self, tables: list[Table]) -> list[Table]:
        return [replace(table, use=replace(table.use, **self.changes.get(table.use.name, {}))) for table in tables]


@dataclass(frozen=True)
class Recipe:
    uses: tuple[Use, ...]
    clause_array: str  # which of the teacher's clause labels to learn
    clause_dev: tuple[str, ...]
    members: tuple[Course, ...]
    merge: Course | None = None  # in which the first member learns from all of them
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


_OPEN = (
    Use("mrda", 0.13, "clause", by_speaker=True, lends_times=1),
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
_BASE = Schedule(words=400_000_000, rows=2048, rate=8e-3, decay=0.12, dropout=0.2, forget=0.16, next_word=0.05)
_NOISIER = replace(_BASE, dropout=0.25, forget=0.2)

RECIPES = {
    "en": Recipe(
        (*_SWITCHBOARD, *_OPEN),
        "unit",
        ("swda", "mrda", "swbd-asr"),
        members=(
            Course(
                replace(_NOISIER, words=1_300_000_000, rate=7e-3, decay=0.1),
                {"swda": {"share": 0.21, "trust": 0.3}, "mrda": {"trust": 0.3}},
            ),
            Course(_NOISIER),
            Course(replace(_BASE, dropout=0.15, decay=0.3)),
            Course(
                _BASE,
                {"swda": {"share": 0.16, "trust": 0.2}, "mrda": {"share": 0.1, "trust": 0.25}, "ami": {"share": 0.02}},
            ),
        ),
        merge=Course(
            Schedule(words=26_000_000, rows=256, rate=1.2e-3, decay=0, dropout=0, forget=0.08, next_word=0),
            {"swda": {"share": 0.3}, "mrda": {"share": 0.17}, "swbd-asr": {"share": 0.01}},
        ),
    ),
    "en-open": Recipe(
        _OPEN, "unit_open", ("mrda", "ami"), (Course(replace(_BASE, decay=0.15), {"mrda": {"share": 0.12}}),)
    ),
}
