"""sherpa-onnx streaming: the C++ server, and the Python sample server that sends only text."""

from typing import ClassVar

from msgspec import Struct, convert

from streamseg.asr.base import Decoder, Message, Time, join_pieces, split_words
from streamseg.events import Update, Word

TOKEN_SECONDS = 0.2  # it gives one instant per token, so a word's end is a guess


class Result(Struct):
    text: str
    segment: int = 0
    tokens: list[str] = []
    timestamps: list[Time] = []
    start_time: Time = 0
    is_final: bool = False


class Sherpa(Decoder):
    name: ClassVar[str] = "sherpa-onnx"
    segment: int = 0
    guess: list[Word] = []
    closed_text: str = ""  # the final that closed `segment`; the server may repeat it

    @staticmethod
    def claims(message: Message) -> bool:
        return "text" in message and ("segment" in message or "timestamps" in message)

    def decode(self, message: Message, topic: str) -> list[Update]:
        result = convert(message, Result)
        words = _words(result)
        if result.segment == self.segment and result.text and result.text == self.closed_text:
            return []
        updates = [Update(self.guess)] if result.segment != self.segment and self.guess else []
        self.segment = result.segment
        self.guess, self.closed_text = ([], result.text) if result.is_final else (words, "")
        return [*updates, Update(words, result.is_final)]

    def decode_text(self, text: str) -> list[Update] | None:
        if text.strip() != "Done!":
            return None
        guess, self.guess, self.closed_text = self.guess, [], ""
        return [Update(guess or None)]


def _words(result: Result) -> list[Word]:
    words = split_words(result.text)
    starts = [round(result.start_time + instant, 3) for instant in result.timestamps]
    pieces = [
        Word(token.replace("▁", " "), start, round(start + TOKEN_SECONDS, 3), rough=True)
        for token, start in zip(result.tokens, starts, strict=False)
    ]
    if pieces:
        pieces[0].text = " " + pieces[0].text
    _, timed = join_pieces(pieces)
    if len(timed) == len(words):  # the text is the authority: it may have been normalised
        for word, other in zip(words, timed, strict=True):
            word.start, word.end, word.rough = other.start, other.end, True
    return words
