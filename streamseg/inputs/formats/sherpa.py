"""sherpa-onnx: the streaming C++ server, the Python sample server that sends only text, and offline results."""

from typing import ClassVar

from msgspec import Struct

from streamseg.events import Update, Word
from streamseg.inputs.base import Count, Decoder, Message, Time, load
from streamseg.inputs.phrases import respelled
from streamseg.inputs.words import join_pieces

TOKEN_MS = 200  # it gives one instant per token, so a word's end is a guess


class Result(Struct):
    text: str
    segment: Count | None = None  # an offline result has none
    tokens: list[str] = []
    timestamps: list[Time] = []
    start_time: Time = 0
    is_final: bool | None = None


class Sherpa(Decoder):
    name: ClassVar[str] = "sherpa-onnx"
    language_at: ClassVar[tuple[str, ...]] = ("lang",)
    segment: int = 0
    guess: list[Word] = []
    closed_text: str = ""  # the final that closed `segment`; the server may repeat it

    @staticmethod
    def claims(message: Message) -> bool:
        return "text" in message and ("segment" in message or "timestamps" in message)

    def decode(self, message: Message, topic: str) -> list[Update]:
        result = load(message, Result)
        words = _words(result)
        if result.segment is None and result.is_final is None:
            # Each has a clock of its own, so the same words again would otherwise pass for a repeated final.
            repeats, self.closed_text = result.text == self.closed_text, result.text
            return [Update(words, new_session=repeats)]
        segment, final = result.segment or 0, bool(result.is_final)
        if segment == self.segment and result.text and result.text == self.closed_text:
            return []
        updates = [Update(self.guess, utterance=str(self.segment))] if segment != self.segment and self.guess else []
        self.segment = segment
        self.guess, self.closed_text = ([], result.text) if final else (words, "")
        return [*updates, Update(words, final, utterance=str(segment))]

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
    return respelled(result.text, join_pieces(pieces)[1])  # the text is the authority: it may have been normalised
