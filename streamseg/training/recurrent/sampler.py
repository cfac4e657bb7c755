"""Draws training text on the training device, and makes it look like what live streams send.

The text is a run of pieces, each START, words, END. A piece is one turn, or many with their marks removed.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from streamseg.models import features
from streamseg.models.stepping import LOOKAHEADS
from streamseg.training.recurrent.data import Table, key_of

UNMARKED_SHARE = 0.5  # of the words
UNMARKED_WORDS = 120  # the mean length of such a piece
TIMES_SHOWN = 0.7  # of the pieces that have times
TIMES_BORROWED = 0.35  # of the pieces that have none
TIMED_TRUST = 0.7  # the teacher heard no pauses, so labels count for more where the student does
OWN_CLASS_WORDS = 400  # commoner words borrow times from themselves, rarer ones from words as long


@dataclass
class Text:
    inputs: Tensor  # [tokens, 5], as the network takes them
    targets: Tensor  # [tokens, 4], about the gap after each token
    position: Tensor  # within the piece; START is 0
    silent: Tensor  # silence follows the word

    def row_targets(self) -> tuple[Tensor, Tensor]:
        """Targets and weights in the layout of a model's row: [tokens, ROW_SIZE] each."""
        back = torch.stack([self.targets.roll(k, 0) for k in range(LOOKAHEADS)], -1)
        known = ~back.isnan() & (self.position[:, None, None] > torch.arange(LOOKAHEADS, device=back.device))
        back, known = back.nan_to_num().flatten(1), known.flatten(1)
        return torch.cat([back, back], 1), torch.cat([known, known & self.silent[:, None]], 1)


