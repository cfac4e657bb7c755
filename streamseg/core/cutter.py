"""The cutting policy: scores in, verdicts and segments out.

Each gap is first *decided* and then *released*. Deciding depends only on the words, never on whether
they are final, so chunking cannot change a verdict. Releasing emits it, and waits while a partial
word near the gap may still be revised.

    window.first <= released <= decided <= window.count
"""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from math import ceil, inf

from msgspec import Struct, structs

from streamseg.core.emitter import Emitter
from streamseg.core.marking import mark_word
from streamseg.core.settings import Settings
from streamseg.core.timers import SHORTEST_SILENCE
from streamseg.core.window import Slot, Window
from streamseg.events import Reason, Word
from streamseg.languages.tracker import TrackerState
from streamseg.models.base import Scores
from streamseg.writing.fillers import is_filler
from streamseg.writing.joining import inside_word, length_of
from streamseg.writing.marks import FORMS, SENTENCE_ENDINGS
from streamseg.writing.punctuation import ends_sentence, is_lone_mark, without_marks
from streamseg.writing.spacing import size_of

DANGLING = 0.25  # below this `finished` score, as after "i would like to", a long silence counts as a short one
MARKED_WORDS = 60  # for which a cut at a sentence mark shows that the stream marks its sentences
TAIL_WORDS, TAIL_ODDS = 2, 0.25  # so few words at a sentence's end, with no comma before them, are seldom a clause
SHORTEST_RUN = 6  # fewer words than this are quicker one by one
LONGEST_RUN = 256


class CutterState(Struct, array_like=True):
    first: int
    turn_first: int
    slots: list[Slot]
    released: int = 0
    decided: int = 0
    made_by: tuple[int, int, str] | None = None  # the model's fingerprint, the lookahead and the unit
    context: bytes = b""
    punctuated_until: int = 0
    # Only from a cutter that follows the language (following.py).
    tracker: TrackerState | None = None
    handovers: list[tuple[int, str, int, bytes]] = []


