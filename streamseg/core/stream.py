"""One speaker channel: passes updates and the time to its hypothesis, its timers and its cutter."""

import sys
import zlib
from collections.abc import Iterable, Sequence
from math import inf

import msgspec
from msgspec import Struct, structs

from streamseg.core.cutter import Cutter, CutterState
from streamseg.core.emitter import Emitter
from streamseg.core.feeder import Feeder, Tally
from streamseg.core.following import FollowingCutter
from streamseg.core.hypothesis import Edit, Hypothesis
from streamseg.core.judgement import FORGET_SECONDS
from streamseg.core.settings import Settings
from streamseg.core.timers import REAL_PAUSE, SHORTEST_SILENCE, SPEAKING_RATE, Pace, Timers
from streamseg.events import Event, Origin, Reason, Update, Word
from streamseg.writing.prose import Prose

REPEAT_SECONDS = 10.0  # later than this, even the same words at the same times were probably said again

_encode = msgspec.msgpack.Encoder().encode


def final_checksum(words: list[Word]) -> int | None:
    """None without exact times: only they can tell a final sent twice from the same words said again."""
    start, end = words[0].start, words[-1].end
    is_exact = start is not None and end is not None and start < end and not words[0].rough
    return zlib.crc32(_encode(words)) if is_exact else None


class StreamState(Struct, array_like=True):
    origin: Origin
    cutter: CutterState
    hypothesis: Hypothesis
    index: int
    speaker: str | None
    prose: Prose
    finals_name_speakers: bool
    pace: Pace
    ends_at_final: bool = False
    last_final: int | None = None
    last_final_words: int = sys.maxsize


