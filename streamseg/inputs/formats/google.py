"""Google Cloud Speech-to-Text v1 and v2, in camel or snake case."""

from math import isfinite
from typing import ClassVar

from msgspec import Struct, convert

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, either_case, label, split_words, tidy


class Entry(Struct, gc=False):
    word: str
    start_time: str | None = None
    end_time: str | None = None
    start_offset: str | None = None
    end_offset: str | None = None
    speaker_label: Name = None
    speaker_tag: int = 0


class Alternative(Struct):
    transcript: str = ""
    words: list[Entry] = []


class Result(Struct):
    alternatives: list[Alternative] = []
    is_final: bool = False
    channel_tag: int = 0


class Response(Struct):
    results: list[Result] = []


_CAMEL = either_case(Response, "camel")
_RESULT_KEYS = frozenset(
    {"isFinal", "resultEndTime", "resultEndOffset", "languageCode", "channelTag", "stability"}
    | {"is_final", "result_end_time", "result_end_offset", "language_code", "channel_tag"}
)
_RESPONSE_KEYS = ("speechEventType", "speech_event_type", "totalBilledTime", "total_billed_time")


class Google(Decoder):
    name: ClassVar[str] = "google"

    @staticmethod
    def claims(message: Message) -> bool:
        if message == {"results": []}:
            return True
        return not _RESULT_KEYS.isdisjoint(_first_result(message)) or any(key in message for key in _RESPONSE_KEYS)

    @staticmethod
    def accepts(message: Message) -> bool:
        return "error" in message or ("results" in message and message.keys().isdisjoint(("result_index", "message")))

    def decode(self, message: Message, topic: str) -> list[Update]:
        snake = any("_" in str(key) for key in _first_result(message))
        updates: list[Update] = []
        guesses: dict[str | None, str] = {}  # the interim results of one response are pieces of one guess
        for result in convert(message, Response if snake else _CAMEL).results:
            best, channel = next(iter(result.alternatives), Alternative()), label(result.channel_tag or None)
            if result.is_final:
                updates.append(Update(_final_words(best), channel=channel))
            else:
                guesses[channel] = guesses.get(channel, "") + best.transcript
        return updates + [Update(split_words(text), False, channel=channel) for channel, text in guesses.items()]


def _first_result(message: Message) -> Message:
    results = message.get("results")
    return results[0] if isinstance(results, list) and results and isinstance(results[0], dict) else {}


def _final_words(best: Alternative) -> list[Word]:
    plain = split_words(best.transcript)
    # With diarisation, `words` repeats everything since the start of the audio.
    diarised = any(entry.speaker_tag or entry.speaker_label for entry in best.words[-1:])
    entries = best.words[max(0, len(best.words) - len(plain)) :] if diarised else best.words
    words = []
    for entry in entries:
        start, end = _seconds(entry.start_time or entry.start_offset), _seconds(entry.end_time or entry.end_offset)
        if start is None and end is not None:
            start = 0.0  # zero values are left out
        words.append(Word(entry.word, start, end, None, label(entry.speaker_label or entry.speaker_tag or None)))
    return tidy(words) or plain


def _seconds(duration: str | None) -> float | None:
    if duration is None:
        return None
    try:
        if isfinite(seconds := float(duration.removesuffix("s"))):
            return seconds
    except ValueError:
        pass
    raise InputError(f"bad google message: {duration!r:.24} is not a time like '1.200s'")
