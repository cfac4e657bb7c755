"""A cutter that follows its stream's language, and changes its settings and model with it."""

from itertools import islice
from typing import NamedTuple

from streamseg.core.cutter import Cutter, CutterState
from streamseg.core.emitter import Emitter
from streamseg.core.settings import Languages, Settings
from streamseg.events import Reason, Word
from streamseg.languages.codes import reported_language
from streamseg.languages.tracker import Tracker
from streamseg.models.base import Context, Model

CATCH_UP = 16  # of the turn's latest words, which a model reads when it takes over


class Handover(NamedTuple):
    """One model made way for another, after reading the stream's first `count_read` words."""

    count_read: int
    settings: Settings
    context: Context


class FollowingCutter(Cutter):
    """The tracker hears each word just before the model reads it, so chunking cannot move a change of language."""

    __slots__ = ("_handovers", "_tracker")

    def __init__(self, settings: Settings, emitter: Emitter, languages: Languages) -> None:
        super().__init__(settings, emitter)
        self._tracker = Tracker(languages.witness, self.window.size + CATCH_UP)
        self._handovers: list[Handover] = []  # those that a rewind may undo

    def add(self, word: Word) -> None:
        if self._tracker.hear(word):
            self._hand_over()
        Cutter.add(self, word)

    def add_last(self, word: Word) -> None:
        if self._tracker.hear(word):
            self._hand_over()
        Cutter.add_last(self, word)

    def add_guessed(self, word: Word) -> None:
        if self._tracker.hear(word):
            self._hand_over()
        Cutter.add_guessed(self, word)

    def _add_run(self, run: list[Word]) -> None:
        hear, first = self._tracker.hear, 0
        for place, word in enumerate(run):
            if hear(word):
                super()._add_run(run[first:place])
                self._hand_over()
                first = place
        super()._add_run(run[first:])

    def believe(self, field: str) -> None:
        model, self._tracker.reported = self.settings.model, reported_language(field)
        if self._follow_tracker() is not model:
            self._handovers.clear()
            self._catch_up(unread=0)

    def _hand_over(self) -> None:
        """The tracker's latest word, which no model has read yet, may have changed the language."""
        before = Handover(self.window.count, self.settings, self.context)
        if self._follow_tracker() is not before.settings.model:
            self._handovers = [*self._undoable(), before]
            self._catch_up(unread=1)

    def _unread(self, words: int) -> None:
        self._tracker.take_back(words)
        while self._handovers and self._handovers[-1].count_read >= self.window.count:
            count_read, self.settings, self.context = self._handovers.pop()
            words = count_read - self.window.count
        model = self.settings.model
        if self._follow_tracker() is not model or words > self.context.revisable:
            self._catch_up(unread=0)
        elif words:
            self.context.rewind(words)

    def end_turn(self, reason: Reason) -> None:
        if self.in_turn:
            super().end_turn(reason)
            self._tracker.start_turn()
            self._handovers.clear()

    def _follow_tracker(self) -> Model:
        self.settings = self.settings.in_language(self._tracker.language)
        return self.settings.model

    def _catch_up(self, unread: int) -> None:
        """Starts the model on the tracker's latest words, less the last `unread`."""
        self.context = self.settings.model.open()
        for word in reversed(list(islice(reversed(self._tracker.words), unread, unread + CATCH_UP))):
            self._read_revisably(word, CATCH_UP)

    def _undoable(self) -> list[Handover]:
        return [handover for handover in self._handovers if handover.count_read >= self.window.first]

    def save(self) -> CutterState:
        saved, revisable = super().save(), min(self.pending, len(self._tracker.words))
        saved.tracker = self._tracker.save(revisable + CATCH_UP, revisable)
        saved.handovers = [
            (count_read, settings.language, settings.model.fingerprint, context.save())
            for count_read, settings, context in self._undoable()
        ]
        return saved

    def restore(self, saved: CutterState) -> None:
        tracker = self._tracker
        if saved.tracker:
            tracker.restore(saved.tracker)
        else:
            for slot in saved.slots:
                tracker.hear(slot.word)
        self._follow_tracker()
        if self._fits(saved):
            for count_read, language, fingerprint, context in saved.handovers:
                settings = self.settings.in_language(language)
                if settings.model.fingerprint == fingerprint:
                    self._handovers.append(Handover(count_read, settings, settings.model.open()))
                    self._handovers[-1].context.load(context)
        else:  # the open words will be heard again
            tracker.take_back(len(saved.slots))
        self.context = self._follow_tracker().open()
        super().restore(saved)