class Cutter:
    __slots__ = (
        "_full_at",
        "_latest_cut",
        "context",
        "decided",
        "emitter",
        "options",
        "punctuated_until",
        "released",
        "settings",
        "turn_first",
        "window",
    )

    def __init__(self, settings: Settings, emitter: Emitter) -> None:
        self.settings, self.options, self.emitter = settings, settings.options, emitter
        self.context = settings.model.open()
        self.window = Window(2 * self.options.max_words + settings.lookahead + 1)  # a character is half a word
        self.decided = self.released = self.turn_first = 0
        self._latest_cut = -1  # no later gap has been decided as a cut
        self._full_at = 0  # before this gap, the open segment is too short for `max_words`
        self.punctuated_until = 0  # gaps before this one closely follow a released cut at a sentence mark

    @property
    def pending(self) -> int:
        """Words that are in but not yet out."""
        return self.window.count - self.window.first

    @property
    def in_turn(self) -> bool:
        return self.window.count > self.turn_first

    @property
    def spoken_until(self) -> float | None:
        """When the latest word ended, if it had times."""
        return self.window.at(self.window.count - 1).word.end if self.pending else self.emitter.spoken_until

    def add(self, word: Word) -> None:
        """One word that will never change."""
        self._admit(word, self.context.append(_bare(word) if self.options.ignore_punctuation else word), 0)

    def extend(self, words: list[Word]) -> None:
        """Words that will never change."""
        if len(words) < SHORTEST_RUN:
            for word in words:
                self.add(word)
            return
        for first in range(0, len(words), LONGEST_RUN):
            self._add_run(words[first : first + LONGEST_RUN])

    def _add_run(self, run: list[Word]) -> None:
        read, admit = list(map(_bare, run)) if self.options.ignore_punctuation else run, self._admit
        [steps] = self.settings.model.score([(self.context, read)])
        for word, scores in zip(run, steps, strict=True):
            admit(word, scores, 0)

    @contextmanager
    def expecting(self, steps: list[Word | None]) -> Iterator[None]:
        """Lets the model start on the words and turn ends (None) that are about to be added."""
        if self.options.ignore_punctuation:
            steps = [word and _bare(word) for word in steps]
        own = self.context
        with self.settings.model.reading_ahead(own, steps) as stand_in:
            self.context = stand_in
            try:
                yield
            finally:
                if self.context is stand_in:  # or else another model has taken over
                    self.context = own

    def add_last(self, word: Word) -> None:
        """The last word of a final. `rewind` may take it back, since the next message may bring the rest of it."""
        self._admit(word, self._read_revisably(word, 0), 0)

    def add_guessed(self, word: Word) -> None:
        """A word of a partial. The gaps just before it stay unreleased, since it is the likeliest to change."""
        held_gaps = 1 if self.options.eager else self.settings.lookahead
        self._admit(word, self._read_revisably(word, self.pending), held_gaps)

    def _read_revisably(self, word: Word, reach: int) -> Scores:
        return self.context.append_revisable(_bare(word) if self.options.ignore_punctuation else word, reach)

    def rewind(self, words: int) -> None:
        """Takes back the latest pending words, and every verdict that rested on them."""
        window = self.window
        window.count -= words
        self._unread(words)
        self.decided = min(self.decided, window.count)
        while self.decided > window.first and window.at(self.decided - 1).decided_by >= window.count:
            self.decided -= 1
        self.released, self._full_at = min(self.released, self.decided), 0

    def _unread(self, words: int) -> None:
        self.context.rewind(words)

    def believe(self, field: str) -> None:
        """Takes a recogniser's word for the language, unless the user has fixed the language or the model."""

    def looks_finished(self) -> bool:
        """Whether silence now would end the unit."""
        settings = self.settings
        return (
            settings.model.scores_early
            and self.context.scores.gap(settings.unit, 0, SHORTEST_SILENCE) > settings.thresholds.usual
        )

    def finished(self, following: list[Word]) -> float | None:
        """The probability that the turn is over if silence comes after these further words, which are not kept."""
        model, context = self.settings.model, self.context
        if not (self.in_turn or following):
            return 1.0
        if not model.scores_early:
            return None
        for count, word in enumerate(following):
            self._read_revisably(word, self.pending + count)
        if "finished" in model.outputs:
            probability = context.scores.gap("finished", 0)
        else:  # the end of a unit is the nearest thing
            probability = context.scores.gap(self.settings.unit, 0, SHORTEST_SILENCE)
        if following:
            context.rewind(len(following))
        return probability

    def cut_at_silence(self, seconds: float) -> float:
        """Cuts at the latest open gap that the model is sure of, given that this much silence has followed.

        Returns the length at which the silence would bring another cut.
        """
        if (gap := self._sure_gap(seconds)) is not None:
            self._cut_at(gap, self.context.scores, "silence", seconds)
        self.release(self.decided)
        return next(
            (later for later in self.settings.silences if later > seconds and self._sure_gap(later) is not None), inf
        )

    def _sure_gap(self, silence: float) -> int | None:
        settings, newest = self.settings, self.window.count - 1
        dangling = "finished" in settings.model.outputs and self.context.scores.gap("finished", 0) < DANGLING
        if dangling:
            silence = SHORTEST_SILENCE
        for gap in range(newest, self.decided - 1, -1) if settings.model.scores_early else ():
            bar = settings.silence_bar(silence) if gap == newest else settings.thresholds.usual
            if self._score(self.context.scores, gap, newest - gap, silence) > bar:
                return gap
        return None

    def end_turn(self, reason: Reason) -> None:
        if not self.in_turn:
            return
        last = self.window.count - 1
        if self.decided <= last:
            needs_scores = self.decided < last or self.options.punctuate
            scores = self.context.pad() if needs_scores else self.context.scores
            self._cut_at(last, scores, reason)
            slot = self.window.at(last)
            slot.score, slot.breaks = 1.0, (1.0, 1.0, 1.0)
            if self.options.punctuate:
                mark_word(slot, self.settings, scores, 0, 0.0, "turn")
        self.context.start_turn()
        self.release(last + 1)
        if self.pending:  # too short for `min_words`, with nothing left to join
            self.emitter.segment(self.window.first, self.window.take(last + 1), reason)
        self.turn_first = last + 1
        self.emitter.turn_end(last)

    def _admit(self, word: Word, scores: Scores, held_gaps: int) -> None:
        """Takes in a word that the model has read. The latest `held_gaps` gaps stay unreleased."""
        window, options = self.window, self.options
        newest = window.count
        window.slots[newest % window.size], window.count = Slot(word), newest + 1  # `window.add`, less the call
        if newest - self.settings.lookahead >= self.decided:
            self._decide(scores, newest)
        if options.eager or not word.text[-1].isalnum():
            self._cut_early(word, scores, newest)
        if held_gaps:
            self.release(min(self.decided, newest + 1 - held_gaps))
        elif self._latest_cut >= self.released or newest + 1 - window.first >= options.max_words or options.decisions:
            self.release(self.decided)
        else:  # most words bring nothing to emit
            self.released = self.decided

    def _decide(self, scores: Scores, newest: int, cut: Reason | None = None, silence: float = 0.0) -> None:
        """Decides the oldest open gap. A `cut` overrules the model."""
        settings, window, gap = self.settings, self.window, self.decided
        slot, back = window.slots[gap % window.size], newest - gap
        plain = slot.word.text[-1].isalnum()
        score = scores.gap(settings.unit, back, silence) if plain else self._score(scores, gap, back, silence)
        if not cut and score > settings.thresholds.usual:
            if settings.expects_mark(slot.word) and self._follows_marked_cut(gap):
                score = _with_odds(score, 1 / settings.thresholds.mark_odds)
            elif plain and settings.spares_tails and self._leaves_tail(gap, newest):
                score = _with_odds(score, TAIL_ODDS)
            cut = "model" if score > settings.thresholds.usual else None
        if self.options.punctuate:
            mark_word(slot, settings, scores, back, silence, "unit" if cut else None)
        if self.options.details:
            slot.breaks = self._breaks(scores, back, silence, score)
        if cut or slot.mark:
            self._latest_cut = gap
            following = window.at(gap + 1).word if back else None
            ends_turn = cut in ("turn_end", "timeout")
            if (following and is_lone_mark(following.text)) or (inside_word(slot.word, following) and not ends_turn):
                cut, slot.mark = None, ""
        slot.score, slot.cut, slot.decided_by, slot.language = score, cut, newest, settings.language
        self.decided = gap + 1

    def _score(self, scores: Scores, gap: int, back: int, silence: float = 0.0) -> float:
        word, score = self.window.at(gap).word, scores.gap(self.settings.unit, back, silence)
        if self.window.first < gap == self.decided and is_lone_mark(word.text):  # it takes over its word's gap
            score = max(score, self.window.at(gap - 1).score)
        return _with_odds(score, self.settings.mark_odds(word))

    def _follows_marked_cut(self, gap: int) -> bool:
        return gap < self.punctuated_until or any(_is_marked_cut(self.window.at(i)) for i in range(self.released, gap))

    def _leaves_tail(self, gap: int, newest: int) -> bool:
        """Whether the sentence's own mark comes within the next few words, and no other mark before it."""
        for at in range(gap + 1, min(gap + TAIL_WORDS, newest) + 1):
            if not (text := self.window.at(at).word.text)[-1].isalnum():
                return ends_sentence(text)
        return False

    def _breaks(self, scores: Scores, back: int, silence: float, score: float) -> tuple[float, float, float]:
        """The unit's own score stands in for any that the model lacks."""
        settings = self.settings
        sentence, clause, small_clause = (
            scores.gap(unit, back, silence) if unit != settings.unit and unit in settings.model.outputs else score
            for unit in ("sentence", "clause", "small-clause")
        )
        return sentence, clause, small_clause

    def _cut_early(self, word: Word, scores: Scores, newest: int) -> None:
        settings = self.settings
        if not settings.model.scores_early:
            return
        marked = FORMS[word.text].ending in SENTENCE_ENDINGS and not self.options.ignore_punctuation
        if marked and self._score(scores, newest, 0) > settings.thresholds.marked:
            self._cut_at(newest, scores, "model")
        elif self.options.eager:
            for gap in range(newest, self.decided - 1, -1):
                if scores.gap(settings.unit, newest - gap) > settings.eager_bars[newest - gap]:
                    self._cut_at(gap, scores, "model")
                    return

    def _cut_at(self, gap: int, scores: Scores, reason: Reason, silence: float = 0.0) -> None:
        """Cuts at `gap`, and decides the open gaps before it on what is known now."""
        newest = self.window.count - 1
        while self.decided < gap:
            self._decide(scores, newest, None, silence)
        self._decide(scores, newest, reason, silence)

    def release(self, stop: int) -> None:
        """Emits the verdicts on gaps before `stop`, and the segments that they close."""
        window, options = self.window, self.options
        while self.released < stop:
            gap = self.released
            self.released = gap + 1
            slot = window.slots[gap % window.size]
            if options.decisions:
                self.emitter.decision(gap, slot)
            if slot.cut and _is_marked_cut(slot):
                self.punctuated_until = gap + MARKED_WORDS
            if slot.cut and (options.min_words == 1 or self._is_long_enough(gap)):
                self.emitter.segment(window.first, window.take(gap + 1), slot.cut)
            elif gap + 1 - window.first >= options.max_words and gap >= self._full_at:
                self._keep_within_max_words(gap)

    def _is_long_enough(self, gap: int) -> bool:
        words = [slot.word for slot in self.window.peek(gap + 1)]
        dropped = (
            sum(is_filler(word.text, self.settings.language) for word in words) if self.options.drop_fillers else 0
        )
        return length_of(words) - dropped >= self.options.min_words

    def _keep_within_max_words(self, gap: int) -> None:
        """If the words up to this gap fill a segment, cuts at the best gap that leaves `min_words` before it."""
        window, options = self.window, self.options
        while True:
            lengths = list(accumulate(size_of(slot.word.text) for slot in window.peek(gap + 1)))
            if (room := options.max_words - (lengths[-1] if lengths else 0)) > 0:
                self._full_at = gap + ceil(room)
                return
            earliest = window.first + (bisect_left(lengths, options.min_words) if options.min_words > 1 else 0)
            best = max(range(gap, earliest - 1, -1), key=self._merit)
            self.emitter.segment(window.first, window.take(best + 1), "max_words")

    def _merit(self, gap: int) -> tuple[bool, float]:
        slot = self.window.at(gap)
        following = self.window.at(gap + 1).word if gap < slot.decided_by else None
        return not inside_word(slot.word, following), slot.score

    def _made_by(self) -> tuple[int, int, str]:
        return self.settings.model.fingerprint, self.settings.lookahead, self.settings.unit

    def _fits(self, saved: CutterState) -> bool:
        released = [slot.word for slot in saved.slots[: saved.released - saved.first]]
        return saved.made_by == self._made_by() and length_of(released) < self.options.max_words

    def save(self) -> CutterState:
        window = self.window
        slots, made_by = window.peek(window.count), self._made_by()
        counts = self.released, self.decided
        return CutterState(
            window.first, self.turn_first, slots, *counts, made_by, self.context.save(), self.punctuated_until
        )

    def restore(self, saved: CutterState) -> None:
        """Goes on exactly where `save` left off. Under another model or window, the open words are read anew."""
        self.window = window = Window(self.window.size, saved.first)
        self.turn_first, self.punctuated_until = saved.turn_first, saved.punctuated_until
        if self._fits(saved):
            for slot in saved.slots:
                window.add(slot)
            self.released, self.decided, self._latest_cut = saved.released, saved.decided, saved.decided
            self.context.load(saved.context)
        else:
            self.released = self.decided = saved.first
            for slot in saved.slots:
                self.add_guessed(slot.word)


def _bare(word: Word) -> Word:
    return structs.replace(word, text=without_marks(word.text))


def _is_marked_cut(slot: Slot) -> bool:
    return slot.cut is not None and ends_sentence(slot.word.text)


def _with_odds(probability: float, factor: float) -> float:
    return factor * probability / (1 + (factor - 1) * probability)
