"""IBM Watson Speech to Text."""

from typing import ClassVar

from msgspec import Struct, convert

from streamseg.events import Update, Word
from streamseg.inputs.base import Count, Decoder, Message, Time, split_words, tidy


class Alternative(Struct):
    transcript: str = ""
    timestamps: list[tuple[str, Time, Time]] | None = None  # empty for rejected noise, whatever the transcript says


class Result(Struct):
    alternatives: list[Alternative]
    final: bool = False


class Response(Struct):
    results: list[Result] = []
    result_index: Count = 0


class Watson(Decoder):
    name: ClassVar[str] = "watson"

    @staticmethod
    def claims(message: Message) -> bool:
        return ("result_index" in message and "results" in message) or message.get("state") == "listening"

    @staticmethod
    def accepts(message: Message) -> bool:
        return not message.keys().isdisjoint(("state", "speaker_labels", "warnings", "processing_metrics", "error"))

    def decode(self, message: Message, topic: str) -> list[Update]:
        response, updates = convert(message, Response), []
        for index, result in enumerate(response.results, response.result_index):
            best = next(iter(result.alternatives), Alternative())
            timed = best.timestamps
            words = split_words(best.transcript) if timed is None else tidy([Word(*entry) for entry in timed])
            updates.append(Update(words, result.final, utterance=str(index)))
        return updates
