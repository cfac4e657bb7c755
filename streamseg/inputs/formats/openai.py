"""OpenAI: realtime transcription and translation, and the streamed transcription of a file.

Realtime items may complete out of order, so later ones wait their turn in `items`. One that holds
others up is closed as it stands. It moves to `released`, and if more of it comes, it joins the queue
again with the words that it has not yet given.
"""

from itertools import dropwhile
from typing import ClassVar

from msgspec import Struct

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.fragments import last_blank
from streamseg.inputs.base import Decoder, Message, Name, Time, inner, label, load
from streamseg.inputs.matching import unsaid
from streamseg.inputs.phrases import phrase
from streamseg.inputs.words import appended, join_pieces, words_in, worth_repeating
from streamseg.limits import MAX_PAYLOAD_BYTES
from streamseg.writing.joining import join_words

MAX_WAITING_ITEMS = 8  # past this, the oldest item is taken as it stands
REMEMBERED_ITEMS = 16

_FILE = "transcript.text."
_TRANSLATION = "session.input_transcript.delta"  # the words as spoken: never revised, and never completed
_WORDS_UNDER = {"delta": "delta", "segment": "text", "completed": "transcript", "done": "text"}
_PREFIXES = ("conversation.", "input_audio_buffer.", "session.", "transcription_session.", _FILE)
_STEPS = {
    **{f"input_audio_buffer.{step}": step for step in ("speech_started", "speech_stopped", "committed")},
    **{f"conversation.item.input_audio_transcription.{s}": s for s in ("delta", "segment", "completed", "failed")},
    f"{_FILE}delta": "delta",
    f"{_FILE}segment": "segment",
    f"{_FILE}done": "completed",
}


class ServerEvent(Struct):
    item_id: Name = ""  # a file has one item, without a name
    delta: str = ""
    transcript: str = ""
    text: str = ""
    speaker: Name = None
    start: Time | None = None
    end: Time | None = None
    audio_start_ms: Time | None = None
    audio_end_ms: Time | None = None


class Item(Struct):
    text: str = ""
    expected: bool = False  # a transcript is on its way
    done: bool = False
    start: float | None = None
    end: float | None = None
    segments: list[Word] = []  # final words that come before `text`, and are not yet out
    segmented: bool = False
    given: str = ""  # its words that are final, which its completion will repeat
    sent: int = 0  # how much of `text` has gone out as a partial


class OpenAI(Decoder):
    name: ClassVar[str] = "openai"
    language_at: ClassVar[tuple[str, ...]] = (
        "languages.code",
        "session.audio.input.transcription.language",
        "session.input_audio_transcription.language",
    )
    envelope: ClassVar[tuple[str, ...]] = ("event_id",)
    items: dict[str, Item] = {}  # in the order spoken
    released: dict[str, Item] = {}  # the latest that were closed before they completed
    completed: str = ""  # the latest that has completed
    blank: str = ""  # the white space that a translation's last delta ended with

    @staticmethod
    def claims(message: Message) -> bool:
        kind = message.get("type")
        # A response's transcript is the assistant's speech.
        return isinstance(kind, str) and (
            kind.startswith(_PREFIXES) or (kind.startswith("response.") and "event_id" in message)
        )

    def decode(self, message: Message, topic: str) -> list[Update]:
        kind = message["type"]
        if kind in ("session.created", "transcription_session.created"):
            updates, self.released, self.completed = self.flush(), {}, ""
            return [*updates, Update(new_session=True)]
        if kind in _STEPS or kind == _TRANSLATION:
            _require_keys(kind, message)
        if kind == _TRANSLATION:
            delta = self.blank + load(message, ServerEvent).delta
            leading, words = join_pieces([Word(delta)])
            self.blank = last_blank(delta)
            return [Update(words or None, attach=leading)]
        if (step := _STEPS.get(kind)) is None:
            return []
        self._take(step, load(message, ServerEvent))
        if step == "failed":  # the item is done all the same, and `holding` brings out what waits behind it
            raise InputError(f"the recogniser reports an error: {inner(message, 'error').get('message', step)!s:.300}")
        return self._ready()

    def _take(self, step: str, event: ServerEvent) -> None:
        key = str(event.item_id)
        item = self.items.get(key) or self.released.get(key) or Item()
        if step == "delta":
            item.text = appended(item.text, event.delta)
        elif step == "segment":
            if key and key == self.completed:
                return
            if len(item.given) > MAX_PAYLOAD_BYTES:
                raise InputError(f"an item's text is longer than the limit of {MAX_PAYLOAD_BYTES} characters")
            words = phrase(event.text, [], event.start, event.end, label(event.speaker))
            words = words if item.segmented else unsaid(words, words_in(item.given))
            item.segments += words
            item.text, item.sent, item.segmented, item.given = "", 0, True, f"{item.given} {join_words(words)}"
        elif step == "completed":
            words = unsaid(words_in(event.transcript or event.text), words_in(item.given))
            # After segments, the whole text may name their speakers.
            item.text = join_words([word for word in words if not (item.segmented and word.text.endswith(":"))])
        self.released.pop(key, None)
        item.done |= step in ("completed", "failed")
        item.start = item.start if event.audio_start_ms is None else event.audio_start_ms / 1000
        item.end = item.end if event.audio_end_ms is None else event.audio_end_ms / 1000
        item.expected |= step not in ("speech_started", "speech_stopped")
        if step == "committed":  # earlier speech that was never committed will never complete
            self.items = dict(dropwhile(lambda entry: not entry[1].expected, self.items.items()))
        self.items[key] = item

    def _ready(self, waits: bool = True) -> list[Update]:
        updates: list[Update] = []
        for key, item in list(self.items.items()):
            if item.done or len(self.items) > MAX_WAITING_ITEMS:
                updates.append(self._close(key))
                continue
            if item.segments:
                updates.append(Update(item.segments, utterance=key))
                item.segments = []
            if worth_repeating(item.text, item.sent) if waits else len(item.text) > item.sent:
                updates.append(Update(words_in(item.text), final=False, utterance=key))
                item.sent = len(item.text)
            break
        return updates

    def _close(self, key: str) -> Update:
        item = self.items.pop(key)
        if item.done:
            self.completed = key
        else:
            given = f"{item.given} {item.text}"[-MAX_PAYLOAD_BYTES:]
            self.released[key] = Item(expected=item.expected, segmented=item.segmented, given=given)
            if len(self.released) > REMEMBERED_ITEMS:
                del self.released[next(iter(self.released))]
        words = phrase(item.text, [], item.start, item.end) if item.end else words_in(item.text)
        return Update(item.segments + words, utterance=key)

    @property
    def holding(self) -> bool:
        return any(item.done or item.segments or len(item.text) > item.sent for item in self.items.values())

    def release(self) -> list[Update]:
        updates = self._ready(waits=False)
        while self.holding:
            updates += [self._close(next(iter(self.items))), *self._ready(waits=False)]
        return updates

    def flush(self) -> list[Update]:
        return [self._close(key) for key in list(self.items)]


def _require_keys(kind: str, message: Message) -> None:
    keys = [] if kind.startswith((_FILE, _TRANSLATION)) else ["item_id"]
    for key in [*keys, _WORDS_UNDER.get(kind.rpartition(".")[2], "type")]:
        if key not in message:
            raise InputError(f"bad openai message: {kind} has no `{key}`")
