"""Whole training runs of the recurrent model: the bundled ones, and a user's."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from streamseg.errors import OptionError
from streamseg.events import Unit
from streamseg.models import load_model, read_envelope
from streamseg.models.lexicon import Lexicon
from streamseg.models.recurrent import MAX_VOCABULARY, RecurrentModel, RecurrentWeights
from streamseg.models.row import OUTPUTS
from streamseg.training.calibration import calibrate_units
from streamseg.training.corpus import Turn
from streamseg.training.multi.text import label_clauses
from streamseg.training.recurrent.data import Table, Use, commonest_words, tabulate
from streamseg.training.recurrent.network import Network
from streamseg.training.recurrent.recipes import Base, Recipe
from streamseg.training.recurrent.spelling import label_capitals, list_spellings
from streamseg.training.recurrent.trainer import Run, Schedule, Trainer
from streamseg.training.scoring import as_written
from streamseg.writing.capitals import Spellings

FRESH = Schedule(words=0, rows=32, rate=4e-3, dropout=0.3, forget=0.25)
FINE_TUNING = Schedule(words=0, rows=16, rate=7e-4, decay=0.0, edge_boost=3)
FRESH_PASSES, FINE_TUNING_PASSES, MOST_WORDS = 40, 8, 100_000_000
LEAST_FOR_A_LANGUAGE = 120_000  # words read
MARKS_SHOWN = 0.3  # of a user's punctuated text
MERGE_ANCHOR = 0.85
_STARTS_LIKE = {"small-clause": "clause", "finished": "sentence", "clause": "sentence", "sentence": "clause"}


def train_bundled(recipe: Recipe, folder: Path, teachers: Path, base: str | None, run: Run) -> RecurrentWeights:
    """Both stages, or the second alone if the first one's model is given."""
    dev, tables = recipe.dev(folder), recipe.tables(recipe.uses, folder, teachers)
    if base:
        first = read_weights(base)
    else:
        first = _train_base(recipe.base, recipe.tables(recipe.base.uses, folder, teachers), run)
    network = _widen(first, tables, run, recipe.new_words, recipe.head)
    trainer = Trainer(network, tables, recipe.course.schedule, run, [first])
    trainer.train(until=recipe.hard_from)
    tables = recipe.course.adjust(tables + recipe.tables(recipe.hard_uses, folder, teachers))
    trainer.use(tables)
    trainer.train()
    for number, course in enumerate(recipe.settling):
        tables = course.adjust(tables)
        Trainer(network, tables, course.schedule, run.numbered(9 - number), [first]).train()
    return calibrated(_export(network, tables, [first]), dev)


def _train_base(base: Base, tables: list[Table], run: Run) -> RecurrentWeights:
    members = []
    for number, course in enumerate(base.members):
        mixed = course.adjust(tables)
        torch.manual_seed(run.seed)
        network = Network(Lexicon(commonest_words(mixed, base.vocabulary)), base.width, base.layers, base.head)
        members.append(_train(network, mixed, course.schedule, run.numbered(number), []))
    if not base.merge:
        return members[0]
    mixed = [replace(table, use=replace(table.use, anchor=MERGE_ANCHOR)) for table in base.merge.adjust(tables)]
    return _train(Network.restore(members[0]), mixed, base.merge.schedule, run.numbered(len(members)), members)


def train_fresh(turns: list[Turn], dev: list[Turn], unit: Unit, run: Run) -> RecurrentWeights:
    """The result serves only what the data taught it."""
    table = user_table(turns, unit)
    small = len(table.spelling) < 500_000
    width, layers = (64, (96,)) if small else (Base.width, Base.layers)
    torch.manual_seed(run.seed)
    network = Network(Lexicon(commonest_words([table], Base.vocabulary, least=2)), width, layers, Base.head)
    _learn_spellings(network, [table])
    schedule = replace(
        FRESH, words=min(FRESH_PASSES * len(table.spelling), MOST_WORDS), rows=FRESH.rows if small else 256
    )
    return _calibrated_on(_train(network, [table], schedule, run, []), dev, unit)


