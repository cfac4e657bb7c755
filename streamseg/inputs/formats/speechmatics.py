"""Speechmatics: realtime, and finished jobs."""

from bisect import bisect_right
from typing import ClassVar

from msgspec import Struct

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, first, inner, label, load
from streamseg.inputs.phrases import finished_job, listed
from streamseg.inputs.words import side_of, tidy, with_marks

_TRANSCRIPTS = ("AddPartialTranscript", "AddTranscript")
_OTHERS = ("EndOfUtterance", "EndOfTranscript", "RecognitionStarted", "AudioAdded")
_TRANSLATIONS = ("AddPartialTranslation", "AddTranslation")  # of words that have come as transcripts


class Alternative(Struct, gc=False):
    content: str
    speaker: Name = None


class Result(Struct):
    type: str = "word"
    start_time: Time | None = None
    end_time: Time | None = None
    alternatives: list[Alternative] = []
    attaches_to: str | None = None
    channel: Name = None


class Summary(Struct):
    transcript: str = ""


class Transcript(Struct):
    results: list[Result] = []
    channel: Name = None
    metadata: Summary | None = None


class Named(Struct, gc=False):
    name: str
    time: Time
    duration: Time = 0


class OldJob(Struct):
    """Format 1: words and marks in one list, and who spoke when in another."""

    words: list[Named]
    speakers: list[Named] = []

    def results(self) -> list[Result]:
        starts, names = [speaker.time for speaker in self.speakers], [None, *(s.name for s in self.speakers)]
        return [
            Result(
                "word" if any(map(str.isalnum, word.name)) else "punctuation",
                word.time,
                round(word.time + word.duration, 3),
                [Alternative(word.name, names[bisect_right(starts, word.time)])],
            )
            for word in self.words
        ]


class Speechmatics(Decoder):
    name: ClassVar[str] = "speechmatics"
    language_at: ClassVar[tuple[str, ...]] = ("results.alternatives.language",)
    envelope: ClassVar[tuple[str, ...]] = ("message",)

    @staticmethod
    def claims(message: Message) -> bool:
        if (kind := _kind(message)) is None:
            return "job" in message and ("results" in message or "name" in first(message.get("words")))
        return (
            kind in _TRANSCRIPTS
            or kind in _OTHERS
            or kind in _TRANSLATIONS
            or (kind in ("Info", "Warning") and "reason" in message)
        )

    def decode(self, message: Message, topic: str) -> list[Update]:
        if (kind := _kind(message)) is None:
            return _job(load(message, Transcript).results if "results" in message else load(message, OldJob).results())
        if kind == "EndOfUtterance":
            return [Update(final=False, end_of_turn=True, channel=label(load(message, Transcript).channel))]
        if kind not in _TRANSCRIPTS:
            return [Update(new_session=True)] if kind == "RecognitionStarted" else []
        transcript, final = load(message, Transcript), kind == "AddTranscript"
        leading, entries = _entries(transcript.results)
        text = transcript.metadata.transcript if transcript.metadata else ""
        words = (
            listed(entries, text.lstrip().removeprefix(leading).strip()) if entries or not transcript.results else []
        )
        return [Update(words, final, channel=label(transcript.channel), attach=leading if final else "")]


def _kind(message: Message) -> object:
    if "message" not in message and "is_final" in message and "transcript" in inner(message, "metadata"):
        return "AddTranscript" if message["is_final"] else "AddPartialTranscript"  # the SDK's TranscriptResult
    return message.get("message")


def _job(results: list[Result]) -> list[Update]:
    channels: dict[str | None, list[Result]] = {}
    for result in results:
        channels.setdefault(label(result.channel), []).append(result)
    return finished_job({name: tidy(_entries(part)[1]) for name, part in channels.items()})


def _entries(results: list[Result]) -> tuple[str, list[Word]]:
    pieces = []
    for result in results:
        for best in result.alternatives[:1]:
            speaker = None if best.speaker == "UU" else label(best.speaker)  # UU: unidentified
            side = result.attaches_to or (side_of(best.content) if result.type == "punctuation" else "none")
            pieces.append((Word(best.content, result.start_time, result.end_time, None, speaker), side))
    return with_marks(pieces)
