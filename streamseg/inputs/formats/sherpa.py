"""sherpa-onnx streaming: the C++ server, and the Python sample server that sends only text."""

from typing import ClassVar

from msgspec import Struct, convert

from streamseg.events import Update, Word
from streamseg.inputs.base import Count, Decoder, Message, Time, join_pieces, respelled, split_words

TOKEN_MS = 200  # it gives one instant per token, so a word's end is a guess


class Result(Struct):
    text: str
    segment: Count = 0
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
    tokens = [token.replace("▁", " ") if index else " " + token for index, token in enumerate(result.tokens)]
    starts = [round(1000 * (result.start_time + instant)) for instant in result.timestamps]
    pieces = (
        Word(token, ms / 1000, (ms + TOKEN_MS) / 1000, rough=True) for token, ms in zip(tokens, starts, strict=False)
    )
    words = split_words(result.text)  # the text is the authority: it may have been normalised
    return respelled(join_pieces(pieces)[1], words) or words
