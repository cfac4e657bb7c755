"""Whole training runs of the recurrent model: the bundled ones, and a user's."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from streamseg.errors import OptionError
from streamseg.events import Unit
from streamseg.models import BUNDLED, file, load_model
from streamseg.models.recurrent import MAX_VOCABULARY, RecurrentModel, RecurrentWeights
from streamseg.models.stepping import LOOKAHEADS
from streamseg.training.calibration import calibrate
from streamseg.training.corpus import Turn
from streamseg.training.recurrent.data import Array, Table, Use, commonest_words, tabulate
from streamseg.training.recurrent.network import Network
from streamseg.training.recurrent.recipes import Course, Recipe
from streamseg.training.recurrent.trainer import Run, Schedule, Trainer

FRESH = Schedule(words=0, rows=32, rate=4e-3, dropout=0.3, forget=0.25)
FINE_TUNING = Schedule(words=0, rows=16, rate=5e-4, decay=0.0)
FRESH_PASSES, FINE_TUNING_PASSES, MOST_WORDS = 40, 8, 100_000_000


def train_bundled(recipe: Recipe, folder: Path, teacher_folder: Path, run: Run) -> RecurrentWeights:
    dev = recipe.dev(folder)
    tables = recipe.tables(folder, teacher_folder)
    members = []
    for number, course in enumerate(recipe.members):
        mixed = course.adjust(tables)
        torch.manual_seed(run.seed)
        network = Network(commonest_words(mixed, recipe.vocabulary), recipe.width, recipe.layers, recipe.head)
        checkpoint = run.checkpoint.with_name(f"{run.checkpoint.name}{number}")
        Trainer(network, mixed, course.schedule, replace(run, checkpoint=checkpoint)).train()
        members.append(network.export(punctuates=True))
    return calibrated(merged(members, recipe.merge, tables, run) if recipe.merge else members[0], dev)


def merged(members: list[RecurrentWeights], course: Course, tables: list[Table], run: Run) -> RecurrentWeights:
    network = Network.restore(members[0])
    Trainer(network, course.adjust(tables), course.schedule, run, list(map(Network.restore, members))).train()
    return network.export(punctuates=True)


def train_fresh(turns: list[Turn], dev: list[Turn], unit: Unit, run: Run) -> RecurrentWeights:
    """The result serves only what the data taught it."""
    table = _table(turns, unit)
    small = len(table.spelling) < 500_000
    width, layers = (64, (96,)) if small else (Recipe.width, Recipe.layers)
    torch.manual_seed(run.seed)
    network = Network(commonest_words([table], Recipe.vocabulary, least=2), width, layers, Recipe.head)
    schedule = replace(
        FRESH, words=min(FRESH_PASSES * len(table.spelling), MOST_WORDS), rows=FRESH.rows if small else 256
    )
    Trainer(network, [table], schedule, run).train()
    return calibrated(network.export(unit == "sentence" and all(turn.punct for turn in turns)), {unit: [dev]})


def fine_tune(turns: list[Turn], dev: list[Turn], unit: Unit, base: str, run: Run) -> RecurrentWeights:
    """Where the data has no labels, as for the other unit, the base model is the teacher: it keeps its skill."""
    model = load_model(base)
    if not isinstance(model, RecurrentModel):
        raise OptionError(f"--from needs a recurrent model, which {base} is not")
    weights = file.read(BUNDLED.get(base) or Path(base)).parse(RecurrentWeights)
    table = replace(_table(turns, unit), teacher=np.vstack([_own_labels(model, turn) for turn in turns]))
    known = set(weights.vocabulary)
    new_words = [key for key in commonest_words([table], MAX_VOCABULARY) if key not in known]
    network = Network.restore(weights, new_words[: MAX_VOCABULARY - len(known)])
    schedule = replace(FINE_TUNING, words=min(FINE_TUNING_PASSES * len(table.spelling), MOST_WORDS))
    Trainer(network, [table], schedule, run).train()
    tuned = calibrated(network.export("comma" in weights.outputs), {unit: [dev]})
    tuned.thresholds |= {other: levels for other, levels in weights.thresholds.items() if other != unit}
    return tuned


def _table(turns: list[Turn], unit: Unit) -> Table:
    return tabulate(turns, Use("data", 1.0, unit, trust=1, lends_times=1))


def _own_labels(model: RecurrentModel, turn: Turn) -> Array:
    """[words, 4]: the model's scores with all the lookahead that it has."""
    context, longest = model.open(), LOOKAHEADS - 1
    [steps] = model.score([(context, turn.as_words())])
    padded = context.pad()
    gaps = [(scores, longest) for scores in steps[longest:]]
    gaps += [(padded, back) for back in reversed(range(min(len(steps), longest)))]
    names = ("clause", "sentence", "comma", "question")
    return np.array(
        [[scores.gap(name, back) if name in model.outputs else np.nan for name in names] for scores, back in gaps],
        np.float16,
    )


def calibrated(weights: RecurrentWeights, dev: dict[Unit, list[list[Turn]]]) -> RecurrentWeights:
    """Thresholds are chosen through the quantised model, as users will run it."""
    model = RecurrentModel(weights)
    weights.thresholds = {unit: calibrate(model, unit, corpora) for unit, corpora in dev.items()}
    return weights
