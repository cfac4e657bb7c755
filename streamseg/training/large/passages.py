"""Cuts training text into passages of tokens, with their targets and the guide's scores."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from streamseg.models import features
from streamseg.models.large.reading import FIRST_ROWS, LEAST_ADVICE, OPENING_TOKEN, TURN_END, tokens_of
from streamseg.models.large.weights import GUIDE
from streamseg.models.lexicon import Lexicon
from streamseg.models.recurrent import RecurrentModel
from streamseg.models.row import AFTER_SHORT, LOOKAHEADS
from streamseg.normalise import normalise
from streamseg.training.recurrent import objective
from streamseg.training.recurrent import text as columns
from streamseg.training.recurrent.data import Table
from streamseg.training.recurrent.jobs import read_weights
from streamseg.training.recurrent.mentors import rows_for, with_hindsight
from streamseg.training.recurrent.sampler import JOINED_WORDS, Sampler
from streamseg.training.recurrent.spelling import label_capitals
from streamseg.training.recurrent.text import Text

PASSAGE_TOKENS = 112
RUN_WORDS = 200  # a run of turns has about so many
SMALL_CLAUSE_WEIGHT = 0.4  # nearly all of these targets are only the guide's
_FEATURES = [columns.PAUSE, columns.DURATION, *range(columns.ENDING, columns.INPUTS)]


class Batch(NamedTuple):
    tokens: Tensor  # [passages, PASSAGE_TOKENS]
    lasts: Tensor  # from here on, one for each word: where its last token is
    features: Tensor
    advice: Tensor
    targets: Tensor
    weights: Tensor


class RunSampler(Sampler):
    """Draws runs of turns, so that a passage is coherent text, and no run twice before all of its corpus."""

    def plan(self, draw_words: int, seed: int) -> None:
        random, self._edges = np.random.default_rng(seed), np.r_[0, self.turn_stops.numpy()]
        self._runs, sizes = [], []  # for each source: its runs' first turns and stops; its words, turns and runs
        for first, stop in pairwise([0, *self.turn_counts.cumsum(0).tolist()]):
            starts = first + np.unique(self._edges[first:stop] // RUN_WORDS, return_index=True)[1]
            self._runs.append(random.permutation(np.c_[starts, np.r_[starts[1:], stop]]))
            sizes.append((self._edges[stop] - self._edges[first], stop - first, len(starts)))
        words, turns, runs = np.array(sizes).T
        single, joined = self.piece_rates.numpy().reshape(-1, 2).T * [words / turns, words / turns + JOINED_WORDS]
        shares = single + joined
        self._joined = joined / np.maximum(shares, 1e-12)
        self._runs_per_draw = draw_words * shares / shares.sum() / (words / runs)
        self._seed = seed

    def draw_runs(self, number: int) -> Text:
        seed = self._seed * 1_000_003 + number
        random, runs = np.random.default_rng(seed), []
        for source, rate in enumerate(self._runs_per_draw):
            for at in range(int(number * rate), int((number + 1) * rate)):
                first, stop = self._runs[source][at % len(self._runs[source])]
                joined = random.random() < self._joined[source]
                edges = self._edges[[first, stop]] if joined else self._edges[first : stop + 1]
                runs.append(np.c_[np.tile([source, joined], (len(edges) - 1, 1)), edges[:-1], np.diff(edges)])
        self._pieces = torch.from_numpy(np.concatenate([runs[i] for i in random.permutation(len(runs))]))
        self.random.manual_seed(seed)
        return self._draw(len(self._pieces))

    def _choose_words(self, pieces: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        source, joined, first, sizes = self._pieces.T
        piece = torch.repeat_interleave(sizes)
        return source, joined > 0, piece, torch.arange(len(piece)) + (first - sizes.cumsum(0) + sizes)[piece]


class Passages:
    def __init__(self, tables: list[Table], tokenizer: Tokenizer, draw_words: int, seed: int) -> None:
        guide = read_weights(GUIDE)
        self._guide = RecurrentModel(guide)
        spellings = self._guide.spellings
        for table in tables:
            label_capitals(table, spellings)
        others = sorted({normalise(text) for table in tables for text in table.spellings} - set(guide.vocabulary))
        self._sampler = RunSampler(tables, Lexicon(guide.vocabulary + others), spellings, torch.device("cpu"), noise=0)
        self._sampler.plan(draw_words, seed)
        keys = [TURN_END, "", "", *guide.vocabulary, *others]
        self._tokens = cache(lambda word: tokens_of(keys[word], tokenizer, spellings))
        self._guide_ids = np.arange(len(keys))
        self._guide_ids[len(keys) - len(others) :] = features.UNKNOWN_ID
        self._has_capitals = any(not np.isnan(table.labels[:, columns.CAPITAL]).all() for table in tables)

    def batches(self, draw: int, size: int) -> Iterator[Batch]:
        """The same number gives the same batches, each of `size` passages."""
        text = self._sampler.draw_runs(draw)
        advice = torch.from_numpy(rows_for(self._guide, text.inputs.numpy(), self._guide_ids))
        targets, weights = self._wanted(text, advice)
        advice, rows = advice.logit(LEAST_ADVICE), text.inputs[:, _FEATURES] + torch.tensor(FIRST_ROWS)
        passages = list(self._cut(text.inputs[:, columns.WORD].tolist()))
        order = np.random.default_rng(draw).permutation(len(passages))
        lookaheads = torch.arange(weights.shape[1]) % LOOKAHEADS
        for first in range(0, len(order) - size + 1, size):
            tokens, words, lasts = zip(*(passages[i] for i in order[first : first + size]), strict=True)
            at = torch.tensor([word for passage in words for word in passage])
            ends = torch.cat([torch.tensor(places) + n * PASSAGE_TOKENS for n, places in enumerate(lasts)])
            in_view = torch.cat([torch.arange(len(passage)) for passage in words])[:, None] >= lookaheads
            yield Batch(torch.tensor(tokens), ends, rows[at], advice[at], targets[at], weights[at] * in_view)

    def _wanted(self, text: Text, advice: Tensor) -> tuple[Tensor, Tensor]:
        """Where the text has no labels, the guide's scores with hindsight stand in."""
        guesses = with_hindsight(advice[:, :AFTER_SHORT].unflatten(1, (-1, LOOKAHEADS)), text)
        if self._has_capitals:
            guesses[:, columns.CAPITAL] = torch.nan
        text.targets = torch.where(text.targets.isnan(), guesses, text.targets)
        text.targets[:, columns.FINISHED] = torch.nan
        targets, weights = objective.targets_and_weights(text, None)
        weights[:, columns.SMALL_CLAUSE * LOOKAHEADS :][:, :LOOKAHEADS] *= SMALL_CLAUSE_WEIGHT
        return targets, weights

    def _cut(self, words: list[int]) -> Iterator[tuple[list[int], list[int], list[int]]]:
        """Each passage's tokens, the places of its words in the text, and those of their last tokens in it."""
        tokens, places, lasts = [OPENING_TOKEN], list[int](), list[int]()
        for place, word in enumerate(words):
            if word in (features.START_ID, features.UNKNOWN_ID):
                continue
            if len(tokens) + len(self._tokens(word)) > PASSAGE_TOKENS:
                yield tokens + [OPENING_TOKEN] * (PASSAGE_TOKENS - len(tokens)), places, lasts
                tokens, places, lasts = [OPENING_TOKEN], [], []
            tokens += self._tokens(word)
            places.append(place)
            lasts.append(len(tokens) - 1)
