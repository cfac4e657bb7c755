"""One speaker channel: applies updates and timers to its cutter. Time is an argument.

`guess` is the open hypothesis: every word since the last final. Its first `fed` words have gone into
the cutter, and of those all but the cutter's pending ones are already out.
"""

from math import inf
from typing import Literal

from msgspec import Struct, structs

from streamseg.core.alignment import emitted_end, says_again, spelling
from streamseg.core.cutter import Cutter, CutterState
from streamseg.core.emitter import Emitter
from streamseg.core.pace import PROBES, REAL_PAUSE, SILENCE, SPEAKING_RATE, Pace
from streamseg.core.settings import Settings
from streamseg.events import Event, Origin, Reason, Update, Word

# "flushed": the turn ended on the guess. "spilt": a final left some of its emitted words out.
# Either way the words are out, and are remembered only so that they do not come out twice.
GuessStatus = Literal["open", "flushed", "spilt"]


class Tally(Struct):
    """Counts over any number of streams."""

    late_revisions: int = 0  # revisions that reached emitted words


class StreamState(Struct, array_like=True):
    origin: Origin
    cutter: CutterState
    index: int
    speaker: str | None
    starts_sentence: bool
    guess: list[Word]
    fed: int
    status: GuessStatus
    diarised: bool
    pace: Pace


