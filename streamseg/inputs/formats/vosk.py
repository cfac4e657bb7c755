"""Vosk. Its bare finals, `{"text": ...}`, mean what they mean in the native format."""

from typing import ClassVar

from msgspec import Struct

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Time, first, load
from streamseg.inputs.phrases import listed
from streamseg.writing.spacing import has_unspaced


class Entry(Struct, gc=False):
    word: str
    start: Time | None = None
    end: Time | None = None


class Alternative(Struct):
    text: str = ""
    result: list[Entry] = []


class Result(Alternative):
    partial: str | None = None
    partial_result: list[Entry] = []
    alternatives: list[Alternative] = []


class Vosk(Decoder):
    name: ClassVar[str] = "vosk"

    @staticmethod
    def claims(message: Message) -> bool:
        if "result" in message and "text" in message:
            return isinstance(message["result"], list)
        return isinstance(message.get("partial"), str) or "text" in first(message.get("alternatives"))

    def accepts(self, message: Message) -> bool:
        return "text" in message and message.keys() <= {"text", "spk", "spk_frames", "stream", "seq"}

    def decode(self, message: Message, topic: str) -> list[Update]:
        result = load(message, Result)
        if result.partial is not None:
            return [Update(_words(result.partial, result.partial_result), final=False)]
        best = result.alternatives[0] if result.alternatives else result
        return [Update(_words(best.text, best.result))]


def _words(text: str, entries: list[Entry]) -> list[Word]:
    """It puts a space before every word, whatever the script."""
    return listed([Word(entry.word, entry.start, entry.end) for entry in entries], " " * has_unspaced(text) + text)
