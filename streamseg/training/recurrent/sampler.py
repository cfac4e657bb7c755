"""Draws training text on the training device, and makes it look like what live streams send.

The text is a run of pieces, each START, words, END. A piece is one turn, or many with their turn marks removed.
"""

import numpy as np
import torch
from torch import Tensor

from streamseg.models import features
from streamseg.models.lexicon import Lexicon
from streamseg.training.recurrent import styles
from streamseg.training.recurrent import text as columns
from streamseg.training.recurrent.data import SILENCES, Table, form_of
from streamseg.training.recurrent.styles import Dice
from streamseg.training.recurrent.text import CAPITAL, CLAUSE, COMMA, SENTENCE, SUFFIX, WORD, Text, doubted
from streamseg.writing.capitals import ALWAYS, Spellings
from streamseg.writing.marks import LONE, PUNCTUATION, Ending

JOINED_WORDS = 120  # the mean length of a piece that joins turns
TIMED_TRUST = 0.7  # the teacher heard no pauses, so labels count for more where the student does
OWN_CLASS_WORDS = 400  # commoner words borrow times from themselves, rarer ones from words as long
LEAST_LENDERS = 5  # a class with fewer timed words borrows from words of four letters
LONGEST_CLASS = 11  # letters

# Shares of the pieces.
MISHEARD = 0.2  # of those without marks
STUMBLING = 0.3  # of those from edited text
SILENCE_AT_END = 0.5
ROUGH_TIMES = 0.1  # only long pauses can be told
WITH_DURATIONS = 0.8
ONE_FILLER = 0.25  # the recogniser writes every filler alike
# Chances for a word.
DROPPED, SWAPPED, SWAPPED_ANYWHERE = 0.03, 0.06, 0.005  # the first two in a misheard piece
UNDOUBLED = 0.94  # in a stumbling piece

# The columns of `Sampler.words`, `.writing` and `.timing`.
_SUFFIX, _WORD, _LENDING_CLASS = range(3)
_ENDING, _ENCLOSURE, _CAPITAL, _HABIT, _IS_NAME = range(5)
_PAUSE_BEFORE, _DURATION, _PAUSE_AFTER, _SILENCE = range(4)

_IDENTITY = [SUFFIX, WORD, columns.HABIT]  # the inputs that say which word it is
_STUMBLE = (0.0, 0.0, 0.0, 0.5, 0.0, torch.nan)  # the labels of a word that is about to be repeated


