"""Speechmatics realtime."""

from typing import ClassVar

from msgspec import Struct, convert

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, join_pieces, label

_KINDS = (
    "AddPartialTranscript",
    "AddTranscript",
    "EndOfUtterance",
    "EndOfTranscript",
    "RecognitionStarted",
    "AudioAdded",
)


class Alternative(Struct, gc=False):
    content: str
    speaker: Name = None


class Result(Struct):
    type: str = "word"
    start_time: Time | None = None
    end_time: Time | None = None
    alternatives: list[Alternative] = []
    attaches_to: str | None = None


class Transcript(Struct):
    results: list[Result] = []
    channel: Name = None


class Speechmatics(Decoder):
    name: ClassVar[str] = "speechmatics"

    @staticmethod
    def claims(message: Message) -> bool:
        return message.get("message") in _KINDS or (message.get("message") == "Info" and "reason" in message)

    @staticmethod
    def accepts(message: Message) -> bool:
        return isinstance(message.get("message"), str)

    def decode(self, message: Message, topic: str) -> list[Update]:
        kind = message["message"]
        if kind not in _KINDS[:3]:
            return []
        transcript = convert(message, Transcript)
        channel = label(transcript.channel)
        if kind == "EndOfUtterance":
            return [Update(final=False, end_of_turn=True, channel=channel)]
        leading, words = join_pieces(_pieces(transcript.results))
        final = kind == "AddTranscript"
        return [Update(words, final, channel=channel, attach=leading if final else "")]


def _pieces(results: list[Result]) -> list[Word]:
    pieces, glued = [], False
    for result in results:
        if result.alternatives:
            best = result.alternatives[0]
            attaches = result.attaches_to or ("previous" if result.type == "punctuation" else "none")
            space = "" if glued or attaches in ("previous", "both") else " "
            speaker = None if best.speaker == "UU" else label(best.speaker)  # UU: unidentified
            pieces.append(Word(space + best.content, result.start_time, result.end_time, None, speaker))
            glued = attaches in ("next", "both")
    return pieces
