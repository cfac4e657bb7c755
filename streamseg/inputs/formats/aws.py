"""AWS Transcribe streaming, as on the wire or in the Python SDK's snake case."""

from typing import ClassVar

from msgspec import Struct, convert, structs

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Message, Name, Time, either_case, label, split_words, tidy


class Item(Struct, gc=False):
    content: str
    item_type: str = "pronunciation"
    start_time: Time | None = None
    end_time: Time | None = None
    speaker: Name = None


class Alternative(Struct):
    transcript: str = ""
    items: list[Item] | None = None


class Result(Struct):
    is_partial: bool = False
    channel_id: Name = None
    alternatives: list[Alternative] = []


class Transcript(Struct):
    results: list[Result]


class TranscriptEvent(Struct):
    transcript: Transcript


_WIRE = either_case(TranscriptEvent, "pascal", {"item_type": "Type"})


class Aws(Decoder):
    name: ClassVar[str] = "aws"

    @staticmethod
    def claims(message: Message) -> bool:
        return isinstance(message.get("Transcript") or message.get("transcript"), dict) or "TranscriptEvent" in message

    def decode(self, message: Message, topic: str) -> list[Update]:
        event = convert(message.get("TranscriptEvent", message), TranscriptEvent if "transcript" in message else _WIRE)
        return [
            Update(_words(result), not result.is_partial, channel=label(result.channel_id))
            for result in event.transcript.results
            if result.alternatives
        ]


def _words(result: Result) -> list[Word]:
    best, words = result.alternatives[0], list[Word]()
    if not best.items:
        return split_words(best.transcript)
    # A partial's last full stop is only there because the partial ends.
    items = best.items[:-1] if result.is_partial and best.items[-1].item_type == "punctuation" else best.items
    for item in items:
        if item.item_type != "punctuation":
            words.append(Word(item.content, item.start_time, item.end_time, None, label(item.speaker)))
        elif words:
            words[-1] = structs.replace(words[-1], text=words[-1].text + item.content)
    return tidy(words)
