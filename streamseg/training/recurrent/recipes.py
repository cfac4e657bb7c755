"""What the bundled models are made of.

Each is made in two stages. The first learns clauses, sentences and punctuation from bare words, and needs a GPU.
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
    hard_uses: tuple[Use, ...]
    hard_from: float  # the share of the course from which these are added, and its changes apply
    course: Course
    settling: tuple[Course, ...]  # these follow it, each with further changes
    clause_array: str  # which of the teacher's clause labels to learn
    clause_dev: tuple[str, ...]
    sentence_dev: tuple[str, ...] = ("earnings21", "rev16")
    small_clause_dev: tuple[str, ...] = ("gum_small",)
    written_dev: tuple[str, ...] = ("gum_written", "earnings21_marked")  # sentences, read with their marks
    new_words: int = 1500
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
    return Use(f"parsed/{name}", share, "small-clause", punctuated=True, shown=0.28, **how)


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
    Use("mrda", 0.1, "clause", anchor=0.7, by_speaker=True, lends_times=1),
    Use("ami", 0.02, "clause", trust=0.2, anchor=0.7, by_speaker=True),
    Use("ami_sent", 0.005, anchor=0.6),
    Use("primock57", 0.003, anchor=0.6),
    _parsed("rev16", 0.012, anchor=0.5),
    _parsed("earnings21", 0.025, anchor=0.5),
    _parsed("earnings22", 0.06, anchor=0.5),
    _parsed("changelog", 0.2, anchor=0.2, edited=True),
    _parsed("crd3", 0.05, anchor=0.2, edited=True),
    _parsed("en_audreyt", 0.1, trust=1, anchor=0.15),
    _parsed("en_covidinquiry", 0.035, trust=1, anchor=0.15),
    _parsed("en_postoffice", 0.02, trust=1, anchor=0.15),
    Use("ewt_small", 0.035, "small-clause", trust=1, anchor=0.4, punctuated=True, shown=0.15),
    Use("earnings21_marked", 0.035, trust=1, shown=1, writer="recogniser"),
    Use("commands", 0.055, "clause", trust=1, punctuated=True, shown=0.2, writer="rule", joined=0),
    Use("typeset", 0.04, trust=1, shown=1, writer="rule", joined=0.2),
)
_SWITCHBOARD_LATER = (
    Use("swda", 0.2, "clause", anchor=0.6, by_speaker=True),
    Use("swbd-timed", 0.005, "clause", anchor=0.6, lends_times=8),
    Use("swbd-asr", 0.006, "clause", trust=1, anchor=0.6, lends_times=8, writer="recogniser"),
)
_LATER = Schedule(22_000_000, rows=96, rate=1.3e-3, decay=0, dropout=0, forget=0.06, next_word=0, edge_boost=4)

_HARD = (
    Use("fragments", 0.05, trust=1, shown=1, writer="rule", joined=0.2, borrows=0),
    Use("home", 0.012, "clause", trust=1, punctuated=True, shown=0.2, writer="rule", joined=0),
)
_CHANGES: Changes = {
    "earnings21_marked": {"share": 0.055, "timed": 1.0},
    "typeset": {"share": 0.03},
    "commands": {"share": 0.04},
    "mrda": {"share": 0.13, "anchor": 0.85},
    "ami": {"anchor": 0.85},
    "swda": {"share": 0.22, "anchor": 0.75},
    "swbd-timed": {"anchor": 0.7},
    "swbd-asr": {"anchor": 0.7},
    "parsed/earnings21": {"share": 0.03, "anchor": 0.75},
    "parsed/earnings22": {"share": 0.07, "anchor": 0.7},
    "parsed/rev16": {"anchor": 0.7},
    "parsed/changelog": {"share": 0.17, "anchor": 0.3},
    "parsed/crd3": {"share": 0.035},
    "parsed/en_audreyt": {"share": 0.12},
}

# Last, at a low rate, the mentor leads on the speech that it knew, and wins back what the new skills cost.
_SETTLING = Course(
    replace(_LATER, words=5_000_000, rate=6e-4, edge_boost=1.5),
    {
        "swda": {"share": 0.28, "anchor": 0.9},
        "swbd-timed": {"share": 0.008, "anchor": 0.85},
        "swbd-asr": {"share": 0.01, "anchor": 0.85},
        "mrda": {"share": 0.15, "anchor": 0.9},
        "parsed/earnings21": {"share": 0.05, "anchor": 0.95},
        "parsed/earnings22": {"share": 0.12, "anchor": 0.95},
        "parsed/changelog": {"share": 0.11, "anchor": 0.4},
        "parsed/crd3": {"share": 0.02},
        "parsed/en_audreyt": {"share": 0.1},
        "parsed/en_covidinquiry": {"share": 0.02},
        "parsed/en_postoffice": {"share": 0.01},
        "ewt_small": {"share": 0.015},
        "earnings21_marked": {"share": 0.04, "anchor": 0.55},
        "commands": {"share": 0.025},
        "typeset": {"share": 0.025},
    },
)
# Marks that come with word times are mostly a recogniser's, and deserve less trust.
_WARY = Course(
    replace(_SETTLING.schedule, words=2_400_000),
    {
        "earnings21_marked": {"share": 0.08, "anchor": 0.6},
        "parsed/earnings21": {"sloppy": 1.0},
        "parsed/earnings22": {"sloppy": 1.0},
        "parsed/changelog": {"sloppy": 0.7, "anchor": 0.6},
        "parsed/en_audreyt": {"sloppy": 0.7, "anchor": 0.5},
        "typeset": {"borrows": 0.15},
        "fragments": {"share": 0.07},
    },
)
_LAST = Course(
    replace(_SETTLING.schedule, words=4_500_000),
    {
        "swda": {"share": 0.35, "anchor": 1.0},
        "swbd-timed": {"share": 0.02, "anchor": 1.0},
        "earnings21_marked": {"anchor": 0.9},
        "parsed/changelog": {"shown": 0.35},
    },
)


def _merged(first: Changes, second: Changes) -> Changes:
    return {name: first.get(name, {}) | second.get(name, {}) for name in first | second}


RECIPES = {
    "en": Recipe(
        base=_EN_BASE,
        uses=(*_SWITCHBOARD_LATER, *_OPEN_LATER),
        hard_uses=_HARD,
        hard_from=0.51,
        course=Course(_LATER, _CHANGES),
        settling=(_SETTLING, _WARY, _LAST),
        clause_array="unit",
        clause_dev=("swda", "mrda", "swbd-asr"),
    ),
    "en-open": Recipe(
        base=_OPEN_BASE,
        uses=_OPEN_LATER,
        hard_uses=_HARD,
        hard_from=0.0,
        course=Course(replace(_LATER, words=11_000_000), _CHANGES),
        settling=(Course(replace(_SETTLING.schedule, words=3_000_000), _merged(_SETTLING.changes, _WARY.changes)),),
        clause_array="unit_open",
        clause_dev=("mrda", "ami"),
    ),
}
