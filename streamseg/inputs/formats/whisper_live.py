"""WhisperLive. Each message repeats the last few completed segments, and ends with the open one."""

from math import inf
from typing import ClassVar

from msgspec import Struct

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, label, load
from streamseg.inputs.phrases import phrase
from streamseg.inputs.words import tidy, words_in


class Entry(Struct, gc=False):
    word: str
    start: Time | None = None
    end: Time | None = None


class Part(Struct):
    text: str
    start: Time | None = None
    end: Time | None = None
    completed: bool | None = None  # older servers do not say: there, all but the last are
    speaker: Name = None
    words: list[Entry] = []

    def as_words(self) -> list[Word]:
        timed = tidy([Word(entry.word, entry.start, entry.end) for entry in self.words])
        return phrase(self.text, timed, self.start, self.end, label(self.speaker))


class Response(Struct):
    uid: Name
    segments: list[Part] = []


class WhisperLive(Decoder):
    name: ClassVar[str] = "whisper-live"
    language_at: ClassVar[tuple[str, ...]] = ("language",)
    uid: Name = None
    settled: float = -inf  # the start of the last completed segment

    @staticmethod
    def claims(message: Message) -> bool:
        keys = ("segments", "translated_segments", "language_prob")
        status = message.get("message") in ("SERVER_READY", "DISCONNECT") or message.get("status") in (
            "WAIT",
            "WARNING",
        )
        return "uid" in message and (status or not message.keys().isdisjoint(keys))

    def decode(self, message: Message, topic: str) -> list[Update]:
        response = load(message, Response)
        restarted = (
            max((part.start for part in response.segments if part.start is not None), default=inf) < self.settled
        )
        new_session = restarted or message.get("message") == "SERVER_READY" or self.uid not in (None, response.uid)
        settled = -inf if new_session else self.settled
        updates, guess = [Update(new_session=True)] if new_session else [], list[Word]()
        for part in response.segments:
            if part.start is None or not (
                part is not response.segments[-1] if part.completed is None else part.completed
            ):
                guess += words_in(part.text)
            elif part.start > settled:
                updates.append(Update(part.as_words()))
                settled = part.start
        self.uid, self.settled = response.uid, settled
        return [*updates, Update(guess, final=False)] if guess else updates