class Sampler:
    def __init__(self, tables: list[Table], vocabulary: list[str], device: torch.device, noise: float) -> None:
        self.device, self.noise = device, noise
        self.random = torch.Generator(device)
        self.ids = {key: number for number, key in enumerate(vocabulary, features.RESERVED_IDS)}
        # Each source is a table and the shares of the batch that it fills with single and with joined turns.
        sources = []
        for table in tables:
            single, joined = table.use.share * (1 - UNMARKED_SHARE), table.use.share * UNMARKED_SHARE
            if table.use.by_speaker:
                sources += [
                    (table, single, 0.3 * joined, 0),
                    (table.by_speaker(), 0.0, 0.7 * joined, table.use.lends_times),
                ]
            else:
                sources.append((table, single, joined, table.use.lends_times))
        tables = [source[0] for source in sources]

        def join(arrays: list[np.ndarray], dtype: torch.dtype) -> Tensor:
            return torch.cat([torch.as_tensor(array).to(device, dtype) for array in arrays])

        self.words = join([self._word_columns(table) for table in tables], torch.int32)
        self.timing = join([table.timing().astype(np.int8) for table in tables], torch.int8)
        self.labels = join([table.labels for table in tables], torch.float16)
        self.teacher = join([table.teacher for table in tables], torch.float16)
        self.turn_stops = join([table.turn_sizes for table in tables], torch.int64).cumsum(0)
        self.turn_counts = torch.tensor([len(table.turn_sizes) for table in tables], device=device)
        self.trust = torch.tensor([table.use.trust for table in tables], device=device)
        self.edited = torch.tensor([table.use.edited for table in tables], device=device)
        turn_words = np.array([table.turn_sizes.mean() for table in tables])
        piece_words = np.stack([turn_words, turn_words + UNMARKED_WORDS], 1)
        rates = np.array([source[1:3] for source in sources]) / piece_words
        self.piece_rates = torch.tensor(rates.ravel(), device=device)
        self.mean_piece = float((rates * piece_words).sum() / rates.sum())
        self._index_lenders(join([np.full(len(s[0].spelling), s[3], np.int8) for s in sources], torch.int64))

    def _word_columns(self, table: Table) -> np.ndarray:
        """[words, 3]: suffix, word, and the class whose times the word may borrow."""
        keys = [key_of(text) for text in table.spellings]
        ids = [self.ids.get(key, features.UNKNOWN_ID) for key in keys]
        classes = [
            number if features.UNKNOWN_ID < number < OWN_CLASS_WORDS else OWN_CLASS_WORDS + min(len(key), 11)
            for key, number in zip(keys, ids, strict=True)
        ]
        return np.array([list(map(features.suffix_id, keys)), ids, classes], np.int32).T[table.spelling]

    def _index_lenders(self, weights: Tensor) -> None:
        """Sorts timed words by their class and by whether a clause ends after them."""
        lenders = torch.repeat_interleave(weights * (self.timing[:, 2] > 0))
        groups = 2 * self.words[lenders, 2].long() + (self.labels[lenders, 0] > 0.5)
        self.lenders = lenders[groups.argsort(stable=True)]
        counts = torch.bincount(groups, minlength=2 * (OWN_CLASS_WORDS + 12))
        firsts = counts.cumsum(0) - counts
        every = torch.arange(len(counts), device=self.device)
        usable = torch.where(counts >= 5, every, 2 * (OWN_CLASS_WORDS + 4) + every % 2)
        self.lender_counts, self.lender_firsts = counts[usable], firsts[usable]

    def _uniform(self, size: int) -> Tensor:
        return torch.rand(size, generator=self.random, device=self.device, dtype=torch.float64)

    def draw(self, tokens: int, seed: int) -> Text:
        """Exactly `tokens` tokens; the same seed gives the same text."""
        self.random.manual_seed(seed)
        pieces = int(1.1 * tokens / self.mean_piece) + 8
        while len((text := self._draw(pieces)).inputs) < tokens:
            pieces *= 2
        return Text(text.inputs[:tokens], text.targets[:tokens], text.position[:tokens], text.silent[:tokens])

    def _draw(self, pieces: int) -> Text:
        source, piece, at = self._choose_words(pieces)

        def in_pieces(share: float) -> Tensor:
            return (self._uniform(pieces) < share)[piece]

        # A recogniser drops words, and speakers stumble: a word comes 0, 1 or 2 times.
        misheard = in_pieces(0.2)
        chance = self._uniform(len(at))
        dropped = misheard & (chance < 0.03) & (self.teacher[at, :2].nan_to_num().amax(1) < 0.3)
        doubled = self.edited[source[piece]] & in_pieces(0.5) & (chance > 0.94)
        kept = torch.repeat_interleave(1 + doubled.long() - dropped.long())
        piece, at, misheard = piece[kept], at[kept], misheard[kept]
        stumble = kept == kept.roll(-1)

        labels, teacher = self.labels[at].float(), self.teacher[at].float()
        labels = torch.where(labels.isnan(), teacher, labels)
        labels[stumble] = teacher[stumble] = torch.tensor([0, 0, 0.5, 0], device=self.device)
        timing, borrowed = self._timing(at, labels)
        shown = torch.where(borrowed, in_pieces(TIMES_BORROWED), in_pieces(TIMES_SHOWN))
        rough = in_pieces(0.1)
        pause = timing[:, 0] * (shown & ~(rough & (timing[:, 0] < features.LONG_PAUSE)))
        duration = timing[:, 1] * (shown & ~rough & in_pieces(0.8))
        trust = self.trust[source[piece]]
        trust = torch.where(shown, trust + (1 - trust) * (TIMED_TRUST - 0.4) / 0.6, trust)[:, None]

        words = self._mishear(self.words[at, :2].long(), misheard, stumble, in_pieces(0.25))
        last = piece != piece.roll(-1)
        silent = torch.where(last, in_pieces(0.5), timing[:, 2] >= features.LONG_PAUSE)
        inputs = torch.cat([torch.stack([pause, duration, torch.zeros_like(pause)], 1), words], 1)
        return self._pad(inputs, trust * labels + (1 - trust) * teacher, silent, last)

    def _choose_words(self, pieces: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each piece's source; then each word's piece, and its place in the corpora."""
        kind = torch.multinomial(self.piece_rates, pieces, replacement=True, generator=self.random)
        source, joined = kind // 2, kind % 2
        source_stop = self.turn_counts.cumsum(0)[source]
        turn = source_stop - 1 - (self._uniform(pieces) * self.turn_counts[source]).long()
        first = torch.where(turn > 0, self.turn_stops[turn - 1], 0)
        reach = first + 1 + joined * (self._uniform(pieces) * 2 * UNMARKED_WORDS).long()
        sizes = self.turn_stops[torch.searchsorted(self.turn_stops, reach).minimum(source_stop - 1)] - first
        piece = torch.repeat_interleave(sizes)
        return source, piece, torch.arange(len(piece), device=self.device) + (first - sizes.cumsum(0) + sizes)[piece]

    def _timing(self, at: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Real times where there are any; else those of a like word at a like boundary."""
        timing = self.timing[at].long()
        borrowed = timing[:, :2].sum(1) == 0
        clause, sentence, comma, _ = labels.nan_to_num().unbind(1)
        unlabelled = self.labels[at, 0].isnan()
        chance = torch.where(unlabelled, sentence.maximum(0.6 * clause).maximum(0.2 * comma), clause)
        ends = self._uniform(len(at)) < chance
        if not len(self.lenders):  # no times anywhere: teach the short timer that silence mostly follows an end
            silent = self._uniform(len(at)) < torch.where(ends, 0.4, 0.03)
            timing[:, 2] = torch.where(borrowed, features.LONG_PAUSE * silent, timing[:, 2])
            return timing, borrowed
        group = 2 * self.words[at, 2].long() + ends
        choice = self.lender_firsts[group] + (self._uniform(len(at)) * self.lender_counts[group]).long()
        lent = self.timing[self.lenders[choice.clamp(max=len(self.lenders) - 1)]].long()
        lent[:, 0] = lent[:, 2].roll(1)
        return torch.where(borrowed[:, None], lent, timing), borrowed

    def _mishear(self, words: Tensor, misheard: Tensor, stumble: Tensor, one_filler: Tensor) -> Tensor:
        chance = self._uniform(len(words))
        if "uh" in self.ids and "um" in self.ids:
            uh, um = (
                torch.tensor([features.suffix_id(key), self.ids[key]], device=self.device) for key in ("uh", "um")
            )
            words[stumble & (chance > 0.5)] = uh
            words[stumble & (chance > 0.85)] = um
            words[one_filler & (words[:, 1] == um[1])] = uh  # some recognisers write every filler alike
        others = words[(self._uniform(len(words)) * len(words)).long()]
        words = torch.where((chance < torch.where(misheard, 0.06, 0.01))[:, None], others, words)
        # Rare words are forgotten most: the network must not learn its examples by their names and topics.
        forget = self.noise * (words[:, 1] / 300).clamp(0.1, 1)
        words[self._uniform(len(words)) < forget, 1] = features.UNKNOWN_ID
        return words

    def _pad(self, inputs: Tensor, targets: Tensor, silent: Tensor, last: Tensor) -> Text:
        """Puts START and END around each piece, and marks repeated words."""
        last[-1] = True
        first = last.roll(1)
        inputs[first, 0] = 0
        place = torch.arange(len(inputs), device=self.device) + 2 * first.cumsum(0) - 1
        size = int(place[-1]) + 2
        text = Text(inputs.new_zeros((size, 5)), targets.new_full((size, 4), torch.nan), place, silent.new_zeros(size))
        text.inputs[place], text.targets[place], text.silent[place] = inputs, targets, silent
        starts = place[first] - 1
        text.inputs[starts, 4] = features.START_ID
        text.position = (
            torch.arange(size, device=self.device) - starts[(text.inputs[:, 4] == features.START_ID).cumsum(0) - 1]
        )
        identity = text.inputs[:, 4] * features.SUFFIXES + text.inputs[:, 3]
        for distance in range(features.REPEAT_REACH, 0, -1):
            text.inputs[(identity == identity.roll(distance)) & (text.position > distance), 2] = distance
        return text
