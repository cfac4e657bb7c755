"""The cutting policy: scores in, verdicts and segments out.

Each gap is first *decided* and then *released*. Deciding depends only on the words, never on whether
they are final, so chunking cannot change a verdict. Releasing emits it, and waits while a partial
word near the gap may still be revised.

    window.first <= released <= decided <= window.count
"""

from msgspec import Struct

from streamseg.core.emitter import Emitter
from streamseg.core.punctuation import POSSIBLE_ENDINGS, choose_mark, ends_sentence, is_lone_mark
from streamseg.core.scorer import Checkpoint, Scorer
from streamseg.core.settings import Settings
from streamseg.core.window import Slot, Window
from streamseg.events import Reason, Word
from streamseg.models.base import COMMA, QUESTION, ROW_SIZE, SENTENCE, SILENT

# A recogniser's sentence mark is honoured at once if the clause looks finished, and after the
# lookahead unless the model all but rules it out.
MARK_AT_ONCE = 0.6
MARK_AT_ALL = 0.02
SHORTEST_RUN = 4  # fewer words than this are quicker one by one
LONGEST_RUN = 256


class CutterState(Struct, array_like=True):
    first: int
    released: int
    decided: int
    turn_first: int
    slots: list[Slot]
    fingerprint: int
    lookahead: int
    head: int
    now: Checkpoint
    checkpoints: list[Checkpoint]


