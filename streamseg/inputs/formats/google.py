"""Google Cloud Speech-to-Text v1 and v2, streaming and finished, as its REST, Python and Node clients write them."""

from itertools import accumulate
from typing import ClassVar

from msgspec import Struct

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.base import (
    Decoder,
    Message,
    Name,
    Time,
    either_case,
    first,
    in_language,
    inner,
    label,
    load,
    named_language,
    seconds,
)
from streamseg.inputs.phrases import finished_job, listed, phrase
from streamseg.inputs.unknown import unless_missed
from streamseg.inputs.words import tidy, words_in
from streamseg.writing.joining import length_of
from streamseg.writing.spacing import has_unspaced


class Duration(Struct, gc=False):
    seconds: Time = 0
    nanos: Time = 0


class Entry(Struct, gc=False):
    word: str
    start_time: str | Duration | None = None
    end_time: str | Duration | None = None
    start_offset: str | Duration | None = None
    end_offset: str | Duration | None = None
    speaker_label: Name = None
    speaker_tag: Name = None

    def as_word(self) -> Word:
        start, end = _seconds(self.start_time or self.start_offset), _seconds(self.end_time or self.end_offset)
        if start is None and end is not None:
            start = 0.0  # zero values are left out
        text = self.word.partition("|")[0] if has_unspaced(self.word) else self.word  # in Japanese, its reading follows
        return Word(text, start, end, None, label(self.speaker_label or self.speaker_tag or None))


class Alternative(Struct):
    transcript: str = ""
    words: list[Entry] = []

    @property
    def diarised(self) -> bool:
        """If so, in v1 `words` repeats everything since the start of the audio."""
        return any(entry.speaker_tag or entry.speaker_label for entry in self.words[-1:])

    @property
    def said(self) -> int:
        """How many of the last entries the transcript stands for."""
        if not has_unspaced(self.transcript):
            return len(self.transcript.split())
        letters = sum(map(str.isalnum, self.transcript))
        sizes = accumulate(sum(map(str.isalnum, entry.as_word().text)) for entry in reversed(self.words))
        return next((count for count, size in enumerate(sizes, 1) if size >= letters), len(self.words))


class Result(Struct):
    alternatives: list[Alternative] = []
    is_final: bool = False
    channel_tag: Name = None

    @property
    def best(self) -> Alternative:
        return next(iter(self.alternatives), Alternative())


class Response(Struct):
    results: list[Result] = []


_CAMEL = either_case(Response, "camel")
_LIVE_KEYS = frozenset({"isFinal", "is_final", "stability"})
_RESULT_KEYS = _LIVE_KEYS | {"resultEndTime", "resultEndOffset", "languageCode", "channelTag"}
_RESULT_KEYS |= {"result_end_time", "result_end_offset", "language_code", "channel_tag"}
_BILLING_KEYS = frozenset({"totalBilledTime", "total_billed_time", "totalBilledDuration", "total_billed_duration"})


class Google(Decoder):
    name: ClassVar[str] = "google"
    envelope: ClassVar[tuple[str, ...]] = ("results", "metadata", "requestId", "request_id")

    @staticmethod
    def claims(message: Message) -> bool:
        response = _response(message)
        if "result_index" in response or "message" in response:  # Watson's and Speechmatics' results look alike
            return False
        result = first(response.get("results"))
        return (
            not _RESULT_KEYS.isdisjoint(result)
            or ("transcript" in first(result.get("alternatives")) and "final" not in result)
            or ("speechEventType" in response or "speech_event_type" in response or _billed(response))
            or (len(response) == 1 and isinstance(response.get("results"), list) and not response["results"])
            or any(str(file).startswith("gs://") for file in inner(response, "results"))
        )

    def decode(self, message: Message, topic: str) -> list[Update]:
        response = _response(message)
        if files := inner(response, "results"):
            return [update for file in files for update in self.decode(_file_response(inner(files, file)), topic)]
        sample = first(response.get("results"))
        best = first(sample.get("alternatives"))
        snake = any("_" in str(key) for key in (*sample, *first(best.get("words"))))
        results = load(response, Response if snake else _CAMEL).results
        # False is left out, so a finished job is told from an interim by what only finals have.
        settled = _billed(response) or "words" in best or "confidence" in best
        if results and settled and all(_LIVE_KEYS.isdisjoint(result) for result in response["results"]):
            updates = unless_missed(_job(results), message)
        elif any(result.best.diarised for result in results):  # it may only repeat earlier words
            updates = _live(results)
        else:
            updates = unless_missed(_live(results), message)
        return in_language(updates, named_language(response, ("results.languageCode", "results.language_code")))


def _billed(response: Message) -> bool:
    return not (_BILLING_KEYS.isdisjoint(response) and _BILLING_KEYS.isdisjoint(inner(response, "metadata")))


def _response(message: Message) -> Message:
    """The response in a long-running operation, or around a result that stands alone."""
    if "transcript" in first(message.get("alternatives")) and message.keys().isdisjoint(("is_partial", "final")):
        return {"results": [message]}
    return (inner(message, "response") if "name" in message or "done" in message else None) or message


def _file_response(file: Message) -> Message:
    """One file of a v2 batch."""
    inline = inner(file, "inlineResult") or inner(file, "inline_result") or file
    if "transcript" not in inline:
        cause = inner(file, "error").get("message") or "its transcript was written to Cloud Storage; give that file"
        raise InputError(f"a file of the Google batch has no words here: {cause!s:.200}")
    return inner(inline, "transcript") | {"totalBilledTime": ""}


def _live(results: list[Result]) -> list[Update]:
    updates: list[Update] = []
    guesses: dict[str | None, str] = {}  # the interim results of one response are pieces of one guess
    for result in results:
        channel = label(result.channel_tag or None)
        if result.is_final:
            updates.append(Update(_final_words(result.best), channel=channel))
        else:
            guesses[channel] = guesses.get(channel, "") + result.best.transcript
    return updates + [Update(words_in(text), False, channel=channel) for channel, text in guesses.items()]


def _job(results: list[Result]) -> list[Update]:
    channels: dict[str | None, list[Word]] = {}
    for result in results:
        best, words = result.best, channels.setdefault(label(result.channel_tag or None), [])
        if best.diarised and (not best.said or len(best.words) >= best.said + max(1, length_of(words) // 2)):
            words[:] = tidy([entry.as_word() for entry in best.words])  # all of them again, now with speakers
        else:
            words += phrase(best.transcript, tidy([entry.as_word() for entry in best.words]))
    if any(word.speaker for word in channels.get(None, ())):  # the repetition is not tagged with its channel
        channels = {None: channels[None]}
    return finished_job(channels)


def _final_words(best: Alternative) -> list[Word]:
    entries = best.words
    if best.diarised:
        entries = entries[max(0, len(entries) - best.said) :]
    return listed([entry.as_word() for entry in entries], best.transcript) or words_in(best.transcript)


def _seconds(duration: str | Duration | None) -> float | None:
    return round(duration.seconds + duration.nanos / 1e9, 9) if isinstance(duration, Duration) else seconds(duration)
