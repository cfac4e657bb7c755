"""What the bundled large model is made of."""

from functools import partial
from pathlib import Path

from streamseg.events import Unit
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.folder import first_words, read_with_spellings
from streamseg.training.large.trainer import Schedule
from streamseg.training.recurrent.commands import home_requests, join_requests
from streamseg.training.recurrent.data import Table, Use, tabulate
from streamseg.training.recurrent.typography import fragments, typeset
from streamseg.training.scoring import as_written

DEPTH, ADAPTED, RANK = 16, 16, 64  # the base model's first layers; the last of those that get adapters; their rank
SCHEDULE = Schedule(words=50_000_000, rate=2e-3, warm_up_steps=60, passages=128)
MOST_DEV_WORDS = 25_000
MADE_TURNS = 20_000

_prose = partial(Use, trust=0.3, shown=0.08, borrows=0.2)
USES = (
    Use("swda", 0.2, "clause", joined=0.4, by_speaker=True, borrows=0.35),
    Use("swbd-timed", 0.004, "clause", lends_times=8, timed=0.9),
    Use("swbd-asr", 0.006, "clause", trust=1, lends_times=8, timed=0.9, writer="recogniser"),
    Use("mrda", 0.05, "clause", by_speaker=True, lends_times=1),
    _prose("changelog", 0.4, edited=True),
    _prose("crd3", 0.04, edited=True),
    _prose("earnings21", 0.015),
    _prose("earnings22", 0.045),
    _prose("rev16", 0.01),
    _prose("parsed/en_audreyt", 0.08, "small-clause", trust=1, punctuated=True),
    _prose("parsed/en_covidinquiry", 0.02, "small-clause", trust=1, punctuated=True),
    _prose("ewt_small", 0.02, "small-clause", trust=1, punctuated=True, joined=0.8),
    Use("earnings21_marked", 0.012, trust=1, shown=1, timed=0.9, writer="recogniser"),
    Use("commands", 0.018, "clause", trust=1, punctuated=True, shown=0.2, writer="rule", joined=0),
    Use("typeset", 0.012, trust=1, shown=1, writer="rule", joined=0.2, borrows=0.15),
    Use("fragments", 0.012, trust=1, shown=1, writer="rule", joined=0.2, borrows=0),
)


def tables(folder: Path, teachers: Path) -> list[Table]:
    return [
        tabulate(
            _turns(folder, use.name),
            use,
            None if use.trust == 1 else teachers / f"{use.name}.train.npz",
        )
        for use in USES
    ]


def dev(folder: Path) -> dict[Unit, list[list[Turn]]]:
    def read(*names: str) -> list[list[Turn]]:
        return [first_words(read_corpus(folder / f"{name}.dev.jsonl.xz"), MOST_DEV_WORDS) for name in names]

    written = map(as_written, read("gum_written", "earnings21_marked"))
    return {
        "clause": read("swda", "mrda", "swbd-asr"),
        "sentence": [*read("earnings21", "rev16", "iwslt2011"), *written],
        "small-clause": read("gum_small"),
    }


def _turns(folder: Path, name: str) -> list[Turn]:
    if name in ("typeset", "fragments"):
        return (typeset if name == "typeset" else fragments)(_turns(folder, "ewt_small"), MADE_TURNS)
    if name == "commands":
        requests = read_corpus(folder / "commands.train.jsonl.xz")
        return join_requests(requests + home_requests(len(requests) // 3), MADE_TURNS)
    return read_with_spellings(folder / f"{name}.train.jsonl.xz")