def fine_tune(turns: list[Turn], dev: list[Turn], unit: Unit, base: str, run: Run) -> RecurrentWeights:
    """Where the data has no labels, as for the other units, the base model is the teacher: it keeps its skill."""
    weights, table = read_weights(base), user_table(turns, unit)
    schedule = replace(FINE_TUNING, words=min(FINE_TUNING_PASSES * len(table.spelling), MOST_WORDS))
    if weights.suffixes:  # the many-language model, which may have a whole language to learn
        schedule = replace(schedule, words=max(schedule.words, LEAST_FOR_A_LANGUAGE))
        if unit == "sentence" and table.use.punctuated:
            label_clauses(table)
    network = _widen(weights, [table], run, MAX_VOCABULARY)
    tuned = _calibrated_on(_train(network, [table], schedule, run, [weights]), dev, unit)
    tuned.thresholds |= {other: levels for other, levels in weights.thresholds.items() if other != unit}
    return tuned


def read_weights(source: str) -> RecurrentWeights:
    if not isinstance(load_model(source), RecurrentModel):
        raise OptionError(f"--from needs a recurrent model, which {source} is not")
    return read_envelope(source).parse(RecurrentWeights)


def _widen(base: RecurrentWeights, tables: list[Table], run: Run, new_words: int, head: int = 0) -> Network:
    """The model's network, with room for the words, spellings and outputs that the tables will teach it."""
    known = Lexicon(base.vocabulary, base.suffixes)
    unknown = [key for key in commonest_words(tables, MAX_VOCABULARY, key_of=known.key) if key not in known]
    torch.manual_seed(run.seed)
    network = Network.restore(base, unknown[: min(new_words, MAX_VOCABULARY - len(base.vocabulary))], head)
    _learn_spellings(network, tables)
    for name in OUTPUTS:
        if name not in base.outputs:
            network.start_output(name, like if (like := _STARTS_LIKE.get(name)) in base.outputs else None)
    return network


def _learn_spellings(network: Network, tables: list[Table]) -> None:
    network.spellings = list_spellings(tables, network.spellings)
    spellings = Spellings(network.spellings)
    for table in tables:
        label_capitals(table, spellings)


def _train(
    network: Network, tables: list[Table], schedule: Schedule, run: Run, mentors: list[RecurrentWeights]
) -> RecurrentWeights:
    Trainer(network, tables, schedule, run, mentors).train()
    return _export(network, tables, mentors)


def _export(network: Network, tables: list[Table], mentors: list[RecurrentWeights]) -> RecurrentWeights:
    """The result has the outputs that the tables or the mentors taught."""
    labelled = np.any([~np.isnan(values).all(0) for table in tables for values in (table.labels, table.teacher)], 0)
    taught = {"finished", *(name for mentor in mentors for name in mentor.outputs), *compress(OUTPUTS, labelled)}
    reads_marks = any(table.use.shown for table in tables) or any(mentor.reads_marks for mentor in mentors)
    return network.export([name for name in OUTPUTS if name in taught], reads_marks)


def user_table(turns: list[Turn], unit: Unit) -> Table:
    punctuated = unit != "clause" and all(turn.punct for turn in turns)  # clause corpora's marks are unreliable
    use = Use("data", 1.0, unit, trust=1, lends_times=1, punctuated=punctuated, shown=MARKS_SHOWN * punctuated)
    return tabulate(turns, use)


def user_dev(dev: list[Turn], unit: Unit, reads_marks: bool) -> dict[Unit, list[list[Turn]]]:
    punctuated = reads_marks and all(turn.punct for turn in dev)
    return {unit: [dev, as_written(dev)] if punctuated else [dev]}


def _calibrated_on(weights: RecurrentWeights, dev: list[Turn], unit: Unit) -> RecurrentWeights:
    return calibrated(weights, user_dev(dev, unit, weights.reads_marks))


def calibrated(weights: RecurrentWeights, dev: dict[Unit, list[list[Turn]]]) -> RecurrentWeights:
    """Thresholds are chosen through the quantised model, as users will run it."""
    weights.thresholds = calibrate_units(RecurrentModel(weights), dev)
    return weights
