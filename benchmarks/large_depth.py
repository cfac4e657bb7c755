"""Accuracy against the number of the base model's layers, after the same short training on `swda` alone."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from accuracy import scored
from common import corpus, show

from streamseg import load_model
from streamseg.bench.table import Row
from streamseg.models.large.fetching import SMOL_LM
from streamseg.models.large.pretrained import Pretrained
from streamseg.models.large.weights import LargeWeights
from streamseg.training.large import recipe
from streamseg.training.large.jobs import uses_integers
from streamseg.training.large.network import Network
from streamseg.training.large.rehearsal import RehearsedModel
from streamseg.training.large.trainer import Schedule, Trainer
from streamseg.training.recurrent.data import Table, tabulate
from streamseg.training.recurrent.trainer import Run
from streamseg.training.scoring import SWEEP, Counts, truth

DEPTHS = 8, 12, 16, 24
ADAPTED = 8
SCHEDULE = Schedule(words=150_000, rate=1.5e-3, warm_up_steps=10)


def trained(depth: int, table: Table, run: Run) -> LargeWeights:
    torch.manual_seed(0)
    base = Pretrained(SMOL_LM)
    network = Network(base, depth, ADAPTED, recipe.RANK, uses_integers(run))
    network.trust.zero_()  # `en` has no say, so that only the layers count
    trainer = Trainer(network, base.tokenizer, [table], SCHEDULE, run)
    trainer.standardise()
    trainer.train()
    return network.export(dict(load_model("en").thresholds))


def measured(weights: LargeWeights) -> Row:
    model, turns = RehearsedModel(weights), corpus("swda.dev")
    model.unsure = 0, 1
    model.rehearse(turns)
    ends, inner = truth(turns)
    scores, ends = scored(turns, model).scores[inner], ends[inner]
    return {
        "layers": weights.depth,
        "best_f1": f"{max(Counts.of(scores > level, ends).f1 for level in SWEEP):.3f}",
        "log_loss": f"{-np.log(np.where(ends, scores, 1 - scores)).mean():.4f}",
    }


def main() -> None:
    table = tabulate(corpus("swda.train"), recipe.USES[0], Path(sys.argv[1]) / "corpora/teacher/swda.train.npz")
    with TemporaryDirectory() as folder:
        show("swda.dev", [measured(trained(depth, table, Run(Path(folder) / str(depth)))) for depth in DEPTHS])


if __name__ == "__main__":
    main()
