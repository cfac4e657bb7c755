"""Azure Speech: its Recognizing and Recognized results, also when translating, and batch and fast transcriptions."""

from typing import ClassVar

from msgspec import Struct

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, first, inner, label, load
from streamseg.inputs.phrases import finished_job, phrase
from streamseg.inputs.unknown import unless_missed
from streamseg.inputs.words import spread, tidy, words_in

TICKS_PER_SECOND = 10_000_000
# In the order of the JavaScript SDK, which writes their numbers.
_STATUSES = ["Success", "NoMatch", "InitialSilenceTimeout", "BabbleTimeout", "Error", "EndOfDictation"]
_STATUSES += ["TooManyRequests", "BadRequest", "Forbidden"]
_FAILURES = ("Error", "TooManyRequests", "BadRequest", "Forbidden")

Times = tuple[float | None, float | None]


def _times(offset: float | None, duration: float, per_second: int = TICKS_PER_SECOND) -> Times:
    return (None, None) if offset is None else (offset / per_second, (offset + duration) / per_second)


class Entry(Struct, gc=False):
    Word: str = ""
    Offset: Time | None = None
    Duration: Time = 0


class Candidate(Struct):
    Display: str = ""
    Lexical: str = ""
    Words: list[Entry] = []
    DisplayWords: list[Entry] = []


class Result(Entry):
    Text: str = ""
    RecognitionStatus: str | int | None = None
    DisplayText: str = ""
    NBest: list[Candidate] = []
    SpeakerId: Name = None
    Channel: int = 0


class JobEntry(Struct):
    """A word or a phrase. Batch jobs count in ticks, and fast ones in milliseconds."""

    word: str = ""
    displayText: str = ""
    text: str = ""
    offsetInTicks: Time | None = None
    durationInTicks: Time = 0
    offsetMilliseconds: Time | None = None
    durationMilliseconds: Time = 0

    def times(self) -> Times:
        if self.offsetInTicks is None:
            return _times(self.offsetMilliseconds, self.durationMilliseconds, 1000)
        return _times(self.offsetInTicks, self.durationInTicks)


class JobCandidate(Struct):
    display: str = ""
    lexical: str = ""
    words: list[JobEntry] = []
    displayWords: list[JobEntry] = []


class JobPhrase(JobEntry):
    channel: Name = None
    speaker: Name = None
    words: list[JobEntry] = []
    nBest: list[JobCandidate] = []

    def as_words(self) -> list[Word]:
        best = next(iter(self.nBest), JobCandidate(self.text, words=self.words))
        timed = [Word(e.displayText or e.word or e.text, *e.times()) for e in best.displayWords or best.words]
        return phrase(best.display or best.lexical, tidy(timed), *self.times(), label(self.speaker))


class Job(Struct):
    recognizedPhrases: list[JobPhrase] = []
    phrases: list[JobPhrase] = []


class Azure(Decoder):
    name: ClassVar[str] = "azure"
    language_at: ClassVar[tuple[str, ...]] = (
        "PrimaryLanguage.Language",
        "SpeechPhrase.PrimaryLanguage.Language",
        "recognizedPhrases.locale",
        "phrases.locale",
    )
    envelope: ClassVar[tuple[str, ...]] = ("Offset", "context")

    @staticmethod
    def claims(message: Message) -> bool:
        live = (
            "RecognitionStatus" in message or "SpeechPhrase" in message or ("Text" in message and "Offset" in message)
        )
        return live or _is_job(message)

    def decode(self, message: Message, topic: str) -> list[Update]:
        if _is_job(message):
            return unless_missed(_job(load(message, Job)), message)
        result = load(inner(message, "SpeechPhrase") or message, Result)
        channel, speaker, status = label(result.Channel or None), label(result.SpeakerId), result.RecognitionStatus
        speaker = None if speaker == "Unknown" else speaker
        if status is None:
            words = spread(words_in(result.Text), None, None, speaker)
            return unless_missed([Update(words, False, channel=channel)], message)
        if isinstance(status, int) and 0 <= status < len(_STATUSES):
            status = _STATUSES[status]
        if status in _FAILURES:
            raise InputError(f"the recogniser reports an error: {status}")
        best = next(iter(result.NBest), Candidate())
        timed = tidy(
            [Word(entry.Word, *_times(entry.Offset, entry.Duration)) for entry in best.DisplayWords or best.Words]
        )
        text = result.DisplayText or best.Display or result.Text or best.Lexical
        words = phrase(text, timed, *_times(result.Offset, result.Duration), speaker)
        # The other statuses say nothing about an open partial, so its words are kept.
        updates = [Update(words, channel=channel)] if words or status in ("Success", "NoMatch") else []
        return unless_missed(updates, message)


def _is_job(message: Message) -> bool:
    return (
        "recognizedPhrases" in message
        or "combinedPhrases" in message
        or "offsetMilliseconds" in first(message.get("phrases"))
    )


def _job(job: Job) -> list[Update]:
    channels: dict[str | None, list[Word]] = {}
    for part in sorted(job.recognizedPhrases or job.phrases, key=lambda part: part.times()[0] or 0):
        channels.setdefault(label(part.channel), []).extend(part.as_words())
    return finished_job(channels)
