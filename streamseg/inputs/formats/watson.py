"""IBM Watson Speech to Text."""

from typing import ClassVar

from msgspec import Struct, convert

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Time, split_words, tidy


class Alternative(Struct):
    transcript: str = ""
    timestamps: list[tuple[str, Time, Time]] | None = None  # empty for rejected noise, whatever the transcript says


class Result(Struct):
    alternatives: list[Alternative]
    final: bool = False


class Response(Struct):
    results: list[Result] = []


class Watson(Decoder):
    name: ClassVar[str] = "watson"

    @staticmethod
    def claims(message: Message) -> bool:
        return ("result_index" in message and "results" in message) or message.get("state") == "listening"

    @staticmethod
    def accepts(message: Message) -> bool:
        return not message.keys().isdisjoint(("state", "speaker_labels", "warnings", "processing_metrics", "error"))

    def decode(self, message: Message, topic: str) -> list[Update]:
        updates = []
        for result in convert(message, Response).results:
            best = next(iter(result.alternatives), Alternative())
            if best.timestamps is None:
                updates.append(Update(split_words(best.transcript), result.final))
            else:
                updates.append(Update(tidy([Word(*entry) for entry in best.timestamps]), result.final))
        return updates
