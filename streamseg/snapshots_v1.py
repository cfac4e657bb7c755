"""Reads a source as version 1 journals stored it. Its open words are scored anew, so no model state is kept."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from streamseg.core.cutter import CutterState
from streamseg.core.hypothesis import Hypothesis, State
from streamseg.core.ledger import UNKNOWN_INDEX, Ledger, Record
from streamseg.core.stream import StreamState
from streamseg.core.timers import Pace
from streamseg.core.window import Slot
from streamseg.events import Origin, Word
from streamseg.writing.prose import Prose

_STATES: dict[str, State] = {"open": "open", "flushed": "flushed", "spilt": "left over"}


class _Origin(Struct):
    stream: str
    run: str | None
    site: str | None
    session: str | None

    def upgraded(self) -> Origin:
        labels = {"siteId": self.site, "sessionId": self.session}
        return Origin(self.stream, self.run, {name: value for name, value in labels.items() if value is not None})


class _Slot(Struct, array_like=True):
    word: Word


class _Cutter(Struct, array_like=True):
    first: int
    released: int
    decided: int
    turn_first: int
    slots: list[_Slot]


class _Stream(Struct, array_like=True):
    origin: _Origin
    cutter: _Cutter
    index: int
    speaker: str | None
    starts_sentence: bool
    guess: list[Word]
    fed: int  # how many of the guess's words had entered the window
    status: str
    finals_name_speakers: bool
    pace: Pace

    def upgraded(self) -> StreamState:
        cutter = CutterState(self.cutter.first, self.cutter.turn_first, [Slot(slot.word) for slot in self.cutter.slots])
        position = self.index, self.speaker, Prose(self.starts_sentence)
        return StreamState(
            self.origin.upgraded(), cutter, self._hypothesis(), *position, self.finals_name_speakers, self.pace
        )

    def _hypothesis(self) -> Hypothesis:
        if not self.guess:
            return Hypothesis(Ledger())
        first, pending = self.cutter.first, len(self.cutter.slots)
        ledger = Ledger(guess_first=first + pending - self.fed)
        if out := [Slot(word) for word in self.guess[: max(0, self.fed - pending)]]:
            ledger.keep(Record(UNKNOWN_INDEX, first - len(out), first - 1, out, self.speaker, "model", Prose(False)))
        return Hypothesis(ledger, _STATES[self.status], self.guess, latest=self.guess)


class _Source(Struct):
    topic: str
    origin: _Origin
    format: str
    decoder: dict[str, Any]
    streams: list[tuple[str | None, _Stream]]


def upgrade(snapshot: Raw) -> tuple[str, Origin, str, dict[str, Any], list[tuple[str | None, StreamState]]]:
    """The fields of today's SourceState."""
    old = msgspec.msgpack.decode(snapshot, type=_Source)
    streams = [(channel, stream.upgraded()) for channel, stream in old.streams]
    return old.topic, old.origin.upgraded(), old.format, old.decoder, streams
