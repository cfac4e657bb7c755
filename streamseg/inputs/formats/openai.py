"""OpenAI realtime transcription. Items may complete out of order, so later ones wait their turn."""

from itertools import dropwhile
from typing import ClassVar

from msgspec import Struct, convert

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.base import Decoder, Message, Name, Time, split_words, spread
from streamseg.limits import MAX_PAYLOAD_BYTES

_TRANSCRIPTION = "conversation.item.input_audio_transcription."
_BUFFER = "input_audio_buffer."
MAX_WAITING_ITEMS = 8  # past this, the oldest item is taken as it stands


class ServerEvent(Struct):
    item_id: Name
    delta: str = ""
    transcript: str = ""
    audio_start_ms: Time | None = None
    audio_end_ms: Time | None = None


class Item(Struct):
    text: str = ""
    expected: bool = False  # a transcript is on its way
    done: bool = False
    start: float | None = None
    end: float | None = None

    def update(self, final: bool) -> Update:
        words = split_words(self.text)
        return Update(spread(words, self.start, self.end) if final else words, final)


class OpenAI(Decoder):
    name: ClassVar[str] = "openai"
    items: dict[str, Item] = {}  # in the order spoken

    @staticmethod
    def claims(message: Message) -> bool:
        kind = message.get("type")
        return isinstance(kind, str) and kind.startswith(
            ("conversation.", _BUFFER, "session.", "transcription_session.")
        )

    @staticmethod
    def accepts(message: Message) -> bool:
        return "type" in message and "event_id" in message

    def decode(self, message: Message, topic: str) -> list[Update]:
        kind = str(message["type"]).removeprefix(_TRANSCRIPTION).removeprefix(_BUFFER)
        if kind not in ("speech_started", "speech_stopped", "committed", "delta", "completed", "failed"):
            return []
        event = convert(message, ServerEvent)
        key = str(event.item_id)
        item = self.items.get(key) or Item()
        text = event.transcript if kind == "completed" else item.text + event.delta
        if len(text) > MAX_PAYLOAD_BYTES:
            raise InputError(f"an item's text is longer than the limit of {MAX_PAYLOAD_BYTES} characters")
        split_words(text)  # refuses an overlong word before it is kept
        item.text, item.done = text, item.done or kind in ("completed", "failed")
        item.start = item.start if event.audio_start_ms is None else event.audio_start_ms / 1000
        item.end = item.end if event.audio_end_ms is None else event.audio_end_ms / 1000
        item.expected |= kind not in ("speech_started", "speech_stopped")
        if kind == "committed":  # earlier speech that was never committed will never complete
            self.items = dict(dropwhile(lambda entry: not entry[1].expected, self.items.items()))
        self.items[key] = item
        return self._ready()

    def _ready(self) -> list[Update]:
        updates: list[Update] = []
        for key, item in list(self.items.items()):
            if not item.done and len(self.items) <= MAX_WAITING_ITEMS:
                return [*updates, item.update(final=False)]
            updates.append(self.items.pop(key).update(final=True))
        return updates

    def flush(self) -> list[Update]:
        items, self.items = self.items, {}
        return [item.update(final=True) for item in items.values()]
