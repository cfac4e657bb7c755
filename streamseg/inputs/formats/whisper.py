"""Whisper's JSON document, also as WhisperX and the hosted API write it."""

from typing import ClassVar

from msgspec import Struct, convert, structs

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, join_pieces, label, respelled, split_words, spread, tidy


class Entry(Struct, gc=False):
    word: str
    start: Time | None = None
    end: Time | None = None
    speaker: Name = None


class Part(Struct):
    text: str = ""
    start: Time | None = None
    end: Time | None = None
    speaker: Name = None
    words: list[Entry] | None = None

    def as_words(self) -> list[Word]:
        plain = split_words(self.text)
        if not self.words:
            return spread(plain, self.start, self.end, label(self.speaker))
        words = [Word(entry.word, entry.start, entry.end, None, label(entry.speaker)) for entry in self.words]
        if any(word.text.startswith(" ") for word in words):  # then "-known" continues " well"
            return join_pieces([structs.replace(words[0], text=" " + words[0].text), *words[1:]])[1]
        words = tidy(words)
        return respelled(words, plain) or words  # the hosted API's words lack the punctuation of its text


class Document(Part):
    segments: list[Part] | None = None


class Whisper(Decoder):
    name: ClassVar[str] = "whisper"

    @staticmethod
    def claims(message: Message) -> bool:
        return "segments" in message or {"text", "language", "duration"} <= message.keys()

    def decode(self, message: Message, topic: str) -> list[Update]:
        document = convert(message, Document)
        parts = [document] if document.words or not document.segments else document.segments
        return [Update([word for part in parts for word in part.as_words()])]
