"""Deepgram's live API, and Flux."""

from typing import ClassVar

from msgspec import Struct, convert

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, label, split_words, tidy


class Entry(Struct, gc=False):
    word: str
    punctuated_word: str | None = None
    start: Time | None = None
    end: Time | None = None
    speaker: Name = None


class Transcript(Struct):
    transcript: str = ""
    words: list[Entry] = []

    def as_words(self) -> list[Word]:
        words = [Word(w.punctuated_word or w.word, w.start, w.end, None, label(w.speaker)) for w in self.words]
        return tidy(words) if words else split_words(self.transcript)


class Channel(Struct):
    alternatives: list[Transcript]


class Results(Struct):
    channel: Channel
    channel_index: list[int] = []
    is_final: bool = False


class UtteranceEnd(Struct):
    channel: list[int] = []
    last_word_end: Time = 0


class TurnInfo(Transcript):
    event: str = ""


class Deepgram(Decoder):
    name: ClassVar[str] = "deepgram"

    @staticmethod
    def claims(message: Message) -> bool:
        kind = message.get("type")
        return kind in ("Results", "UtteranceEnd", "Metadata") or (kind == "SpeechStarted" and "channel" in message)

    def decode(self, message: Message, topic: str) -> list[Update]:
        if message["type"] == "Results":
            results = convert(message, Results)
            words = results.channel.alternatives[0].as_words() if results.channel.alternatives else []
            return [Update(words, results.is_final, channel=_channel(results.channel_index))]
        if message["type"] == "UtteranceEnd" and (end := convert(message, UtteranceEnd)).last_word_end >= 0:
            # Not a final: one may still come for an open interim.
            return [Update(final=False, end_of_turn=True, channel=_channel(end.channel))]
        return []


class Flux(Decoder):
    name: ClassVar[str] = "deepgram-flux"

    @staticmethod
    def claims(message: Message) -> bool:
        return message.get("type") in ("TurnInfo", "Connected")

    def decode(self, message: Message, topic: str) -> list[Update]:
        if message["type"] != "TurnInfo":
            return []
        turn = convert(message, TurnInfo)
        ended = turn.event == "EndOfTurn"
        return [Update(turn.as_words(), final=ended, end_of_turn=ended)]


def _channel(index_and_count: list[int]) -> str | None:
    return str(index_and_count[0]) if len(index_and_count) == 2 and index_and_count[1] > 1 else None
