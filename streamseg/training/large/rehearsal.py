"""Calibration takes dozens of passes over the dev data. With this, the language model reads it only once."""

from typing import Any

from numpy.typing import NDArray
from tqdm import tqdm

from streamseg.models.large.model import LargeContext, LargeModel
from streamseg.models.large.reading import PASSAGE_WORDS, STRIDE, TURN_END, key_of, passage_start
from streamseg.models.large.transformer import Passage
from streamseg.models.large.weights import LargeWeights
from streamseg.training.corpus import Turn


class RehearsedModel(LargeModel):
    """Gives the same scores as any large model, but quickly for the corpora that it has rehearsed."""

    def __init__(self, weights: LargeWeights) -> None:
        super().__init__(weights, keep=False)
        self._known: dict[int, NDArray[Any]] = {}  # by the hash of a passage's first words

    def rehearse(self, turns: list[Turn]) -> None:
        for turn in tqdm(turns, "reading dev data", unit="turn", mininterval=1):
            keys = (TURN_END, *map(key_of, turn.words), TURN_END)
            for start in range(0, passage_start(len(keys) - 1) + 1, STRIDE):
                words = keys[start : start + PASSAGE_WORDS]
                if hash(words) not in self._known:
                    states = Passage(self.transformer).states(list(words), len(words)).copy()
                    self._known |= {hash(words[: last + 1]): states for last in range(len(words))}

    def states(self, context: LargeContext, start: int, keys: list[str], wanted: int) -> NDArray[Any]:
        known = self._known.get(hash(tuple(keys[:wanted])))
        return super().states(context, start, keys, wanted) if known is None else known[:wanted]
