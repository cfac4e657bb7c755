"""Whole training runs of the paper's model: the bundled one, and a user's."""

from pathlib import Path

from streamseg.core.settings import Settings
from streamseg.errors import OptionError
from streamseg.models import BUNDLED, file
from streamseg.models.paper import Encoding, PaperModel, PaperWeights, Tagger
from streamseg.options import Options
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.paper.tagger import blank_tagger, train_tagger
from streamseg.training.paper.trainer import best_triggers, train
from streamseg.training.scoring import score

HIDDEN_UNITS = 5


def train_bundled(folder: Path, seed: int) -> PaperWeights:
    turns = read_corpus(folder / "swbd-tagged.jsonl.xz")
    return train_on(turns, read_corpus(folder / "swda.dev.jsonl.xz"), "own", 6, seed)


def train_on(turns: list[Turn], dev: list[Turn], tags: str, window: int, seed: int) -> PaperWeights:
    """`tags` is own, bundled, none, or auto for whichever does best on the dev data."""
    if window not in (2, 4, 6, 8):
        raise OptionError(f"the paper's network takes --window 2, 4, 6 or 8, not {window}")
    choices = [tags]
    if tags == "auto":
        choices = ["own"] if any(turn.pos for turn in turns) else ["none", "bundled"]
    triggers = best_triggers(turns)
    trained = [
        train(
            Encoding(window, _tagger(choice, turns, seed), choice != "none", triggers), turns, dev, HIDDEN_UNITS, seed
        )
        for choice in choices
    ]
    return max(trained, key=lambda weights: score(dev, Settings(PaperModel(weights), Options())).counts().f1)


def _tagger(choice: str, turns: list[Turn], seed: int) -> Tagger:
    if choice == "own":
        return train_tagger(turns, seed)
    if choice == "bundled":
        return file.read(BUNDLED["paper"]).parse(PaperWeights).encoding.tagger
    return blank_tagger(["X"], [])
