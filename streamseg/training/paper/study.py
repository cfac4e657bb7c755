"""The paper's experiments (its sections 5 and 6)."""

from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean

import numpy as np
from msgspec import structs
from tqdm import tqdm

from streamseg.errors import InputError
from streamseg.models.paper import Encoder, Encoding
from streamseg.training.corpus import Turn
from streamseg.training.paper.tagger import train_tagger
from streamseg.training.paper.trainer import Examples, Net, best_triggers, epochs, examples
from streamseg.training.scoring import Counts

TURNS, FEWEST_TURNS = 1000, 100
ENCODINGS = ("POS", "triggers", "both")
SPLITS = {"small": (0.2, 0.4), "large": (0.6, 0.8)}  # where training and validation end
THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
VARIANT_SEEDS = 5


@dataclass(frozen=True)
class Setup:
    split: str
    encoding: str
    window: int
    hidden: int
    repeats: bool = False
    phrasal_and: bool = False
    given_tags: bool = True


@dataclass(frozen=True)
class Run:
    """A setup at one threshold, at the epoch with the best validation F. F counts turn ends unless "inner"."""

    setup: Setup
    threshold: float
    epoch: int
    validation_f: float
    test: Counts
    test_inner: Counts
    test_words: int
    net: Net

    @property
    def classification_rate(self) -> float:
        return 1 - (self.test.false_cuts + self.test.misses) / self.test_words


class Study:
    def __init__(self, corpus: list[Turn], seed: int) -> None:
        turns = corpus[:TURNS]
        if len(turns) < FEWEST_TURNS or not all(turn.pos for turn in turns):
            raise InputError(
                f"the study needs at least {FEWEST_TURNS} turns whose words have `pos`, as swbd-tagged has"
            )
        self.seed, self.turns = seed, turns
        shuffled = [turns[index] for index in np.random.default_rng(seed).permutation(len(turns))]
        self.parts = {}
        for name, shares in SPLITS.items():
            first, second = (round(share * len(turns)) for share in shares)
            self.parts[name] = shuffled[:first], shuffled[first:second], shuffled[second:]
        self.triggers = {name: best_triggers(parts[0]) for name, parts in self.parts.items()}
        # The tagger must not have seen the turns that it is tested on.
        self.tagger = train_tagger(corpus[TURNS:] + self.parts["small"][0], seed)

    def encoding(self, setup: Setup) -> Encoding:
        triggers = self.triggers[setup.split] if setup.encoding != "POS" else []
        encoding = Encoding(setup.window, self.tagger, setup.encoding != "triggers", triggers)
        return structs.replace(encoding, marks_repeats=setup.repeats, marks_phrasal_and=setup.phrasal_and)

    def examples(self, setup: Setup) -> list[Examples]:
        """For training, validation and testing."""
        encoder = Encoder(self.encoding(setup))
        return [examples(turns, encoder, setup.given_tags) for turns in self.parts[setup.split]]

    def train(self, setup: Setup, seed: int) -> tuple[list[Net], list[Examples]]:
        """The network at each epoch, and its examples."""
        sets = self.examples(setup)
        return list(epochs(sets[0], setup.hidden, seed)), sets

    def runs(self, setup: Setup, thresholds: tuple[float, ...], seed: int | None = None) -> list[Run]:
        """The threshold plays no part in training, so one training serves them all."""
        nets, (_, validation, test) = self.train(setup, self.seed if seed is None else seed)
        scores, runs = [net.scores(validation) for net in nets], []
        for threshold in thresholds:
            curve = [validation.counts(epoch, threshold, turn_ends=True).f1 for epoch in scores]
            best = int(np.argmax(curve))
            tested = nets[best].scores(test)
            counts = test.counts(tested, threshold, turn_ends=True), test.counts(tested, threshold)
            runs.append(Run(setup, threshold, best + 1, curve[best], *counts, len(test.tags), nets[best]))
        return runs

    def grid(self) -> list[Run]:
        """The 180 runs on the small split, then the 30 on the large one."""
        first = product(["small"], ENCODINGS, (2, 4, 6, 8), (2, 10, 25))
        second = product(["large"], ["both"], (6, 8), (1, 2, 3, 5, 10))
        jobs = [(Setup(*row), THRESHOLDS) for row in first] + [(Setup(*row), (0.5, 0.6, 0.7)) for row in second]
        return [run for job in tqdm(jobs, desc="grid", unit="net") for run in self.runs(*job)]

    def variants(self) -> dict[str, tuple[float, float]]:
        """The paper's closing suggestions: mean test F with turn ends, and inner, over several seeds."""
        base = Setup("large", "both", 6, 2)
        setups = {
            "the paper's inputs": base,
            "with repeated words": replace(base, repeats=True),
            'with a cue for non-clausal "and"': replace(base, phrasal_and=True),
            "with both": replace(base, repeats=True, phrasal_and=True),
            "with predicted tags": replace(base, given_tags=False),
        }
        results = {}
        for name, setup in tqdm(setups.items(), desc="variants", unit="net"):
            runs = [best_run(self.runs(setup, THRESHOLDS, self.seed + offset)) for offset in range(VARIANT_SEEDS)]
            results[name] = fmean(run.test.f1 for run in runs), fmean(run.test_inner.f1 for run in runs)
        return results

    def tagger_accuracy(self) -> float:
        encoder, test = Encoder(self.encoding(Setup("large", "both", 6, 2))), self.parts["large"][2]
        return float(np.mean(examples(test, encoder, True).tags == examples(test, encoder, False).tags))


def best_run(runs: list[Run]) -> Run:
    return max(runs, key=lambda run: run.validation_f)
