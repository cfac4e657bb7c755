"""What `multi` is made of."""

from dataclasses import replace
from pathlib import Path

import torch

from streamseg.languages.codes import ENGLISH
from streamseg.training.corpus import read_corpus
from streamseg.training.folder import read_with_spellings
from streamseg.training.multi import speech
from streamseg.training.multi.evidence import count_words
from streamseg.training.multi.priming import PrimedNetwork, pretrained_rows
from streamseg.training.multi.text import read_table
from streamseg.training.multi.vocabulary import choose_lexicon, weigh_words
from streamseg.training.recurrent.data import Table, Use, tabulate
from streamseg.training.recurrent.spelling import label_capitals, list_spellings
from streamseg.training.recurrent.trainer import Schedule
from streamseg.writing.capitals import Spellings

# Percent of the words read. Dialogue gets more than its size would give it, since it is nearer to speech.
SHARES = {
    "de": {"bundestag": 6.0, "dracor": 2.2},
    "en": {"audreyt": 2.5, "covidinquiry": 0.6, "postoffice": 0.6},
    "es": {"mananeras": 4.8, "parlamint": 4.2},
    "fr": {"assemblee": 2.2, "dekamer": 4.8, "eltec": 2.0},
    "it": {"eltec": 3.4, "europarl": 5.6},
    "ja": {"aozora": 2.5, "realpersonachat": 6.0},
    "nl": {"dekamer": 8.2},
    "pl": {"dracor": 2.0, "eltec": 4.4, "konstytucja": 0.6, "sejm": 1.6},
    "pt": {"cpi": 5.6, "eltec": 1.4, "europarl": 2.0},
    "ru": {"dracor": 3.0, "kremlin": 4.2, "ruslit": 1.6},
    "zh": {"audreyt-hans": 7.0, "audreyt-hant": 2.0, "kdconv": 1.2},
}
_USE = Use("", 0, trust=1, joined=0.8, borrows=0.15, shown=0.17)
TIMED = Use("mrda", 0.006, "clause", trust=1, by_speaker=True, lends_times=1)  # all languages borrow its pauses
MORE_ENGLISH = ("ami", "commands", "crd3", "earnings22", "ewt_small", "mrda", "primock57", "rev16")
# Speech from other sources than the training text, where there is any.
DEV = dict.fromkeys(SHARES, ("ted",)) | {
    "en": ("audreyt",),
    "ja": ("ami",),
    "pl": ("poleval", "3b1b"),
    "pt": ("ted", "rodaviva"),
    "zh": ("ted", "vcsum"),
}

WIDTH, LAYERS, HEAD = 128, (256, 256), 192
MOST_SPELLINGS = 110_000
SCHEDULE = Schedule(85_000_000, rows=192, rate=4e-3, decay=0.03, dropout=0, forget=0.12, next_word=0)

# A second course dwells on the languages that learn slowest, and weighs each language's share by this.
LATER_SCHEDULE = replace(SCHEDULE, words=36_000_000, rate=1.8e-3)
LATER_WEIGHTS = {"fr": 2.3, "nl": 2.1, "it": 1.4, "de": 1.2, "es": 0.5, "pl": 0.6, "ja": 0.3, "zh": 0.35}

# A third gives the text the words of speech. Its weights are for a language, or for one of its sources.
LAST_SCHEDULE = Schedule(20_000_000, rows=128, rate=8e-4, decay=0.05, dropout=0.1, forget=0.12, next_word=0)
LAST_WEIGHTS = {"fr_assemblee": 5.1, "fr_dekamer": 2.67, "fr_eltec": 7.0, "de": 1.6, "ja": 0.7, "zh": 0.7}


def read_tables(folder: Path) -> list[Table]:
    """`folder` holds `languages/` and `corpora/`."""
    tables = []
    for language, shares in SHARES.items():
        own = replace(_USE, edited=language != "ja", detached=0.3 if language == "fr" else _USE.detached)
        for source, percent in shares.items():
            use = replace(own, name=f"{language}_{source}", share=percent / 100)
            tables.append(read_table(folder / "languages" / f"{use.name}.train.txt.xz", use))
    return [*tables, tabulate(read_with_spellings(folder / "corpora" / f"{TIMED.name}.train.jsonl.xz"), TIMED)]


def for_later_course(table: Table) -> Table:
    return table if table.use == TIMED else speech.with_soft_stops(_weighted(table, LATER_WEIGHTS))


def for_last_course(table: Table) -> Table:
    if table.use == TIMED:
        return table
    language = table.use.name[:2]
    table = speech.with_casual_forms(speech.with_openers(table, language), language)
    return speech.with_soft_stops(_weighted(table, LAST_WEIGHTS))


def _weighted(table: Table, weights: dict[str, float]) -> Table:
    weight = weights.get(table.use.name, weights.get(table.use.name[:2], 1))
    return replace(table, use=replace(table.use, share=table.use.share * weight))


def dev_path(folder: Path, language: str, source: str) -> Path:
    return folder / "languages" / f"{language}_{source}.dev.txt.xz"


def start_network(tables: list[Table], seed: int) -> PrimedNetwork:
    """Also labels the tables' capitals, which depend on the network's spellings."""
    weights, listed = weigh_words(tables), list_spellings(tables, most=MOST_SPELLINGS)
    lexicon, spellings = choose_lexicon(weights), Spellings(listed)
    for table in tables:
        label_capitals(table, spellings)
    torch.manual_seed(seed)
    network = PrimedNetwork(lexicon, pretrained_rows(lexicon, list(weights), spellings), WIDTH, LAYERS, HEAD)
    network.spellings = listed
    return network


def count_languages(folder: Path, tables: list[Table]) -> dict[str, dict[str, float]]:
    """English gets text of more kinds, since it must hardly ever be taken for another language."""
    by_language = {code: [table for table in tables if table.use.name.startswith(f"{code}_")] for code in SHARES}
    for name in MORE_ENGLISH:
        by_language[ENGLISH].append(tabulate(read_corpus(folder / "corpora" / f"{name}.train.jsonl.xz"), Use(name, 0)))
    return {code: count_words(own) for code, own in by_language.items()}
