"""AWS Transcribe: streaming, as on the wire or in the Python SDK's snake case, and finished jobs."""

from typing import ClassVar

from msgspec import Struct

from streamseg.events import Update, Word
from streamseg.inputs.base import (
    Decoder,
    Message,
    Name,
    Time,
    either_case,
    in_language,
    inner,
    label,
    load,
    named_language,
)
from streamseg.inputs.phrases import finished_job, listed, phrase
from streamseg.inputs.words import side_of, with_marks, words_in


class Item(Struct, gc=False):
    content: str = ""  # a "speaker-change" has none
    item_type: str = "pronunciation"
    start_time: Time | None = None
    end_time: Time | None = None
    speaker: Name = None


class Alternative(Struct):
    transcript: str = ""
    items: list[Item] | None = None


class Result(Struct):
    alternatives: list[Alternative]
    is_partial: bool = False
    channel_id: Name = None
    language_code: Name = None
    start_time: Time | None = None
    end_time: Time | None = None


class Transcript(Struct):
    results: list[Result] = []


_WIRE = either_case(Transcript, "pascal", {"item_type": "Type"})


class Spelling(Struct, gc=False):
    content: str


class JobItem(Struct, gc=False):
    type: str = "pronunciation"
    start_time: Time | None = None
    end_time: Time | None = None
    speaker_label: Name = None
    alternatives: list[Spelling] = []


class Items(Struct):
    channel_label: Name = None
    items: list[JobItem] = []


class Labels(Struct):
    segments: list[Items] = []
    channels: list[Items] = []


class Job(Items):
    transcripts: list[Alternative] = []
    speaker_labels: Labels | None = None
    channel_labels: Labels | None = None


class Aws(Decoder):
    name: ClassVar[str] = "aws"

    @staticmethod
    def claims(message: Message) -> bool:
        return bool(_live(message)) or not inner(message, "results").keys().isdisjoint(("transcripts", "items"))

    def decode(self, message: Message, topic: str) -> list[Update]:
        if not (transcript := _live(message)):
            return in_language(_job(load(message["results"], Job)), named_language(message, ("results.language_code",)))
        return [
            Update(
                _result_words(result),
                not result.is_partial,
                channel=label(result.channel_id),
                language=label(result.language_code),
            )
            for result in load(transcript, Transcript if "results" in transcript else _WIRE).results
            if result.alternatives
        ]


def _live(message: Message) -> Message:
    """The map of results, whichever part of an event the message is."""
    if "is_partial" in message and "alternatives" in message:
        return {"results": [message]}
    if "IsPartial" in message and "Alternatives" in message:
        return {"Results": [message]}
    event = inner(message, "TranscriptEvent") or message
    transcript = inner(event, "Transcript") or inner(event, "transcript")
    return transcript if "Results" in transcript or "results" in transcript else {}


def _result_words(result: Result) -> list[Word]:
    best = result.alternatives[0]
    if not best.items:
        if result.is_partial:
            return words_in(best.transcript)
        return phrase(best.transcript, [], result.start_time, result.end_time)
    if result.is_partial and best.items[-1].item_type == "punctuation":  # it is only there because the partial ends
        return _words(best.items[:-1], best.transcript.rstrip().removesuffix(best.items[-1].content))
    return _words(best.items, best.transcript)


def _words(items: list[Item], text: str) -> list[Word]:
    _, words = with_marks(
        (
            Word(item.content, item.start_time, item.end_time, None, label(item.speaker)),
            side_of(item.content) if item.item_type == "punctuation" else "none",
        )
        for item in items
        if item.content
    )
    return listed(words, text) if words else []


def _job(job: Job) -> list[Update]:
    # Older jobs name the speakers only in a list of their own, by the words' times.
    segments = job.speaker_labels.segments if job.speaker_labels else []
    speakers = {item.start_time: item.speaker_label for segment in segments for item in segment.items}
    text = " ".join(whole.transcript for whole in job.transcripts)

    def words(items: list[JobItem]) -> list[Word]:
        return _words(
            [
                Item(best.content, it.type, it.start_time, it.end_time, it.speaker_label or speakers.get(it.start_time))
                for it in items
                for best in it.alternatives[:1]
            ],
            text,
        )

    parts = (job.channel_labels and job.channel_labels.channels) or [job]
    channels = {label(part.channel_label): words(part.items) for part in parts}
    if not any(channels.values()):
        channels = {None: words_in(text)}
    return finished_job(channels)
