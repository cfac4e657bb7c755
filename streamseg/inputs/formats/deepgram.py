"""Deepgram: the live API, finished jobs, and Flux."""

from typing import ClassVar

from msgspec import Struct

from streamseg.events import Update, Word
from streamseg.inputs.base import Count, Decoder, Message, Name, Time, inner, label, load
from streamseg.inputs.phrases import finished_job, listed, with_times
from streamseg.limits import MAX_STREAMS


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
        return listed(words, self.transcript)


class Channel(Struct):
    alternatives: list[Transcript]

    def as_words(self) -> list[Word]:
        return self.alternatives[0].as_words() if self.alternatives else []


class Request(Struct):
    request_id: Name = None


class Results(Struct):
    channel: Channel
    channel_index: list[Count] = []
    is_final: bool = False
    metadata: Request | None = None


class UtteranceEnd(Struct):
    channel: list[Count] = []
    last_word_end: Time | None = None


class Job(Struct):
    channels: list[Channel]


class TurnInfo(Transcript):
    event: str = ""
    turn_index: Name = None
    audio_window_start: Time | None = None
    audio_window_end: Time | None = None


class Deepgram(Decoder):
    name: ClassVar[str] = "deepgram"
    language_at: ClassVar[tuple[str, ...]] = (
        "channel.alternatives.languages",
        "results.channels.alternatives.languages",
        "results.channels.detected_language",
    )
    envelope: ClassVar[tuple[str, ...]] = ("type",)
    request: Name = None
    latest: dict[str, float] = {}  # by channel, the middle of the last word heard

    @staticmethod
    def claims(message: Message) -> bool:
        kind = message.get("type")
        return (
            kind in ("Results", "UtteranceEnd", "Metadata")
            or (kind == "SpeechStarted" and "channel" in message)
            or "alternatives" in inner(message, "channel")
            or "channels" in inner(message, "results")
        )

    def decode(self, message: Message, topic: str) -> list[Update]:
        if (kind := message.get("type")) == "UtteranceEnd":
            return self._utterance_end(load(message, UtteranceEnd))
        if kind == "Metadata":  # it closes a session
            self.request, self.latest = None, {}
            return [Update(new_session=True)]
        if kind == "SpeechStarted":
            return []
        if "channel" not in message and "results" in message:
            channels = load(message["results"], Job).channels
            return finished_job({str(number): channel.as_words() for number, channel in enumerate(channels)})
        return self._results(load(message, Results))

    def _results(self, results: Results) -> list[Update]:
        words, channel = results.channel.as_words(), _channel(results.channel_index)
        request = (results.metadata and results.metadata.request_id) or self.request
        new_session = self.request not in (None, request)
        self.request = request
        if new_session or len(self.latest) > MAX_STREAMS:
            self.latest = {}
        if words and words[-1].start is not None and words[-1].end is not None:
            self.latest[channel or ""] = (words[-1].start + words[-1].end) / 2
        elif results.is_final:
            self.latest.pop(channel or "", None)
        return [Update(words, results.is_final, channel=channel, new_session=new_session)]

    def _utterance_end(self, end: UtteranceEnd) -> list[Update]:
        channel = _channel(end.channel)
        if end.last_word_end is not None and max(0, self.latest.get(channel or "", 0)) > end.last_word_end:
            return []  # stale: the next utterance has begun
        return [Update(final=False, end_of_turn=True, channel=channel)]  # not a final: one may come for an open interim


class Flux(Decoder):
    name: ClassVar[str] = "deepgram-flux"
    language_at: ClassVar[tuple[str, ...]] = ("languages",)
    envelope: ClassVar[tuple[str, ...]] = ("type",)

    @staticmethod
    def claims(message: Message) -> bool:
        return message.get("type") in ("TurnInfo", "Connected", "ConfigureSuccess")

    def decode(self, message: Message, topic: str) -> list[Update]:
        if message["type"] != "TurnInfo":
            return [Update(new_session=message["type"] == "Connected")]
        turn = load(message, TurnInfo)
        words, ended = turn.as_words(), turn.event == "EndOfTurn"
        if ended:
            words = with_times(words, turn.audio_window_start, turn.audio_window_end)
        return [Update(words, final=ended, end_of_turn=ended, utterance=label(turn.turn_index))]


def _channel(index_and_count: list[int]) -> str | None:
    return str(index_and_count[0]) if len(index_and_count) == 2 and index_and_count[1] > 1 else None
