"""AssemblyAI streaming v3."""

from typing import ClassVar

from msgspec import Struct, convert, structs

from streamseg.events import Update, Word
from streamseg.inputs.base import Count, Decoder, Message, Name, Time, label, split_words, tidy

_HOUSEKEEPING = ("Termination", "Heartbeat", "Silence", "Warning", "Error", "SpeakerRevision", "LLMGatewayResponse")


class Entry(Struct, gc=False):
    text: str
    start: Time
    end: Time
    speaker: Name = None


class Turn(Struct):
    turn_order: Count
    end_of_turn: bool = False
    transcript: str = ""
    words: list[Entry] = []
    speaker_label: Name = None


class AssemblyAI(Decoder):
    name: ClassVar[str] = "assemblyai"
    closed_turn: int | None = None

    @staticmethod
    def claims(message: Message) -> bool:
        kind = message.get("type")
        return kind in ("Turn", "Begin", "Termination") or (kind == "SpeechStarted" and "channel" not in message)

    @staticmethod
    def accepts(message: Message) -> bool:
        return message.get("type") in _HOUSEKEEPING

    def decode(self, message: Message, topic: str) -> list[Update]:
        if message["type"] != "Turn":
            if message["type"] in ("Begin", "Termination"):  # a new session counts its turns from 0 again
                self.closed_turn = None
            return []
        turn = convert(message, Turn)
        if turn.end_of_turn and turn.turn_order == self.closed_turn:
            return []  # the formatted copy of a turn that is already out
        words = [
            Word(entry.text, entry.start / 1000, entry.end / 1000, None, _speaker(entry.speaker, turn.speaker_label))
            for entry in turn.words
        ] or split_words(turn.transcript)
        if words and not turn.end_of_turn:
            words[-1] = structs.replace(words[-1], text=words[-1].text.removesuffix("—"))  # its sign for "unfinished"
        # Even words marked final may be reformatted when the turn ends, so the turn is one hypothesis.
        update = Update(tidy(words), final=turn.end_of_turn, end_of_turn=turn.end_of_turn)
        self.closed_turn = turn.turn_order if turn.end_of_turn else None
        return [update]


def _speaker(*names: str | int | None) -> str | None:
    return next((label(name) for name in names if name not in (None, "UNKNOWN")), None)
