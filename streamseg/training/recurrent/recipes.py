"""What the bundled models are made of.

Each is made in two stages, on a GPU. The first learns clauses, sentences and punctuation from bare words.
The second adds marks, capitals, small clauses and commands, with the first stage's model as its mentor.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from streamseg.events import Unit
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.folder import read_with_spellings
from streamseg.training.recurrent.commands import home_requests, join_requests
from streamseg.training.recurrent.data import Table, Use, tabulate
from streamseg.training.recurrent.trainer import Schedule
from streamseg.training.recurrent.typography import fragments, typeset
from streamseg.training.scoring import as_written

Changes = dict[str, dict[str, Any]]  # by corpus, new values for the fields of its `Use`

MADE_TURNS = 60_000  # of joined commands, and of typeset text
TYPESET_FROM = ("ewt_small", "parsed/en_audreyt", "parsed/en_covidinquiry", "parsed/crd3")


@dataclass(frozen=True)
class Course:
    """One training run: its schedule, and how it changes the use of some corpora."""

    schedule: Schedule
    changes: Changes = field(default_factory=dict)

    def adjust(self, tables: list[Table]) -> list[Table]:
        return [replace(table, use=replace(table.use, **self.changes.get(table.use.name, {}))) for table in tables]


@dataclass(frozen=True)
class Base:
    """The first stage."""

    uses: tuple[Use, ...]
    members: tuple[Course, ...]
    merge: Course | None = None  # in which the first member learns from all of them
    vocabulary: int = 26_000
    width: int = 128
    layers: tuple[int, ...] = (224, 224)
    head: int = 96


@dataclass(frozen=True)
class Recipe:
    base: Base
    uses: tuple[Use, ...]
    schedule: Schedule
    clause_array: str  # which of the teacher's clause labels to learn
    clause_dev: tuple[str, ...]
    sentence_dev: tuple[str, ...] = ("earnings21", "rev16")
    small_clause_dev: tuple[str, ...] = ("gum_small",)
    written_dev: tuple[str, ...] = ("gum_written", "earnings21_marked")  # sentences, read with their marks
    new_words: int = 5500
    head: int = 192

    def tables(self, uses: tuple[Use, ...], folder: Path, teacher_folder: Path) -> list[Table]:
        return [
            tabulate(
                _training_turns(folder, use.name),
                use,
                None if use.trust == 1 else teacher_folder / f"{Path(use.name).name}.train.npz",
                self.clause_array,
            )
            for use in uses
        ]

    def dev(self, folder: Path) -> dict[Unit, list[list[Turn]]]:
        units: dict[Unit, tuple[str, ...]] = {
            "clause": self.clause_dev,
            "sentence": self.sentence_dev,
            "small-clause": self.small_clause_dev,
        }

        def read(names: tuple[str, ...]) -> list[list[Turn]]:
            return [read_corpus(folder / f"{name}.dev.jsonl.xz") for name in names]

        dev = {unit: read(names) for unit, names in units.items()}
        dev["sentence"] += map(as_written, read(self.written_dev))
        return dev


def _training_turns(folder: Path, name: str) -> list[Turn]:
    if name in ("typeset", "fragments"):
        sources = [turn for source in TYPESET_FROM for turn in _training_turns(folder, source)]
        return (typeset if name == "typeset" else fragments)(sources, MADE_TURNS)
    if name in ("commands", "home"):
        requests = read_corpus(folder / "commands.train.jsonl.xz")
        return join_requests(requests + home_requests(2 * len(requests) * (name == "home")), MADE_TURNS)
    return read_with_spellings(folder / f"{name}.train.jsonl.xz")


def _parsed(name: str, share: float, **how: Any) -> Use:
    """Punctuated text whose small clauses `streamseg label` has marked."""
    return Use(f"parsed/{name}", share, "small-clause", punctuated=True, shown=0.2, sloppy=0.7, **how)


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

_EN_BASE = Base(
    (*_SWITCHBOARD, *_OPEN),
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
)
_OPEN_BASE = Base(_OPEN, (Course(replace(_BASE, decay=0.15), {"mrda": {"share": 0.12}}),))

_OPEN_LATER = (
    Use("mrda", 0.11, "clause", anchor=0.5, by_speaker=True, lends_times=1),
    Use("ami", 0.025, "clause", trust=0.2, anchor=0.5, by_speaker=True),
    Use("ami_sent", 0.008, anchor=0.5),
    Use("primock57", 0.002, anchor=0.5),
    Use("changelog", 0.25, anchor=0.2, edited=True, shown=0.15, sloppy=0.7),
    Use("crd3", 0.03, anchor=0.2, edited=True),
    _parsed("rev16", 0.007, anchor=0.5),
    _parsed("earnings21", 0.015, anchor=0.5),
    _parsed("earnings22", 0.05, anchor=0.4),
    _parsed("changelog", 0.04, anchor=0.2, edited=True),
    _parsed("crd3", 0.01, anchor=0.2, edited=True),
    _parsed("en_audreyt", 0.08, trust=1, anchor=0.4, openers="en"),
    _parsed("en_covidinquiry", 0.02, trust=1, anchor=0.4, openers="en"),
    _parsed("en_postoffice", 0.015, trust=1, anchor=0.4, openers="en"),
    Use("ewt_small", 0.012, "small-clause", trust=1, anchor=0.4, punctuated=True, shown=0.15),
    Use("earnings21_marked", 0.02, trust=1, anchor=0.6, shown=1, timed=0.95, writer="recogniser"),
    Use("commands", 0.02, "clause", trust=1, punctuated=True, shown=0.2, writer="rule", joined=0),
    Use("home", 0.005, "clause", trust=1, punctuated=True, shown=0.2, writer="rule", joined=0),
    Use("typeset", 0.025, trust=1, shown=1, writer="rule", joined=0.2, borrows=0.15),
    Use("fragments", 0.035, trust=1, shown=1, writer="rule", joined=0.2, borrows=0),
)
_SWITCHBOARD_LATER = (
    Use("swda", 0.24, "clause", anchor=0.4, by_speaker=True, borrows=0.45),
    Use("swbd-timed", 0.004, "clause", anchor=0.5, lends_times=8),
    Use("swbd-asr", 0.004, "clause", trust=1, anchor=0.5, lends_times=8, writer="recogniser"),
)
_LATER = Schedule(700_000_000, rows=2048, rate=3e-3, decay=0.1, dropout=0.15, forget=0.14, next_word=0.03, edge_boost=2)

RECIPES = {
    "en": Recipe(_EN_BASE, (*_SWITCHBOARD_LATER, *_OPEN_LATER), _LATER, "unit", ("swda", "mrda", "swbd-asr")),
    "en-open": Recipe(_OPEN_BASE, _OPEN_LATER, _LATER, "unit_open", ("mrda", "ami")),
}
