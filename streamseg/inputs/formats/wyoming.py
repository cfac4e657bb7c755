"""Wyoming's transcript events: as maps with `data`, or as on the wire, where the data follows its header."""

from typing import ClassVar

from msgspec import Struct

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.base import Decoder, Message, inner, load
from streamseg.inputs.words import appended, words_in, worth_repeating

_TYPES = ("transcript-start", "transcript-chunk", "transcript-stop")


class Data(Struct):
    text: str


class Wyoming(Decoder):
    name: ClassVar[str] = "wyoming"
    language_at: ClassVar[tuple[str, ...]] = ("data.language", "language")
    envelope: ClassVar[tuple[str, ...]] = ("type",)
    awaited: str = ""  # the type of the event whose data comes next
    text: str = ""  # of the chunks so far
    sent: int = 0  # how much of it has gone out

    @staticmethod
    def claims(message: Message) -> bool:
        kind = message.get("type")
        return kind in _TYPES or "data_length" in message or (kind == "transcript" and "text" in inner(message, "data"))

    def accepts(self, message: Message) -> bool:
        return bool(self.awaited) and "type" not in message

    def decode(self, message: Message, topic: str) -> list[Update]:
        kind, data = (
            (str(message["type"])[:32], inner(message, "data")) if "type" in message else (self.awaited, message)
        )
        if message.get("data_length") and "text" not in data:
            self.awaited = kind
            return []
        text = load(data, Data).text if kind in ("transcript", "transcript-chunk", "error") else ""
        words, self.awaited = words_in(text), ""
        if kind == "error":
            raise InputError(f"the recogniser reports an error: {text:.300}")
        if kind == "transcript-chunk":
            return self._chunk(text)
        if kind == "transcript":
            self.text, self.sent = "", 0
            return [Update(words, end_of_turn=True)]
        if kind in ("transcript-start", "transcript-stop") and self.text:  # chunks that no transcript has closed
            updates, self.text, self.sent = [Update(words_in(self.text), end_of_turn=True)], "", 0
            return updates
        return []

    def _chunk(self, chunk: str) -> list[Update]:
        """Newer servers send the text so far, and older ones what is new. Nothing says which, but the text does."""
        opening, so_far = chunk.lstrip().casefold(), self.text[:64].lstrip().casefold()
        repeats = len(opening) > len(so_far) // 2 and opening.startswith(so_far[: len(so_far) // 2 + 1])
        # An appended piece starts with a space or a mark, or is the rest of one word.
        replaces = repeats or (chunk[:1].isalnum() and " " in chunk.strip() and not self.text[-1:].isspace())
        self.text = appended("" if replaces else self.text, chunk)
        if not replaces and not worth_repeating(self.text, self.sent):
            return []
        self.sent = len(self.text)
        return [Update(words_in(self.text), final=False)]

    @property
    def holding(self) -> bool:
        return len(self.text) > self.sent

    def flush(self) -> list[Update]:
        updates, self.sent = [Update(words_in(self.text), final=False)] if self.holding else [], len(self.text)
        return updates
