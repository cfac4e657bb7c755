"""What the bundled large model is made of."""

from dataclasses import replace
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

DEPTH, ADAPTED, RANK = 16, 12, 32  # the base model's first layers; the last of those that get adapters; their rank
FIRST_COURSE = Schedule(words=4_500_000, rate=1.5e-3, warm_up_steps=40)
# This one learns clauses without the guide's scores. The two models then err less alike, and their blend gains more.
SECOND_COURSE = Schedule(words=2_400_000, rate=1.1e-3, warm_up_steps=30, passages=16)
SECOND_SHARES = {"swda": 0.5, "swbd-asr": 0.03, "changelog": 0.17}
MOST_WORDS = 4_000_000  # of one corpus
MOST_DEV_WORDS = 25_000
MADE_TURNS = 6000
PLAIN_TEXT = ("en_audreyt", "en_covidinquiry")

_prose = partial(Use, trust=0.3, shown=0.08, borrows=0.2)
USES = (
    Use("swda", 0.36, "clause", joined=0.3, by_speaker=True, borrows=0.25),
    Use("swbd-timed", 0.012, "clause", lends_times=8, timed=0.9),
    Use("swbd-asr", 0.02, "clause", trust=1, lends_times=8, timed=0.9, writer="recogniser"),
    Use("mrda", 0.06, "clause", by_speaker=True, lends_times=1),
    _prose("changelog", 0.22, edited=True),
    _prose("crd3", 0.015, edited=True),
    _prose("earnings21", 0.02),
    _prose("earnings22", 0.04),
    _prose("rev16", 0.04),
    _prose("en_audreyt", 0.09, trust=1),
    _prose("en_covidinquiry", 0.015, trust=1),
    _prose("ewt_small", 0.04, "small-clause", trust=1, punctuated=True, joined=0.8),
    Use("earnings21_marked", 0.025, trust=1, shown=1, timed=0.9, writer="recogniser"),
    Use("commands", 0.018, "clause", trust=1, punctuated=True, shown=0.2, writer="rule", joined=0),
    Use("typeset", 0.012, trust=1, shown=1, writer="rule", joined=0.2, borrows=0.15),
    Use("fragments", 0.012, trust=1, shown=1, writer="rule", joined=0.2, borrows=0),
)


def tables(folder: Path, teachers: Path) -> list[Table]:
    return [
        tabulate(
            first_words(_turns(folder, use.name), MOST_WORDS),
            use,
            None if use.trust == 1 else teachers / f"{use.name}.train.npz",
        )
        for use in USES
    ]


def for_second_course(table: Table) -> Table:
    return replace(table, use=replace(table.use, share=SECOND_SHARES.get(table.use.name, table.use.share)))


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
    if name in PLAIN_TEXT:
        return read_corpus(folder / f"{name}.train.txt.xz", "punctuated")
    return read_with_spellings(folder / f"{name}.train.jsonl.xz")
