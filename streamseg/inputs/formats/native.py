"""streamseg's own messages, and plain text."""

import re
from typing import ClassVar

from msgspec import Struct, convert

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, label, split_words, tidy

KEYS = frozenset({"text", "words", "final", "seq", "speaker", "end_of_turn", "stream"})
_BLANK_LINE = re.compile(r"\n\s*\n|\r[^\S\n]*\r|\r\n\s*\r")
_LINE_END = re.compile(r"[\r\n]+")


class NativeWord(Struct, gc=False):
    word: str
    start: Time | None = None
    end: Time | None = None
    pos: str | None = None
    speaker: Name = None


class NativeMessage(Struct, gc=False):
    text: str | None = None
    words: list[str | NativeWord] | None = None
    final: bool = True
    seq: int | None = None
    speaker: Name = None
    end_of_turn: bool = False


class Native(Decoder):
    name: ClassVar[str] = "native"

    @staticmethod
    def accepts(message: Message) -> bool:
        return not message or not KEYS.isdisjoint(message)

    def decode(self, message: Message, topic: str) -> list[Update]:
        native, words = convert(message, NativeMessage), None
        if native.words:  # with both keys, `text` is the same words without their times
            words = tidy(
                [
                    Word(item)
                    if isinstance(item, str)
                    else Word(item.word, item.start, item.end, item.pos, label(item.speaker))
                    for item in native.words
                ]
            )
        elif native.text is not None or native.words is not None:
            words = split_words(native.text or "")
        return [Update(words, native.final, native.end_of_turn, speaker=label(native.speaker))]


class Text(Decoder):
    name: ClassVar[str] = "text"


def text_updates(text: str, turn_per_line: bool) -> list[Update]:
    """Words between white space. A blank line, or with `turn_per_line` any line end, ends the turn."""
    *turns, rest = (_LINE_END if turn_per_line else _BLANK_LINE).split(text)
    return [*(Update(split_words(turn) or None, end_of_turn=True) for turn in turns), Update(split_words(rest) or None)]
