"""Whole training runs of the recurrent model: the bundled ones, and a user's."""

from dataclasses import replace
from pathlib import Path

import torch

from streamseg.errors import OptionError
from streamseg.events import Unit
from streamseg.models import BUNDLED, file, load_model
from streamseg.models.recurrent import MAX_VOCABULARY, RecurrentModel, RecurrentWeights
from streamseg.training.calibration import calibrate
from streamseg.training.corpus import Turn
from streamseg.training.recurrent.data import Use, commonest_words, tabulate
from streamseg.training.recurrent.network import Network
from streamseg.training.recurrent.recipes import Recipe
from streamseg.training.recurrent.trainer import Run, Schedule, Trainer

FRESH = Schedule(words=0, rows=32, rate=4e-3, dropout=0.3, forget=0.25)
FINE_TUNING = Schedule(words=0, rows=16, rate=3e-4, decay=0.0)
FRESH_PASSES, FINE_TUNING_PASSES, MOST_WORDS = 40, 8, 100_000_000


def train_bundled(recipe: Recipe, folder: Path, teacher_folder: Path, run: Run) -> RecurrentWeights:
    dev = recipe.dev(folder)
    tables = recipe.tables(folder, teacher_folder)
    torch.manual_seed(run.seed)
    network = Network(commonest_words(tables, recipe.vocabulary), recipe.width, recipe.layers, recipe.head)
    Trainer(network, tables, recipe.schedule, run).train()
    return calibrated(network.export(punctuates=True), dev)


def train_on(turns: list[Turn], dev: list[Turn], unit: Unit, base: str | None, run: Run) -> RecurrentWeights:
    """Trains a small network, or fine-tunes `base`. The result serves what the data taught it."""
    tables = [tabulate(turns, Use("data", 1.0, unit, trust=1, lends_times=1))]
    words = len(tables[0].spelling)
    torch.manual_seed(run.seed)
    if base is None:
        small = words < 500_000
        width, layers = (64, (96,)) if small else (Recipe.width, Recipe.layers)
        network = Network(commonest_words(tables, Recipe.vocabulary, least=2), width, layers, Recipe.head)
        schedule = replace(FRESH, words=min(FRESH_PASSES * words, MOST_WORDS), rows=FRESH.rows if small else 256)
    else:
        if not isinstance(load_model(base), RecurrentModel):
            raise OptionError(f"--from needs a recurrent model, which {base} is not")
        weights = file.read(BUNDLED.get(base) or Path(base)).parse(RecurrentWeights)
        known = set(weights.vocabulary)
        new_words = [key for key in commonest_words(tables, MAX_VOCABULARY) if key not in known]
        network = Network.restore(weights, new_words[: MAX_VOCABULARY - len(known)])
        schedule = replace(FINE_TUNING, words=min(FINE_TUNING_PASSES * words, MOST_WORDS))
    Trainer(network, tables, schedule, run).train()
    punctuates = unit == "sentence" and all(turn.punct for turn in turns)
    return calibrated(network.export(punctuates), {unit: [dev]})


def calibrated(weights: RecurrentWeights, dev: dict[Unit, list[list[Turn]]]) -> RecurrentWeights:
    """Thresholds are chosen through the quantised model, as users will run it."""
    model = RecurrentModel(weights)
    weights.thresholds = {unit: calibrate(model, unit, corpora) for unit, corpora in dev.items()}
    return weights