class Stream:
    __slots__ = (
        "_ends_at_final",
        "_feeder",
        "_last_final",
        "_last_final_at",
        "_last_final_words",
        "_reported_open",
        "cutter",
        "emitter",
        "hypothesis",
        "options",
        "timers",
    )

    def __init__(self, settings: Settings, origin: Origin, out: list[Event], tally: Tally) -> None:
        self.options = settings.options
        self.emitter = Emitter(settings, origin, out)
        languages = settings.languages
        self.cutter = (
            FollowingCutter(settings, self.emitter, languages) if languages else Cutter(settings, self.emitter)
        )
        self.hypothesis = Hypothesis(self.emitter.ledger)
        self.timers = Timers(Pace())
        self._feeder = Feeder(self.cutter, tally)
        self._ends_at_final = False  # the turn has ended, and waits only for the final of its last words
        self._last_final: int | None = None  # a checksum of its words and times
        self._last_final_at = -inf
        self._last_final_words = 0  # how many of them have come, since it may come in pieces
        self._reported_open = "", 0

    @property
    def held_back(self) -> int:
        """Words that have come but are not in the window."""
        return self.hypothesis.unsent - self._feeder.guessed_in_window

    @property
    def open_partial_words(self) -> int:
        return len(self.hypothesis.words)

    @property
    def at_rest(self) -> bool:
        """It owes no word and no correction."""
        return self.timers.last_heard == inf and self.hypothesis.state != "left over"

    # Words

    def push(self, word: Word, now: float) -> None:
        """The quick way to add one final word."""
        timers = self.timers
        if self.hypothesis.words or now - timers.last_heard > SHORTEST_SILENCE or self.options.interim:
            self.apply(Update([word]), now)
        else:
            timers.last_heard, timers.look_after = now, SHORTEST_SILENCE
            self.cutter.add(word)

    def apply(self, update: Update, now: float) -> None:
        if update.meta is not None:
            self.emitter.label(meta=update.meta)
        if update.speaker is not None and update.speaker != self.emitter.speaker:
            self._change_speaker(update, now)
        if update.language is not None:
            self.cutter.believe(update.language)
        if update.attach and (fragment := self._feeder.attach(update.attach)):
            update = structs.replace(update, words=fragment + (update.words or []))
        if update.words is not None and not self._repeats_last_final(update, now):
            self._hear(update, now)
        if update.end_of_turn:
            if update.final:
                self.end_turn()
            elif self.hypothesis.is_open and not self.options.corrections:
                self._ends_at_final = True
            else:
                self._end_turn_on_silence("turn_end")
        if self.options.interim:
            self._report_open()

    def end_turn(self, reason: Reason = "turn_end") -> None:
        """Sends every word out, for good."""
        if self.hypothesis.words:
            self._carry_out(self.hypothesis.end("over"), reason)
        self._close_turn(reason)
        if self.options.interim:
            self._report_open()

    def _end_turn_on_silence(self, reason: Reason) -> None:
        """Sends every word out. A final may still correct those of a partial."""
        self._carry_out(self.hypothesis.end("silence" if self.options.corrections else "over"), reason)
        self._close_turn(reason)

    def _close_turn(self, reason: Reason) -> None:
        self.cutter.end_turn(reason)
        self.timers.last_heard, self._ends_at_final = inf, False

    def _hear(self, update: Update, now: float) -> None:
        hypothesis, words, final = self.hypothesis, update.words or [], update.final
        if final and not hypothesis.words:
            if words:
                if now - self.timers.last_heard > SHORTEST_SILENCE:
                    self._learn_from_silence(words, now)
                self._feeder.add_final(words)
                self.timers.restart(now)
            return
        was_open, waited = hypothesis.is_open, now - self.timers.last_heard
        if not was_open and words:
            self._learn_from_silence(words, now)
        before = self._unsent_texts()
        position = self.cutter.window.first
        self._carry_out(hypothesis.hear(update, now), "turn_end")
        if final or self.cutter.window.first != position or self._unsent_texts() != before:
            if was_open and waited > 0:
                self.timers.pace.saw_partial_gap(waited)
            self.timers.restart(now if self.cutter.in_turn or hypothesis.unsent else inf)
        if final and self._ends_at_final:
            self.end_turn()

    def _carry_out(self, edits: Iterable[Edit], reason: Reason) -> None:
        for edit in edits:
            self._feeder.carry_out(edit)
            if edit.kind in ("flush", "close"):
                self._close_turn(reason)

    def _unsent_texts(self) -> list[str]:
        """Only a change in these is speech: recognisers repeat a partial through silence, and adjust its times."""
        hypothesis = self.hypothesis
        return [word.text for word in hypothesis.words[hypothesis.ledger.guessed :] + hypothesis.rival]

    def _repeats_last_final(self, update: Update, now: float) -> bool:
        """Some recognisers send a final twice."""
        if not update.words:
            return False
        checksum, words = update.piece_of or (final_checksum(update.words) if update.final else None, len(update.words))
        recent = now - self._last_final_at <= REPEAT_SECONDS
        self._last_final_at = now
        if checksum is not None and checksum == self._last_final and recent and words <= self._last_final_words:
            return True
        self._last_final, self._last_final_words = checksum, words
        return False

    def _change_speaker(self, update: Update, now: float) -> None:
        if self.emitter.speaker is not None:
            if self.hypothesis.is_revised_by(update, now):  # the guess had the wrong speaker
                self._feeder.take_back(self._feeder.guessed_in_window)
                self.cutter.end_turn("turn_end")
            else:
                self.end_turn()
        self.emitter.speaker = update.speaker

    # Open words. `following` are words that the caller has and the stream does not.

    def open_text(self, following: Sequence[Word] = ()) -> str:
        window = self.cutter.window
        words = [*(slot.word for slot in window.peek(window.count)), *self._waiting(), *following]
        return self.emitter.text_of(words, self.cutter.settings.language)

    def finished(self, following: Sequence[Word] = ()) -> float | None:
        return self.cutter.finished([*self._waiting(), *following])

    def _waiting(self) -> list[Word]:
        """The guess's words that are held back."""
        return self.hypothesis.words[self.emitter.ledger.guessed + self._feeder.guessed_in_window :]

    def _open_words(self) -> tuple[str, int]:
        """Their text and where they start. Having none is the same wherever the stream stands."""
        text = self.open_text()
        return text, self.cutter.window.first if text else 0

    def _report_open(self) -> None:
        if (current := self._open_words()) != self._reported_open:
            self._reported_open = current
            self.emitter.open_words(current[0], self.cutter.window.first, self.finished())

    # Time

    @property
    def deadline(self) -> float:
        """When `tick` next has work to do."""
        if not self.options.turn_timeout:
            return inf
        hypothesis = self.hypothesis
        if not hypothesis.words:
            return min(self.timers.next_look(False), self.timers.last_heard + self.options.turn_timeout)
        return min(self.timers.next_look(hypothesis.is_open), self._timeout_at(), hypothesis.expires_at)

    def _timeout_at(self) -> float:
        timeout_at = self.timers.last_heard + self.options.turn_timeout
        if self.hypothesis.is_open and not self.options.corrections:  # its final is awaited while it can still come
            return max(timeout_at, self.hypothesis.heard_at + FORGET_SECONDS)
        return timeout_at

    def tick(self, now: float) -> None:
        if now < self.deadline:
            return
        if now >= self._timeout_at():
            self._end_turn_on_silence("timeout")
        if now >= self.hypothesis.expires_at:
            self._carry_out(self.hypothesis.end("over"), "timeout")
        while now >= self.timers.next_look(self.hypothesis.is_open):
            # With words held back, the silence does not follow those in the window.
            self.timers.look_after = inf if self.held_back else self.cutter.cut_at_silence(self.timers.look_after)
        if self.options.interim:
            self._report_open()

    def postpone(self, seconds: float, now: float) -> None:
        """Leaves out a time that was not silence."""
        if self.timers.last_heard != inf:
            self.timers.last_heard = min(self.timers.last_heard + seconds, now)
        self.hypothesis.heard_at = min(self.hypothesis.heard_at + seconds, now)

    def _learn_from_silence(self, words: list[Word], now: float) -> None:
        """Notes whether the silence before these words was the speaker's, or only the recogniser's."""
        silence, pace = now - self.timers.last_heard, self.timers.pace
        # One word alone may simply have been a long one.
        if silence <= SHORTEST_SILENCE * (1 if len(words) > 1 else 2) or not self.cutter.in_turn:
            return
        end, start = self.cutter.spoken_until, words[0].start
        if end is not None and start is not None:
            if start - end > REAL_PAUSE:
                pace.saw_real_silence()
            else:
                pace.saw_false_silence(silence)
        elif len(words) < SPEAKING_RATE * silence or self.cutter.looks_finished():
            pace.saw_real_silence()
        else:
            pace.saw_suspect_silence(silence)

    # Snapshots

    def save(self) -> StreamState:
        emitter = self.emitter
        return StreamState(
            origin=emitter.origin,
            cutter=self.cutter.save(),
            hypothesis=self.hypothesis,
            index=emitter.index,
            speaker=emitter.speaker,
            prose=emitter.prose,
            finals_name_speakers=self._feeder.finals_name_speakers,
            pace=self.timers.pace,
            ends_at_final=self._ends_at_final,
            last_final=self._last_final,
            last_final_words=self._last_final_words,
        )

    def restore(self, saved: StreamState, now: float) -> None:
        emitter = self.emitter
        emitter.index, emitter.speaker, emitter.prose = saved.index, saved.speaker, saved.prose
        self.hypothesis, emitter.ledger = structs.replace(saved.hypothesis, heard_at=now), saved.hypothesis.ledger
        self._feeder.finals_name_speakers, self._ends_at_final = saved.finals_name_speakers, saved.ends_at_final
        self._last_final, self._last_final_words, self._last_final_at = saved.last_final, saved.last_final_words, now
        self.cutter.restore(saved.cutter)
        self.timers = Timers(saved.pace, now if self.cutter.in_turn or self.hypothesis.is_open else inf)
        self._reported_open = self._open_words()