class Sampler:
    def __init__(
        self, tables: list[Table], lexicon: Lexicon, spellings: Spellings, device: torch.device, noise: float
    ) -> None:
        self.device, self.noise, self.spellings = device, noise, spellings
        self.random = torch.Generator(device)
        self.lexicon = lexicon
        stems = [features.UNKNOWN_ID] * features.RESERVED_IDS + list(map(lexicon.stem_id, lexicon.vocabulary))
        self.stems = torch.tensor(stems, device=device)
        # Each source is a table and the shares of the batch that it fills with single and with joined turns.
        sources = []
        for table in tables:
            single, joined = table.use.share * (1 - table.use.joined), table.use.share * table.use.joined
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
        self.writing = join([self._writing_columns(table) for table in tables], torch.int8)
        self.timing = join([table.timing().astype(np.int8) for table in tables], torch.int8)
        self.labels = join([table.labels for table in tables], torch.float16)
        self.teacher = join([table.teacher for table in tables], torch.float16)
        self.turn_stops = join([table.turn_sizes for table in tables], torch.int64).cumsum(0)
        self.turn_counts = torch.tensor([len(table.turn_sizes) for table in tables], device=device)
        self.trust = torch.tensor([table.use.trust for table in tables], device=device)
        self.anchor = torch.tensor([table.use.anchor for table in tables], device=device)
        self.timed = torch.tensor([(table.use.timed, table.use.borrows) for table in tables], device=device)
        self.shown = torch.tensor([table.use.shown for table in tables], device=device)
        self.detached = torch.tensor([table.use.detached for table in tables], device=device)
        self.sloppy = torch.tensor([table.use.sloppy for table in tables], device=device)
        self.recognised = torch.tensor([table.use.writer == "recogniser" for table in tables], device=device)
        self.edited = torch.tensor([table.use.edited for table in tables], device=device)
        turn_words = np.array([table.turn_sizes.mean() for table in tables])
        piece_words = np.stack([turn_words, turn_words + JOINED_WORDS], 1)
        rates = np.array([source[1:3] for source in sources]) / piece_words
        self.piece_rates = torch.tensor(rates.ravel(), device=device)
        self.mean_piece = float((rates * piece_words).sum() / rates.sum())
        self._index_lenders(join([np.full(len(s[0].spelling), s[3], np.int8) for s in sources], torch.int64))

    def _word_columns(self, table: Table) -> np.ndarray:
        """[words, 3]: suffix, word, and the class whose times the word may borrow."""
        keys = list(map(self.lexicon.key, table.spellings))
        ids = list(map(self.lexicon.word_id, keys))
        classes = [
            number if features.UNKNOWN_ID < number < OWN_CLASS_WORDS else OWN_CLASS_WORDS + min(len(key), LONGEST_CLASS)
            for key, number in zip(keys, ids, strict=True)
        ]
        return np.array([list(map(self.lexicon.suffix_id, keys)), ids, classes], np.int32).T[table.spelling]

    def _writing_columns(self, table: Table) -> np.ndarray:
        """[words, 5]: ending, enclosure, capital, habit, and whether the capital is the word's own."""
        forms = [(*form_of(text), self.spellings.habit(text)) for text in table.spellings]
        writing, opens = np.array(forms, np.int8)[table.spelling], table.opens_sentence()
        # "I" and acronyms have no small letter, so they show no capital.
        plain = [self.lexicon.key(text) != "i" and not self.spellings.irregular(text) for text in table.spellings]
        is_name = (writing[:, _HABIT] == ALWAYS) & np.array(plain)[table.spelling]
        if table.cased:
            return np.column_stack([writing, (writing[:, _CAPITAL] > 0) & (is_name | ~opens)])
        writing[:, _CAPITAL] = is_name | (opens & np.array(plain)[table.spelling])
        return np.column_stack([writing, is_name])

    def _index_lenders(self, weights: Tensor) -> None:
        """Sorts timed words by their class and by whether a unit ends after them."""
        lenders = torch.repeat_interleave(weights * (self.timing[:, _PAUSE_AFTER] > 0))
        groups = 2 * self.words[lenders, _LENDING_CLASS].long() + (self.labels[lenders, :COMMA] > 0.5).any(1)
        self.lenders = lenders[groups.argsort(stable=True)]
        counts = torch.bincount(groups, minlength=2 * (OWN_CLASS_WORDS + LONGEST_CLASS + 1))
        firsts = counts.cumsum(0) - counts
        every = torch.arange(len(counts), device=self.device)
        usable = torch.where(counts >= LEAST_LENDERS, every, 2 * (OWN_CLASS_WORDS + 4) + every % 2)
        self.lender_counts, self.lender_firsts = counts[usable], firsts[usable]

    def _uniform(self, size: int) -> Tensor:
        return torch.rand(size, generator=self.random, device=self.device, dtype=torch.float64)

    def draw(self, tokens: int, seed: int) -> Text:
        """Exactly `tokens` tokens; the same seed gives the same text."""
        self.random.manual_seed(seed)
        pieces = int(1.1 * tokens / self.mean_piece) + 8
        while len((text := self._draw(pieces)).inputs) < tokens:
            pieces *= 2
        return text.first(tokens)

    def _draw(self, pieces: int) -> Text:
        source, joined, piece, at = self._choose_words(pieces)
        punctuated = self._uniform(pieces) < self.shown[source]
        misheard = (self._uniform(pieces) < MISHEARD) & ~punctuated
        detached = (self._uniform(pieces) < self.detached[source]) & punctuated
        kept, detaches = self._repeat_words(at, Dice(self._uniform, piece, pieces), source, misheard, detached)
        piece, at = piece[kept], at[kept]
        dice, source, punctuated = Dice(self._uniform, piece, pieces), source[piece], punctuated[piece]
        repeated, last = kept == kept.roll(-1), piece != piece.roll(-1)
        stumble, last[-1] = repeated & ~detaches[kept], True

        labels, teacher = self.labels[at].float(), self.teacher[at].float()
        labels, teacher = torch.where(labels.isnan(), teacher, labels), torch.where(teacher.isnan(), labels, teacher)
        labels[stumble] = teacher[stumble] = torch.tensor(_STUMBLE, device=self.device)
        inputs = at.new_zeros((len(at), columns.INPUTS))
        inputs[:, SUFFIX : WORD + 1] = self.words[at, _SUFFIX : _WORD + 1]
        inputs[:, columns.ENDING : columns.MARKED] = self.writing[at, :_IS_NAME]
        timed, silence = self._add_times(inputs, at, labels, self.timed[source], dice)
        silence[last] = len(SILENCES) * dice.pieces_with(SILENCE_AT_END)[last]

        trust = self.trust[source]
        trust = torch.where(timed, trust + (1 - trust) * (TIMED_TRUST - 0.4) / 0.6, trust)[:, None]
        targets = trust * labels + (1 - trust) * teacher
        self._believe_marks(targets, labels, self.labels[at, CLAUSE].isnan(), punctuated)

        inputs[stumble, columns.ENDING] = (dice.per_word() < 0.5).long()[stumble] * Ending.COMMA
        is_name, sound = self.writing[at, _IS_NAME] > 0, punctuated & ~self.recognised[source]
        styles.hide_writing(inputs, ~punctuated, is_name, labels[:, SENTENCE] > 0.5, dice)
        styles.spoil_writing(inputs, sound, is_name, last, self.sloppy[source], dice)
        replaced = self._mishear(inputs, misheard[piece], stumble, dice)
        replaced |= styles.make_foreign(inputs, sound, self.lexicon.suffix_rows, dice)
        targets[replaced, CAPITAL] = torch.nan
        self._detach_marks(inputs, (repeated & ~stumble).roll(1))
        inputs[:, columns.MARKED] = dice.pieces_with(torch.where(punctuated, 1 - styles.FIRST_TURN, styles.LAPSED))

        others = (torch.bincount(piece, minlength=pieces)[piece] - 1).clamp(min=1)
        finish_weight = torch.where(last, 1.0, 1 / others) * ~joined[piece]
        targets = torch.cat([targets, last[:, None]], 1)
        anchor = self.anchor[source] * ~sound  # sound marks tell more than a mentor can
        return _pad(Text(inputs, targets, piece, silence, finish_weight, anchor, punctuated), last)

    def _repeat_words(
        self, at: Tensor, dice: Dice, source: Tensor, misheard: Tensor, detached: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A recogniser drops words, speakers stumble and marks come loose, so a word comes 0, 1 or 2 times.
        Returns the words to keep, and which of all the words come twice for their mark."""
        chance = dice.per_word()
        may_end = torch.cat([self.teacher[at, : SENTENCE + 1], self.labels[at, :COMMA]], 1).nan_to_num().amax(1) >= 0.3
        dropped = misheard[dice.piece] & (chance < DROPPED) & ~may_end
        doubled = self.edited[source[dice.piece]] & dice.pieces_with(STUMBLING) & (chance > UNDOUBLED)
        detaches = detached[dice.piece] & (self.writing[at, _ENDING] > 0) & (self.writing[at, _ENDING] != Ending.DOTTED)
        return torch.repeat_interleave(1 + (doubled | detaches).long() - dropped.long()), detaches

    def _add_times(
        self, inputs: Tensor, at: Tensor, labels: Tensor, shares: Tensor, dice: Dice
    ) -> tuple[Tensor, Tensor]:
        """Gives some pieces pauses and durations. Returns which words have them, and the silence after each."""
        timing, borrowed = self._timing(at, labels)
        shown = dice.pieces_with(torch.where(borrowed, shares[:, 1], shares[:, 0]))
        rough = dice.pieces_with(ROUGH_TIMES)
        pause = timing[:, _PAUSE_BEFORE]
        inputs[:, columns.PAUSE] = pause * (shown & ~(rough & (pause < features.LONG_PAUSE)))
        inputs[:, columns.DURATION] = timing[:, _DURATION] * (shown & ~rough & dice.pieces_with(WITH_DURATIONS))
        return shown, timing[:, _SILENCE]

    @staticmethod
    def _believe_marks(targets: Tensor, labels: Tensor, clause_guessed: Tensor, punctuated: Tensor) -> None:
        """The teacher saw no marks, so where the student does, the labels have the last word."""
        clause = targets[:, CLAUSE]
        clause = torch.where(clause_guessed & (labels[:, COMMA] == 0), doubted(clause), clause)
        targets[punctuated] = labels[punctuated]
        targets[punctuated, CLAUSE] = torch.where(labels[:, SENTENCE] == 1, 1.0, clause)[punctuated]

    def _detach_marks(self, inputs: Tensor, lone: Tensor) -> None:
        """Turns the second of two copies of a word into its mark alone."""
        inputs[lone.roll(-1), columns.ENDING] = 0
        inputs[lone, columns.ENCLOSURE], inputs[lone, columns.CAPITALISED] = LONE, 0
        self._write(inputs, lone, self.lexicon.key(","))

    def _write(self, inputs: Tensor, where: Tensor, key: str) -> None:
        identity = self.lexicon.suffix_id(key), self.lexicon.word_id(key), self.spellings.habit(key)
        for column, value in zip(_IDENTITY, identity, strict=True):
            inputs[where, column] = value

    def _choose_words(self, pieces: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each piece's source and whether it joins turns; then each word's piece, and its place in the corpora."""
        kind = torch.multinomial(self.piece_rates, pieces, replacement=True, generator=self.random)
        source, joined = kind // 2, kind % 2
        source_stop = self.turn_counts.cumsum(0)[source]
        turn = source_stop - 1 - (self._uniform(pieces) * self.turn_counts[source]).long()
        first = torch.where(turn > 0, self.turn_stops[turn - 1], 0)
        reach = first + 1 + joined * (self._uniform(pieces) * 2 * JOINED_WORDS).long()
        sizes = self.turn_stops[torch.searchsorted(self.turn_stops, reach).minimum(source_stop - 1)] - first
        piece = torch.repeat_interleave(sizes)
        at = torch.arange(len(piece), device=self.device) + (first - sizes.cumsum(0) + sizes)[piece]
        return source, joined > 0, piece, at

    def _timing(self, at: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Real times where there are any; else those of a like word at a like boundary."""
        timing = self.timing[at].long()
        borrowed = timing[:, _PAUSE_BEFORE] + timing[:, _DURATION] == 0
        clause, sentence, comma = labels[:, [CLAUSE, SENTENCE, COMMA]].nan_to_num().unbind(1)
        unlabelled = self.labels[at, CLAUSE].isnan()
        chance = torch.where(unlabelled, sentence.maximum(0.6 * clause).maximum(0.2 * comma), clause)
        ends = self._uniform(len(at)) < chance
        if not len(self.lenders):  # no times anywhere: teach the short timer that silence mostly follows an end
            chances = torch.tensor([[0.05, 0.01, 0.003], [0.4, 0.25, 0.15]], device=self.device)[ends.long()]
            timing[borrowed, _SILENCE] = (self._uniform(len(at))[:, None] < chances).sum(1)[borrowed]
            return timing, borrowed
        group = 2 * self.words[at, _LENDING_CLASS].long() + ends
        choice = self.lender_firsts[group] + (self._uniform(len(at)) * self.lender_counts[group]).long()
        lent = self.timing[self.lenders[choice.clamp(max=len(self.lenders) - 1)]].long()
        lent[:, _PAUSE_BEFORE] = lent[:, _PAUSE_AFTER].roll(1)
        return torch.where(borrowed[:, None], lent, timing), borrowed

    def _mishear(self, inputs: Tensor, misheard: Tensor, stumble: Tensor, dice: Dice) -> Tensor:
        """Swaps some words for others, and returns which."""
        chance = dice.per_word()
        if "uh" in self.lexicon:
            self._write(inputs, stumble & (chance > 0.5), "uh")
        if "uh" in self.lexicon and "um" in self.lexicon and self.lexicon.is_english:
            self._write(inputs, stumble & (chance > 0.85), "um")
            self._write(inputs, dice.pieces_with(ONE_FILLER) & (inputs[:, WORD] == self.lexicon.word_id("um")), "uh")
        replaced = chance < torch.where(misheard, SWAPPED, SWAPPED_ANYWHERE)
        others = (dice.per_word() * len(inputs)).long()[replaced]
        for column in _IDENTITY:
            inputs[replaced, column] = inputs[others, column]
        # Rare words are forgotten most: the network must not learn its examples by their names and topics.
        forget = self.noise * (inputs[:, WORD] / 300).clamp(0.1, 1)
        inputs[:, WORD] = torch.where(dice.per_word() < forget, self.stems[inputs[:, WORD]], inputs[:, WORD])
        return replaced


def _pad(words: Text, last: Tensor) -> Text:
    """Puts START and END around each piece, and adds the inputs that depend on earlier words."""
    first = last.roll(1)
    words.inputs[first, columns.PAUSE] = 0
    place = torch.arange(len(last), device=last.device) + 2 * first.cumsum(0) - 1
    every = torch.arange(int(place[-1]) + 2, device=last.device)

    def spread(values: Tensor, padding: float = 0) -> Tensor:
        return values.new_full((len(every), *values.shape[1:]), padding).index_copy(0, place, values)

    inputs, starts = spread(words.inputs), place[first] - 1
    inputs[starts, WORD] = features.START_ID
    piece = (inputs[:, WORD] == features.START_ID).cumsum(0) - 1
    position = every - starts[piece]
    identity = inputs[:, WORD] | inputs[:, SUFFIX] << features.SUFFIX_BIT
    for distance in range(features.REPEAT_REACH, 0, -1):
        inputs[(identity == identity.roll(distance)) & (position > distance), columns.REPEAT] = distance

    has_mark = torch.isin(inputs[:, columns.ENDING], torch.tensor(PUNCTUATION, device=last.device))
    has_mark[starts] = words.inputs[first, columns.MARKED] > 0  # one in an earlier turn
    latest = torch.where(has_mark, every, -1).cummax(0).values.roll(1)
    inputs[:, columns.MARKED] = (position > 0) & (every - latest <= position.clamp(max=features.MARK_MEMORY))
    anchor, punctuated = words.anchor[first][piece], words.punctuated[first][piece]
    targets = spread(words.targets, torch.nan)
    return Text(inputs, targets, position, spread(words.silence), spread(words.finish_weight), anchor, punctuated)
