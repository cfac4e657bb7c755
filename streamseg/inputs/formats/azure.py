"""Azure Speech: the JSON of its Recognizing and Recognized results."""

from typing import ClassVar

from msgspec import Struct, convert

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, label, split_words, spread

TICKS_PER_SECOND = 10_000_000


class Span(Struct, gc=False):
    Offset: Time | None = None
    Duration: Time = 0

    def seconds(self) -> tuple[float | None, float | None]:
        if self.Offset is None:
            return None, None
        return self.Offset / TICKS_PER_SECOND, (self.Offset + self.Duration) / TICKS_PER_SECOND


class Candidate(Struct):
    Display: str = ""
    Words: list[Span] | None = None
    DisplayWords: list[Span] | None = None


class Result(Span):
    Text: str = ""
    RecognitionStatus: str | int | None = None
    DisplayText: str | None = None
    NBest: list[Candidate] | None = None
    SpeakerId: Name = None
    Channel: int = 0


class Azure(Decoder):
    name: ClassVar[str] = "azure"

    @staticmethod
    def claims(message: Message) -> bool:
        return "RecognitionStatus" in message or ("Text" in message and "Offset" in message)

    def decode(self, message: Message, topic: str) -> list[Update]:
        result = convert(message, Result)
        channel, speaker = label(result.Channel or None), label(result.SpeakerId)
        speaker = None if speaker == "Unknown" else speaker
        if result.RecognitionStatus is None:
            return [Update(spread(split_words(result.Text), None, None, speaker), False, channel=channel)]
        if result.RecognitionStatus in ("Success", 0):
            return [Update(_final_words(result, speaker), channel=channel)]
        # Other statuses say nothing about an open partial, so its words are kept.
        return [Update([], channel=channel)] if result.RecognitionStatus == "NoMatch" else []


def _final_words(result: Result, speaker: str | None) -> list[Word]:
    best = next(iter(result.NBest or ()), Candidate())
    words = split_words(result.DisplayText or best.Display)
    for spans in (best.DisplayWords, best.Words):
        if spans and len(spans) == len(words):  # formatting may have joined words, such as numbers
            return [Word(word.text, *span.seconds(), None, speaker) for word, span in zip(words, spans, strict=True)]
    return spread(words, *result.seconds(), speaker)
