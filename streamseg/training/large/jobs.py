"""Whole training runs of the large model: the bundled one, and a user's."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from streamseg.errors import OptionError
from streamseg.events import Unit
from streamseg.models import load_model, read_envelope
from streamseg.models.large.fetching import SMOL_LM
from streamseg.models.large.model import LargeModel
from streamseg.models.large.pretrained import Pretrained
from streamseg.models.large.weights import GUIDE, LargeWeights
from streamseg.models.row import OUTPUTS
from streamseg.training.calibration import MAX_DEV_WORDS, calibrate_units
from streamseg.training.corpus import Turn
from streamseg.training.folder import first_words
from streamseg.training.large import recipe
from streamseg.training.large.blending import OUTPUT_OF, blend
from streamseg.training.large.network import Network
from streamseg.training.large.rehearsal import RehearsedModel
from streamseg.training.large.trainer import LEAST_DRAW_WORDS, Schedule, Trainer
from streamseg.training.precision import has_bfloat16
from streamseg.training.recurrent.data import Table
from streamseg.training.recurrent.jobs import user_dev, user_table
from streamseg.training.recurrent.trainer import Run, pick_device

FINE_TUNING = Schedule(words=1_000_000, rate=4e-4, warm_up_steps=5)  # at most so many words
FINE_TUNING_PASSES = 2


def train_bundled(folder: Path, teachers: Path, start: str | None, run: Run) -> LargeWeights:
    """Both courses, or only the second, on from a large model."""
    dev, tables = recipe.dev(folder), recipe.tables(folder, teachers)
    weights = read_weights(start) if start else calibrated(_first_course(tables, run.numbered(1)), dev)
    return calibrated(_second_course(weights, tables, replace(run, seed=run.seed + 1)), dev)


def _first_course(tables: list[Table], run: Run) -> LargeWeights:
    torch.manual_seed(run.seed)
    base = Pretrained(SMOL_LM)
    network = Network(base, recipe.DEPTH, recipe.ADAPTED, recipe.RANK, uses_integers(run))
    trainer = Trainer(network, base.tokenizer, tables, recipe.FIRST_COURSE, run)
    trainer.standardise()
    trainer.train()
    return network.export(dict(load_model(GUIDE).thresholds))


def _second_course(weights: LargeWeights, tables: list[Table], run: Run) -> LargeWeights:
    network, base = _restore(weights, run)
    network.trust[OUTPUTS.index("clause") == OUTPUT_OF] = 0
    Trainer(network, base.tokenizer, list(map(recipe.for_second_course, tables)), recipe.SECOND_COURSE, run).train()
    return network.export(dict(weights.thresholds))


def fine_tune(turns: list[Turn], dev: list[Turn], unit: Unit, start: str, run: Run) -> LargeWeights:
    """Where the data has no labels, as for the other units, the guide is the teacher."""
    weights, table = read_weights(start), _in_short_turns(user_table(turns, unit))
    network, base = _restore(weights, run)
    schedule = replace(FINE_TUNING, words=min(FINE_TUNING_PASSES * len(table.spelling), FINE_TUNING.words))
    Trainer(network, base.tokenizer, [table], schedule, run).train()
    dev = first_words(dev, MAX_DEV_WORDS)
    tuned = calibrated(network.export(dict(weights.thresholds)), user_dev(dev, unit, reads_marks=True))
    tuned.thresholds |= {other: levels for other, levels in weights.thresholds.items() if other != unit}
    return tuned


def read_weights(source: str) -> LargeWeights:
    if not isinstance(load_model(source), LargeModel):
        raise OptionError(f"--from needs a large model here, which {source} is not")
    return read_envelope(source).parse(LargeWeights)


def calibrated(weights: LargeWeights, dev: dict[Unit, list[list[Turn]]]) -> LargeWeights:
    """The blend and the thresholds are chosen through the quantised model, as users will run it."""
    model = RehearsedModel(weights)
    model.rehearse([turn for corpora in dev.values() for turns in corpora for turn in turns])
    blend(model, weights, dev)
    weights.thresholds = calibrate_units(model, dev)
    return weights


def _restore(weights: LargeWeights, run: Run) -> tuple[Network, Pretrained]:
    base = Pretrained(weights.source)
    return Network.restore(weights, base, uses_integers(run)), base


def uses_integers(run: Run) -> bool:
    device = pick_device(run.device)
    return device.type == "cpu" and not has_bfloat16(device)


def _in_short_turns(table: Table) -> Table:
    """A draw takes whole turns, so one that could fill it is divided, at the end of a unit where there is one."""
    longest, ends = LEAST_DRAW_WORDS // 2, (table.labels[:, :3] == 1).any(1)

    def stops() -> Iterator[tuple[int, int]]:
        for turn, (first, stop) in enumerate(pairwise([0, *np.cumsum(table.turn_sizes)])):
            while stop - first > longest:
                first += longest - int(ends[first : first + longest][::-1].argmax())
                yield turn, first
            yield turn, stop

    turns, places = np.array([*stops()]).T
    return replace(table, turn_sizes=np.diff(places, prepend=0), sides=table.sides[turns])
