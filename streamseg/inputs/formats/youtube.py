"""YouTube's json3 captions. Its transcript lists are segments like Whisper's, and its WebVTT is subtitles."""

from typing import ClassVar

from msgspec import Struct

from streamseg.events import Update
from streamseg.inputs.base import Decoder, Message, Time, first, load
from streamseg.inputs.cues import Cue, Run, cue_updates
from streamseg.inputs.phrases import until_the_next
from streamseg.inputs.unknown import unless_missed


class Piece(Struct, gc=False):
    utf8: str = ""
    tOffsetMs: Time | None = None


class Event(Struct):
    tStartMs: Time = 0
    dDurationMs: Time | None = None
    segs: list[Piece] = []

    def span(self) -> tuple[float, float | None]:
        return self.tStartMs / 1000, None if self.dDurationMs is None else (self.tStartMs + self.dDurationMs) / 1000

    def runs(self) -> list[Run]:
        return [Run(s.utf8, None if s.tOffsetMs is None else (self.tStartMs + s.tOffsetMs) / 1000) for s in self.segs]


class Captions(Struct):
    events: list[Event] = []


class YouTube(Decoder):
    name: ClassVar[str] = "youtube"

    @staticmethod
    def claims(message: Message) -> bool:
        return "wireMagic" in message or "tStartMs" in first(message.get("events"))

    def decode(self, message: Message, topic: str) -> list[Update]:
        events = [event for event in load(message, Captions).events if any(s.utf8.strip() for s in event.segs)]
        ends = until_the_next([event.span() for event in events])
        cues = [Cue(event.span()[0], end, event.runs()) for event, end in zip(events, ends, strict=True)]
        return unless_missed(cue_updates(cues), message)
