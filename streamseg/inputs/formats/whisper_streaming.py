"""ÚFAL's whisper_streaming (lines of columns) and SimulStreaming (JSON)."""

import re
from typing import ClassVar

from msgspec import Struct

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Layout, Message, Time, first, load
from streamseg.inputs.words import check_length, join_pieces, spread, words_in

# Only the emission time has decimals, which tells the two layouts apart when the text starts with a digit.
LINE = re.compile(r"\s*(?P<emission>\d+\.\d+\s+)?(?P<begin>\d{1,15})\s+(?P<end>\d{1,15})(?:\s(?P<text>.*))?", re.ASCII)


class Piece(Struct):
    text: str = ""
    start: Time | None = None
    end: Time | None = None


class Output(Piece):
    words: list[Piece] = []


class WhisperStreaming(Decoder):
    name: ClassVar[str] = "whisper-streaming"
    layout: ClassVar[Layout] = "lines"
    spaced: bool = False  # its backend starts each word with a space, so text without one goes on with the last

    def decode_text(self, text: str) -> list[Update]:
        updates, spaced = [], self.spaced
        for line in filter(str.strip, text.splitlines()):
            columns = LINE.fullmatch(line)
            if not columns:
                raise InputError("not a whisper_streaming line: expected [emission] begin end text")
            said = columns["text"] or ""
            rest = join_pieces([Word(said)])[0] if spaced else said[: len(said) - len(said.lstrip(",.?!;:"))]
            check_length(rest)
            words = spread(words_in(said[len(rest) :]), int(columns["begin"]) / 1000, int(columns["end"]) / 1000)
            updates.append(Update(words, attach=rest))
            spaced |= said.startswith(" ")
        self.spaced = spaced
        return updates


class SimulStreaming(Decoder):
    name: ClassVar[str] = "simulstreaming"

    @staticmethod
    def claims(message: Message) -> bool:
        return "emission_time" in message or ("tokens" in message and "tokens" in first(message.get("words")))

    def accepts(self, message: Message) -> bool:
        return "is_final" in message

    def decode(self, message: Message, topic: str) -> list[Update]:
        output = load(message, Output)
        leading, words = join_pieces(
            Word(piece.text, piece.start, piece.end, rough=True) for piece in output.words or [output]
        )
        return [Update(words or None, attach=leading)]
