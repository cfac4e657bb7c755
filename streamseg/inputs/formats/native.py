"""streamseg's own messages, and plain text."""

import re
from contextlib import suppress
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Layout, Message, Name, Time, label, load, named_language, seconds
from streamseg.inputs.phrases import in_seconds, listed, with_times
from streamseg.inputs.words import words_in
from streamseg.limits import MAX_NAME_CHARS

KEYS = frozenset({"text", "words", "final", "seq", "speaker", "end_of_turn", "stream", "language"})
LOOKS_PARTIAL = (
    "the message looks like a partial of an unknown recogniser, whose words would come out twice; "
    'send it with "final": false, or name the key of its words with --text-key, or its format with --format'
)
_UTTERANCE_KEYS = ("utterance_id", "segment_id", "result_id", "turn_id", "start")
_BLANK_LINE = re.compile(r"\n\s*\n|\r[^\S\n]*\r|\r\n\s*\r")
_LINE_END = re.compile(r"[\r\n]+")


class NativeWord(Struct, gc=False):
    word: str
    start: Time | None = None
    end: Time | None = None
    pos: Annotated[str, Meta(max_length=MAX_NAME_CHARS)] | None = None
    speaker: Name = None


class NativeMessage(Struct, gc=False):
    text: str | None = None
    words: list[str | NativeWord] | None = None
    final: bool = True
    seq: int | None = None
    speaker: Name = None
    end_of_turn: bool = False


class Span(Struct, gc=False):
    start: Time | None = None
    end: Time | None = None
    duration: Time | None = None


class Native(Decoder):
    name: ClassVar[str] = "native"
    utterance: str = ""  # how the last message named its utterance, in keys that are not ours
    text: str = ""  # and what it said

    def decode(self, message: Message, topic: str) -> list[Update]:
        native, words = load(message, NativeMessage), None
        if native.words:  # with both keys, `text` is the same words without their times
            words = listed(
                [
                    Word(item)
                    if isinstance(item, str)
                    else Word(item.word, item.start, item.end, item.pos, label(item.speaker))
                    for item in native.words
                ],
                native.text or "",
            )
        elif native.text is not None or native.words is not None:
            words = words_in(native.text or "")
        if words and native.final and not KEYS.issuperset(message):
            words = _within_span(words, message)
            if "final" not in message:
                self._refuse_growth(message, " ".join([word.text for word in words]))
        language = named_language(message, ("language",)) if "language" in message else None
        return [Update(words, native.final, native.end_of_turn, speaker=label(native.speaker), language=language)]

    def _refuse_growth(self, message: Message, text: str) -> None:
        """Text that grows within one utterance is a partial, though no flag says so."""
        utterance = next((f"{key} {message[key]!s:.64}" for key in _UTTERANCE_KEYS if key in message), "")
        if utterance and utterance == self.utterance and text.startswith(self.text + " "):
            raise InputError(LOOKS_PARTIAL)
        self.utterance, self.text = utterance, text[:MAX_NAME_CHARS] if utterance else ""


def _within_span(words: list[Word], message: Message) -> list[Word]:
    if "start" not in message:
        return words
    span = load({key: _time(message.get(key)) for key in ("start", "end", "duration")}, Span)
    if span.start is None or (span.end is None and span.duration is None):
        return words
    timed = with_times(words, span.start, span.start + (span.duration or 0) if span.end is None else span.end)
    return in_seconds(timed) if all(word.start is None for word in words) else timed


def _time(value: Any) -> Any:
    """A `start` that is a date, or anything else but a time, is a field that we do not use."""
    if isinstance(value, str):
        with suppress(InputError):
            return seconds(value)
    return None if isinstance(value, str | bool | dict | list) else value


class Text(Decoder):
    name: ClassVar[str] = "text"
    layout: ClassVar[Layout] = "words"


def text_updates(text: str, turn_per_line: bool, touches: bool = False) -> list[Update]:
    """Plain speech. A blank line, or with `turn_per_line` any line end, ends the turn."""
    if "\n" not in text and "\r" not in text:
        return [Update(words_in(text, touches) or None)]
    first, *later = (_LINE_END if turn_per_line else _BLANK_LINE).split(text)
    updates = [Update(words_in(first, touches) or None)]
    for turn in later:
        updates[-1].end_of_turn = True
        updates.append(Update(words_in("\n" + turn) or None))
    return updates