class Cutter:
    __slots__ = ("decided", "emitter", "options", "released", "scorer", "settings", "turn_first", "window")

    def __init__(self, settings: Settings, emitter: Emitter) -> None:
        self.settings, self.options, self.emitter = settings, settings.options, emitter
        self.scorer = Scorer(settings.model)
        self.window = Window(self.options.max_words + settings.lookahead + 1)
        self.decided = self.released = self.turn_first = 0

    @property
    def pending(self) -> int:
        """Words that are in but not yet out."""
        return self.window.count - self.window.first

    @property
    def in_turn(self) -> bool:
        return self.window.count > self.turn_first

    def add(self, word: Word) -> None:
        """One word that will never change."""
        scorer = self.scorer
        if scorer.checkpoints:
            scorer.checkpoints.clear()
        scorer.step(word)
        self._admit(word, scorer.row, 0, 0)

    def extend(self, words: list[Word]) -> None:
        """Words that will never change."""
        if len(words) < SHORTEST_RUN:
            for word in words:
                self.add(word)
            return
        self.scorer.checkpoints.clear()
        admit = self._admit
        for first in range(0, len(words), LONGEST_RUN):
            run = words[first : first + LONGEST_RUN]
            rows, at = self.scorer.run(run), 0
            for word in run:
                admit(word, rows, at, 0)
                at += ROW_SIZE

    def add_revisable(self, word: Word, final: bool) -> None:
        """A word that `rewind` may take back."""
        window = self.window
        self.scorer.step_revisably(word, window.count, window.count if final else window.first)
        hold = 0 if final else 1 if self.options.eager else self.settings.lookahead
        self._admit(word, self.scorer.row, 0, hold)

    def rewind(self, words: int) -> None:
        """Takes back the latest pending words, and every verdict that rested on them."""
        window = self.window
        window.count -= words
        self.scorer.rewind(window.count)
        self.decided = min(self.decided, window.count)
        while self.decided > window.first and window.at(self.decided - 1).decided_by >= window.count:
            self.decided -= 1
        self.released = min(self.released, self.decided)

    def looks_finished(self) -> bool:
        """Whether silence now would end the unit."""
        settings = self.settings
        return settings.model.scores_early and self.scorer.row[SILENT + settings.head] > settings.thresholds.due

    def cut_at_silence(self, long: bool) -> None:
        """Cuts at the latest open gap that the model is sure of, given that silence has followed."""
        settings, row, newest = self.settings, self.scorer.row, self.window.count - 1
        for gap in range(newest, self.decided - 1, -1) if settings.model.scores_early else ():
            # After a short silence the speaker often goes on, so the last word's gap needs more.
            sure = settings.thresholds.silence if gap == newest and not long else settings.thresholds.due
            if row[SILENT + settings.head + newest - gap] > sure:
                self._settle(gap, row, SILENT, newest, "silence")
                break
        self.release(self.decided)

    def end_turn(self, reason: Reason) -> None:
        if not self.in_turn:
            return
        last = self.window.count - 1
        if self.decided < last or self.options.punctuate:
            self.scorer.pad()
        self.scorer.reset()
        if self.decided <= last:
            self._settle(last, self.scorer.row, 1, last, reason)
            slot = self.window.at(last)
            slot.score = 1.0
            if self.options.punctuate:
                slot.mark = self._mark(self.scorer.row, 1, cut=True, ends_turn=True)
        self.release(last + 1)
        self.turn_first = last + 1
        self.emitter.turn_end(last)

    def _admit(self, word: Word, rows: "memoryview[float]", at: int, hold: int) -> None:
        """Takes in a word whose scores start at `rows[at]`. Gaps within `hold` words of it stay unreleased."""
        lookahead, newest = self.settings.lookahead, self.window.add(Slot(word))
        if newest - lookahead >= self.decided:
            self._decide(rows, at + lookahead, newest)
        if self.options.eager or word.text[-1] in POSSIBLE_ENDINGS:
            self._cut_early(word, rows, at, newest)
        self.release(min(self.decided, newest + 1 - hold) if hold else self.decided)

    def _decide(self, rows: "memoryview[float]", at: int, newest: int, cut: Reason | None = None) -> None:
        """Decides the oldest open gap, whose scores are at `rows[at + head]`."""
        settings, window = self.settings, self.window
        slot = window.slots[self.decided % window.size]
        score, marked = rows[at + settings.head], False
        if slot.word.text[-1] in POSSIBLE_ENDINGS:
            marked = self._is_marked(slot.word) and rows[at + settings.mark_head] > MARK_AT_ALL
            if is_lone_mark(slot.word.text) and self.decided > window.first:  # it takes over its word's gap
                before = window.at(self.decided - 1).score
                score, marked = max(score, before), marked or (self._is_marked(slot.word) and before > MARK_AT_ALL)
        if not cut and (marked or score > settings.thresholds.due):
            cut = "model"
        slot.mark = self._mark(rows, at, cut is not None) if self.options.punctuate else ""
        if (cut or slot.mark) and self.decided < newest and is_lone_mark(window.at(self.decided + 1).word.text):
            cut, slot.mark = None, ""
        slot.score, slot.cut, slot.decided_by = score, cut, newest
        self.decided += 1

    def _cut_early(self, word: Word, rows: "memoryview[float]", at: int, newest: int) -> None:
        settings = self.settings
        marked = settings.model.scores_early and word.text[-1] in POSSIBLE_ENDINGS and self._is_marked(word)
        # A recogniser's full stop is as good a sign as a silence.
        if marked and rows[at + SILENT + settings.mark_head] > MARK_AT_ONCE:
            self._settle(newest, rows, at, newest, "model")
        elif self.options.eager:
            for gap in range(newest, self.decided - 1, -1):
                if rows[at + settings.head + newest - gap] > settings.eager_bars[newest - gap]:
                    self._settle(gap, rows, at, newest, "model")
                    return

    def _settle(self, gap: int, rows: "memoryview[float]", at: int, newest: int, reason: Reason) -> None:
        """Cuts at `gap`, and decides the open gaps before it on what is known now."""
        while self.decided < gap:
            self._decide(rows, at + newest - self.decided, newest)
        self._decide(rows, at + newest - gap, newest, reason)

    def _is_marked(self, word: Word) -> bool:
        return not self.options.ignore_punctuation and ends_sentence(word.text)

    def _mark(self, rows: "memoryview[float]", at: int, cut: bool, ends_turn: bool = False) -> str:
        settings, sentence = self.settings, rows[at + SENTENCE]
        ends = ends_turn or (cut and (settings.unit == "sentence" or sentence > settings.sentence_threshold))
        return choose_mark(ends, cut, sentence, rows[at + COMMA], rows[at + QUESTION])

    def release(self, stop: int) -> None:
        """Emits the verdicts on gaps before `stop`, and the segments that they close."""
        window, options = self.window, self.options
        while self.released < stop:
            gap = self.released
            self.released = gap + 1
            slot = window.slots[gap % window.size]
            if options.decisions:
                self.emitter.decision(gap, slot)
            if slot.cut:
                self.emitter.segment(window.first, window.take(gap + 1), slot.cut)
            elif gap + 1 - window.first >= options.max_words:
                best = max(range(gap, window.first - 1, -1), key=lambda index: window.at(index).score)
                self.emitter.segment(window.first, window.take(best + 1), "max_words")

    def save(self) -> CutterState:
        window, scorer, settings = self.window, self.scorer, self.settings
        counts = window.first, self.released, self.decided, self.turn_first
        maker = settings.model.fingerprint, settings.lookahead, settings.head
        return CutterState(
            *counts, window.peek(window.count), *maker, scorer.checkpoint(window.count), scorer.checkpoints
        )

    def restore(self, saved: CutterState) -> None:
        """Goes on exactly where `save` left off. Under another model or window, the open words are read anew."""
        settings = self.settings
        self.window = window = Window(self.window.size, saved.first)
        self.turn_first = saved.turn_first
        same = (saved.fingerprint, saved.lookahead, saved.head) == (
            settings.model.fingerprint,
            settings.lookahead,
            settings.head,
        )
        if same and saved.released - saved.first < self.options.max_words:
            for slot in saved.slots:
                window.add(slot)
            self.released, self.decided = saved.released, saved.decided
            self.scorer.load(saved.now)
            self.scorer.checkpoints = saved.checkpoints
        else:
            self.released = self.decided = saved.first
            for slot in saved.slots:
                self.add_revisable(slot.word, final=False)
