"""IBM Watson Speech to Text: live results, and finished jobs."""

from typing import ClassVar

from msgspec import Struct, field

from streamseg.events import Update, Word
from streamseg.inputs.base import Count, Decoder, Message, Name, Time, first, label, load
from streamseg.inputs.phrases import listed
from streamseg.inputs.words import words_in


class Alternative(Struct):
    transcript: str = ""
    timestamps: list[tuple[str, Time, Time]] | None = None  # empty for rejected noise, whatever the transcript says


class Result(Struct):
    alternatives: list[Alternative]
    final: bool = False


class SpeakerLabel(Struct, gc=False):
    start: Time = field(name="from")
    speaker: Name = None


class Response(Struct):
    results: list[Result] = []
    result_index: Count = 0
    speaker_labels: list[SpeakerLabel] = []


class Job(Struct):
    results: list[Response]


class Watson(Decoder):
    name: ClassVar[str] = "watson"
    envelope: ClassVar[tuple[str, ...]] = ("state", "speaker_labels", "warnings", "processing_metrics", "audio_metrics")

    @staticmethod
    def claims(message: Message) -> bool:
        if "results" not in message:
            return message.get("state") == "listening"
        result = first(message["results"])
        return "result_index" in message or "result_index" in result or {"final", "alternatives"} <= result.keys()

    def decode(self, message: Message, topic: str) -> list[Update]:
        if "results" not in message:  # it listens before a request, and again once that is over
            return [Update(new_session=True)]
        in_job = "result_index" in first(message["results"])
        responses = load(message, Job).results if in_job else [load(message, Response)]
        speakers = {entry.start: label(entry.speaker) for response in responses for entry in response.speaker_labels}
        return [
            Update(_words(result, speakers), result.final, utterance=str(index))
            for response in responses
            for index, result in enumerate(response.results, response.result_index)
        ]


def _words(result: Result, speakers: dict[float, str | None]) -> list[Word]:
    best = next(iter(result.alternatives), Alternative())
    if best.timestamps is None:
        return words_in(best.transcript)
    entries = [Word(text, start, end, None, speakers.get(start)) for text, start, end in best.timestamps]
    return listed(entries, best.transcript) if entries else []
