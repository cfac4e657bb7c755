"""Lists of timed segments, as the Whisper family and most other tools write them.

That is Whisper, WhisperX, faster-whisper, whisper-timestamped, whisper.cpp, Transformers, the hosted
APIs and YouTube's transcript lists. They differ only in the names of their keys.
"""

import re
from itertools import pairwise
from typing import Any, ClassVar

from msgspec import Struct, field, structs

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.base import (
    Decoder,
    Message,
    Name,
    Time,
    first,
    in_language,
    inner,
    label,
    load,
    named_language,
    seconds,
)
from streamseg.inputs.formats import assemblyai
from streamseg.inputs.phrases import continues, in_seconds, phrase, until_the_next, with_speakers
from streamseg.inputs.unknown import carries_words, is_partial
from streamseg.inputs.words import join_pieces, tidy, words_in
from streamseg.writing.joining import join_words
from streamseg.writing.spacing import has_unspaced

_LISTS = ("segments", "chunks", "transcription", "snippets")
_TIME_KEYS = frozenset({"start", "start_time", "offset", "offsets", "timestamp"})
_MESSAGE_KEYS = frozenset({"final", "end_of_turn", "meta", "type", "segment", "emission_time", "siteId", "is_final"})
_SPECIAL_TOKEN = re.compile(r"\[_\w+\]|<\|[^|]*\|>")


class Offsets(Struct, gc=False):
    start: Time | None = field(default=None, name="from")
    end: Time | None = field(default=None, name="to")


class Entry(Struct):
    """A word, or a segment without its words."""

    word: str | None = None
    text: str | None = None
    start: Time | str | None = None
    end: Time | str | None = None
    start_time: Time | str | None = None
    end_time: Time | str | None = None
    offset: Time | None = None
    duration: Time | None = None
    # Transformers' start and end. A union of a tuple and a bounded number would crash msgspec's garbage collection.
    timestamp: list[Time | None] | float | str | None = None
    offsets: Offsets | None = None  # whisper.cpp, in milliseconds
    speaker: Name = None
    speaker_id: Name = None

    @property
    def said(self) -> str | None:
        return self.word if self.text is None else self.text

    @property
    def who(self) -> str | None:
        name = self.speaker_id if self.speaker is None else self.speaker
        return None if name == "?" else label(name)

    def span(self) -> tuple[float | None, float | None]:
        if self.offsets:
            start, end = self.offsets.start, self.offsets.end
            return start and start / 1000, end and end / 1000
        if isinstance(self.timestamp, list) and len(self.timestamp) == 2:
            return self.timestamp[0], self.timestamp[1]
        start = seconds(next((time for time in (self.start, self.start_time, self.offset) if time is not None), None))
        end = seconds(self.end_time if self.end is None else self.end)
        return start, end if end is not None or start is None or self.duration is None else start + self.duration


class Part(Entry):
    words: list[Entry] = []
    speaker_turn_next: bool = False


class CppPart(Part):
    tokens: list[Entry] = []


class Document(Part):
    segments: list[Part] = []
    chunks: list[Part] = []
    snippets: list[Part] = []
    transcription: list[CppPart] | str = []


class Whisper(Decoder):
    name: ClassVar[str] = "whisper"

    @staticmethod
    def claims(message: Message) -> bool:
        if "uid" in message or "final" in message or assemblyai.is_job(message):
            return False
        if any(isinstance(message.get(key), list) for key in _LISTS):
            return "message" not in message and not is_partial(message)  # another recogniser's live events
        if "emission_time" in message:
            return False
        if "text" not in message:
            return "text" in first(message.get("words")) and "type" not in message
        telling = "avg_logprob" in message or {"language", "duration"} <= message.keys() or _has_its_words(message)
        return telling and not is_partial(message)

    def decode(self, message: Message, topic: str) -> list[Update]:
        parts = _parts(message)
        spans = [part.span() for part in parts]
        # Only captions have a duration and no end.
        ends = until_the_next(spans) if parts[0].duration and parts[0].end is None else [end for _, end in spans]
        words: list[Word] = []
        turn_ends = []
        pieces = _are_pieces(parts)
        for part, (start, _), end in zip(parts, spans, ends, strict=True):
            fresh = phrase(part.said or "", _timed_words(part), start, end, part.who)
            if pieces and words and fresh and continues(words[-1].text, part.said or ""):
                rest = fresh.pop(0)
                words[-1:] = tidy([structs.replace(words[-1], text=words[-1].text + rest.text, end=rest.end)])
            words += fresh
            if part.speaker_turn_next:
                turn_ends.append(len(words))
        words = in_seconds(with_speakers(words, None))
        turns = [Update(tidy(words[a:b]), end_of_turn=True) for a, b in pairwise([0, *turn_ends])]
        return in_language([*turns, Update(tidy(words[turn_ends[-1] if turn_ends else 0 :]))], _language(message))


def _language(message: Message) -> str | None:
    """A translation is in English, whichever language it names."""
    if message.get("task") == "translate" or inner(message, "params").get("translate"):
        return "en"
    return named_language(message, ("language_code", "language", "result.language"))


def _parts(message: Message) -> list[Part]:
    document = load(message, Document)
    key = next((key for key in _LISTS if isinstance(message.get(key), list) and message[key]), None)
    parts: list[Part] = getattr(document, key) if key else []
    if document.words or not key:  # the hosted API lists its words beside its segments
        text = document.text or join_words([word for part in parts for word in words_in(part.said or "")])
        if not text and isinstance(document.transcription, str):
            text = document.transcription
        return [structs.replace(document, text=text)]
    wordless = [number for number, part in enumerate(parts) if part.said is None and not part.words]
    for number in wordless:
        if len(wordless) == len(parts) or carries_words(message[key][number]):
            raise InputError(f"segment {number + 1} has no `text` or `words`; rename the key that holds its words")
    return parts


def are_segments(items: list[Message]) -> bool:
    """Whether an array holds timed segments or words, and no message with a meaning of its own."""
    return any("text" in item or "word" in item for item in items) and all(
        not _TIME_KEYS.isdisjoint(item) and _MESSAGE_KEYS.isdisjoint(item) and not is_partial(item) for item in items
    )


def _are_pieces(parts: list[Part]) -> bool:
    """Whether segments may start within a word, as when they are single tokens or cut to a length."""
    spaced = sum((part.said or "").startswith(" ") for part in parts)
    return 2 * spaced >= len(parts) and (
        parts[0].offsets is not None or all(len((p.said or "").split()) < 2 for p in parts)
    )


def _has_its_words(message: Message) -> bool:
    """Whether `words` is a recogniser's list, which a native message's is not."""
    word: dict[str, Any] = first(message.get("words"))
    if "text" in word:
        return "tokens" not in word  # SimulStreaming's have
    return (
        "start" in message
        and "end_of_turn" not in message
        and ("probability" in word or str(word.get("word")).startswith(" "))
    )


def _timed_words(part: Part) -> list[Word]:
    entries = [part] if has_unspaced(part.word or "") else part.words  # in a list of words, each is its own entry
    if isinstance(part, CppPart):
        entries = [token for token in part.tokens if token.offsets and not _SPECIAL_TOKEN.fullmatch(token.said or "")]
    words = [Word(entry.said or "", *entry.span(), None, entry.who) for entry in entries]
    if any(word.text.startswith(" ") and word.text.strip() for word in words):  # then ".50" continues " $3"
        return join_pieces([structs.replace(words[0], text=" " + words[0].text), *words[1:]])[1]
    return tidy(words)