class Stream:
    __slots__ = (
        "cutter",
        "diarised",
        "emitter",
        "fed",
        "guess",
        "heard",
        "options",
        "pace",
        "probes",
        "status",
        "tally",
    )

    def __init__(self, settings: Settings, origin: Origin, out: list[Event], tally: Tally) -> None:
        self.options, self.tally = settings.options, tally
        self.emitter = Emitter(settings.options, origin, out)
        self.cutter = Cutter(settings, self.emitter)
        self.guess: list[Word] = []
        self.fed = 0
        self.status: GuessStatus = "open"
        self.diarised = False  # its finals name each word's speaker
        self.pace = Pace()
        self.heard = inf  # when the words last changed; infinite between turns
        self.probes = 0  # how often the short timer has fired since

    @property
    def partial_open(self) -> bool:
        return self.status == "open" and bool(self.guess)

    @property
    def deadline(self) -> float:
        """When `tick` next has work to do."""
        timeout = self.options.turn_timeout
        if not timeout:
            return inf
        if self.probes == len(PROBES):
            return self.heard + timeout
        return self.heard + min(timeout, PROBES[self.probes] + self.pace.lag(self.partial_open))

    @property
    def at_rest(self) -> bool:
        return self.heard == inf

    def postpone(self, seconds: float, now: float) -> None:
        if self.heard != inf:
            self.heard = min(self.heard + seconds, now)

    def push(self, word: Word, now: float) -> None:
        """The quick way to apply one final word."""
        if self.guess or now - self.heard > SILENCE:
            self.apply(Update([word]), now)
        else:
            self.heard, self.probes = now, 0
            self.cutter.add(word)

    def apply(self, update: Update, now: float) -> None:
        words = update.words
        if update.speaker is not None and update.speaker != self.emitter.speaker:
            if self.emitter.speaker is not None:
                self.end_turn()
            self.emitter.speaker = update.speaker
        if update.attach:
            self._attach(update.attach, now)
        if words is not None:
            if self.guess or not update.final:
                self._revise(words, update.final, now)
            elif words:
                self._note_arrival(words, now)
                self._feed(words, final=True, closing=update.end_of_turn)
                self.heard = now
            if update.final and not words and self.guess and self.guess[0].start is None:
                self.guess, self.fed = [], 0  # withdrawn, and without times a return would look like new speech
        if update.end_of_turn:
            self.end_turn(forget=update.final)

    def tick(self, now: float) -> None:
        timeout = self.options.turn_timeout
        if timeout and now >= self.heard + timeout:
            self.end_turn("timeout", forget=False)
        while now >= self.deadline != inf:
            self.probes += 1
            if self.fed == len(self.guess):  # else the words that the silence follows are held back
                self.cutter.cut_at_silence(PROBES[self.probes - 1])

    def end_turn(self, reason: Reason = "turn_end", forget: bool = True) -> None:
        """Flushes every word. Unless `forget`, a final for the flushed partial may still follow."""
        self._feed(self.guess[self.fed :], final=True, closing=True)
        self.cutter.end_turn(reason)
        self.heard = inf
        if forget:
            self.guess = []
        self.fed = len(self.guess)
        if self.status == "open":
            self.status = "flushed"

    def _note_arrival(self, words: list[Word], now: float) -> None:
        gap, self.probes = now - self.heard, 0
        if self.partial_open:
            if gap > 0:
                self.pace.saw_partial_gap(gap)
        elif words and gap > SILENCE * (1 if words[1:] else 2) and self.cutter.in_turn:
            # (One word alone may simply have been a long one.)
            if (end := self.cutter.spoken_until) is not None and words[0].start is not None:
                self.pace.saw_silence(gap, words[0].start - end > REAL_PAUSE, timed=True)
            else:
                real = len(words) < SPEAKING_RATE * gap or self.cutter.looks_finished()
                self.pace.saw_silence(gap, real, timed=False)

    def _feed(self, words: list[Word], final: bool, closing: bool = False) -> None:
        if not words:
            return
        cutter, emitter, first = self.cutter, self.emitter, 0
        if words[0].speaker is not None or words[-1].speaker is not None:
            self.diarised |= final
            for index, word in enumerate(words):
                if word.speaker is not None and word.speaker != emitter.speaker:
                    if emitter.speaker is not None:
                        cutter.extend(words[first:index])
                        cutter.end_turn("turn_end")
                        first = index
                    emitter.speaker = word.speaker
        if closing:
            cutter.extend(words[first:])
        elif final:
            if len(words) > first + 1:
                cutter.extend(words[first:-1])
            cutter.add_last(words[-1])
        else:
            for word in words[first:]:
                cutter.add_guessed(word)

    def _attach(self, text: str, now: float) -> None:
        cutter = self.cutter
        self._revise([], False, now)
        if cutter.pending and cutter.context.revisable:
            last = cutter.window.at(cutter.window.count - 1).word
            cutter.rewind(1)
            cutter.add_last(structs.replace(last, text=last.text + text))
        elif any(map(str.isalnum, text)):  # too late to join its word, but not to be lost
            self.apply(Update([Word(text, speaker=self.emitter.speaker)]), now)

    def _revise(self, words: list[Word], final: bool, now: float) -> None:
        """Replaces the guess."""
        if self.status != "open" and not says_again(self.guess, words, strict=self.status == "spilt"):
            if not words:
                return
            self.guess, self.fed = [], 0
        old, cutter = self.guess, self.cutter
        if not final and words[-1:] == old[-1:] and words == old:
            return
        emitted = max(0, self.fed - cutter.pending)
        pending = old[emitted : self.fed]
        covered, spilt = self._match_emitted(old[:emitted], pending, words)
        fresh = words[covered : len(words) if final else self._feedable(words, covered)]
        kept = 0
        while kept < min(len(pending), len(fresh)) and pending[kept] == fresh[kept]:
            kept += 1

        changed = final or [word.text for word in words[covered:]] != [word.text for word in old[emitted:]]
        if changed:
            self._note_arrival(words[covered:], now)
        if kept < len(pending):
            cutter.rewind(len(pending) - kept)
        self._feed(fresh[kept:], final)
        if final:
            cutter.release(cutter.decided)
            self.guess, self.fed, self.status = spilt, len(spilt), "spilt"
        else:
            self.guess, self.fed = words + spilt, covered + len(fresh) + len(spilt)
            if len(words) > covered:
                self.status = "open"
        if changed and (cutter.in_turn or self.fed < len(self.guess)):
            self.heard = now

    def _match_emitted(self, emitted: list[Word], pending: list[Word], words: list[Word]) -> tuple[int, list[Word]]:
        """How many of `words` are already out, and the emitted words that lie beyond them."""
        if words[: len(emitted)] == emitted:
            return len(emitted), []
        covered = emitted_end(emitted, pending, words)
        spilt = emitted[emitted_end(words, [], emitted) if words else 0 :] if covered == len(words) else []
        if covered + len(spilt) != len(emitted) or not all(
            old.text == new.text or spelling([old]) == spelling([new])
            for old, new in zip(emitted, words[:covered], strict=False)
        ):
            self.tally.late_revisions += 1
        return covered, spilt

    def _feedable(self, words: list[Word], first: int) -> int:
        """Where a partial must stop going into the window, to wait for its final."""
        if first == len(words):
            return first
        opening, options = words[first], self.options
        if options.finals_only or (options.details and opening.start is None):
            return first
        if opening.speaker is None:
            # Its final will say who spoke, and an emitted segment cannot be relabelled.
            return first if self.diarised else len(words)
        # A partial's change of speaker is too unsure to end a turn on.
        return next((i for i in range(first, len(words)) if words[i].speaker != opening.speaker), len(words))

    def save(self) -> StreamState:
        emitter = self.emitter
        position = emitter.index, emitter.speaker, emitter.starts_sentence
        return StreamState(
            emitter.origin, self.cutter.save(), *position, self.guess, self.fed, self.status, self.diarised, self.pace
        )

    def restore(self, saved: StreamState, now: float) -> None:
        emitter = self.emitter
        emitter.index, emitter.speaker, emitter.starts_sentence = saved.index, saved.speaker, saved.starts_sentence
        self.guess, self.fed, self.status = saved.guess, saved.fed, saved.status
        self.diarised, self.pace = saved.diarised, saved.pace
        self.cutter.restore(saved.cutter)
        if self.cutter.in_turn or self.partial_open:
            self.heard = now
