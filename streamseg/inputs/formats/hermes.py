"""Hermes, as Rhasspy and Snips speak it."""

from typing import Any, ClassVar

from msgspec import Struct

from streamseg.events import Origin, Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, label, load
from streamseg.inputs.phrases import respelled
from streamseg.inputs.words import tidy

ROOT = "hermes/"
FINAL = "hermes/asr/textCaptured"
PARTIAL = "hermes/asr/partialTextCaptured"
TOPICS = (FINAL, PARTIAL, "hermes/error/asr")


class Address(Struct):
    siteId: Name
    sessionId: Name = None


class Span(Struct):
    start: Time | None = None
    end: Time | None = None


class Token(Struct):
    value: str
    time: Span | None = None


class Captured(Struct):
    text: str
    tokens: list[Token] | None = None
    asrTokens: list[list[Token]] | None = None


def origin(message: dict[str, Any]) -> Origin:
    """All sites share one topic, so the message names its stream."""
    address = load(message, Address)
    site, session = label(address.siteId), label(address.sessionId)
    # Escaped, so that site "a/b" is not site "a" in session "b".
    name = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in (site or "", session) if part is not None)
    return Origin(name, labels={"siteId": site, "sessionId": session})


class Hermes(Decoder):
    name: ClassVar[str] = "hermes"
    language_at: ClassVar[tuple[str, ...]] = ("lang",)

    @staticmethod
    def claims(message: Message) -> bool:
        return "siteId" in message and "text" in message

    def decode(self, message: Message, topic: str) -> list[Update]:
        captured = load(message, Captured)
        tokens = captured.tokens or next(iter(captured.asrTokens or ()), [])
        timed = tidy([Word(token.value, token.time.start, token.time.end) for token in tokens if token.time])
        words = respelled(captured.text, timed)  # the text is the authority: Rhasspy may have changed its case
        final = not topic.endswith(PARTIAL.rpartition("/")[2])
        return [Update(words, final, end_of_turn=final)]
