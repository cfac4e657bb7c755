"""Which source a message belongs to, and which updates it holds. The engine knows formats only through this."""

from copy import deepcopy
from itertools import pairwise
from typing import Any

import msgspec

from streamseg.errors import InputError, OptionError
from streamseg.events import Origin, Update
from streamseg.inputs import formats
from streamseg.inputs.base import Decoder, Message, Name, first, in_language, named_language
from streamseg.inputs.detect import TOPIC_THEN_MAP, message_format, text_format
from streamseg.inputs.formats import hermes
from streamseg.inputs.formats.native import Native, Text, text_updates
from streamseg.inputs.formats.transcript import Transcript
from streamseg.inputs.formats.vosk import Vosk
from streamseg.inputs.formats.whisper import Whisper, are_segments
from streamseg.inputs.objects import plain
from streamseg.inputs.payload import ARRAY, Told, checked, parse
from streamseg.inputs.unknown import by_text_key, checked_meta
from streamseg.options import Options

DEFAULT_STREAM = "default"
_LONE_SURROGATE = "the message has a lone surrogate, which is not text"


class Router:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.forced = formats.decoder_named(options.format) if options.format else None
        if options.text_key is not None and (not options.text_key or self.forced not in (None, Native)):
            raise OptionError("--text-key needs a key, and is for messages of no known --format")

    def read(self, given: Any, topic: str) -> tuple[Message | str, str]:
        """What a Python caller gave, as a message and its topic."""
        if isinstance(given, dict):
            return given, topic
        if (
            isinstance(given, str)
            and "{" in given
            and self.forced is not Text
            and (line := TOPIC_THEN_MAP.match(given))
            and "/" in line[1]
        ):
            topic, given = line[1], given[line.end() :]
        if isinstance(given, str | bytes | bytearray):
            return parse(bytes(given) if isinstance(given, bytearray) else given, self.forced), topic
        if isinstance(value := plain(given), dict | list):
            return value if isinstance(value, dict) else {ARRAY: value}, topic
        raise InputError(f"a message must be a map, str, bytes or an SDK's result, not {type(given).__name__}")

    def parse(self, payload: bytes) -> Message | str:
        """One MQTT payload."""
        return parse(payload, self.forced)

    @staticmethod
    def ignores(topic: str) -> bool:
        """Hermes carries audio, intents and spoken replies too."""
        return topic.startswith(hermes.ROOT) and topic not in hermes.TOPICS

    @staticmethod
    def address(message: Message | str, topic: str) -> tuple[str, Origin | None]:
        """The topic on which the source is answered, and its origin if the message names one."""
        origin = None
        if not isinstance(message, str):
            named = first(message[ARRAY]) if ARRAY in message else message
            try:
                if "siteId" in named:
                    origin = hermes.origin(named)
                elif (name := named.get("stream")) is not None:
                    origin = Origin(str(msgspec.convert(name, Name)))
                if origin:
                    origin.stream.encode()
            except msgspec.ValidationError as error:
                raise InputError(f"the stream's name: {error}") from None
            except UnicodeError:
                raise InputError(_LONE_SURROGATE) from None
        return hermes.FINAL if topic == hermes.PARTIAL else topic, origin

    def new_decoder(self) -> Decoder:
        return (self.forced or Native)()

    def restore_decoder(self, name: str, state: dict[str, Any]) -> Decoder:
        decoder = msgspec.convert(state, formats.decoder_named(name))
        return decoder if self.forced in (None, type(decoder)) or decoder.holding else self.new_decoder()

    def decode(self, decoder: Decoder, message: Message | str, topic: str) -> tuple[Decoder, list[Update]]:
        """The decoder that the source has from now on, and the message's updates."""
        if isinstance(message, str):
            return self._decode_text(decoder, message)
        if ARRAY in message:
            return self._decode_array(decoder, message[ARRAY], topic)
        if "meta" not in message:
            return self._decode_map(decoder, message, topic)
        meta = checked_meta(message["meta"])
        if meta:
            checked(meta)
        decoder, updates = self._decode_map(decoder, {k: v for k, v in message.items() if k != "meta"}, topic)
        if meta is not None:
            updates = updates or [Update()]
            for update in updates:
                update.meta = meta
        return decoder, updates

    def _decode_text(self, decoder: Decoder, text: str) -> tuple[Decoder, list[Update]]:
        kind = self.forced or (text.kind if isinstance(text, Told) else text_format(text))
        if kind is Text and type(decoder) is Transcript:  # a line of it need not show what it is
            kind = Transcript
        reader = decoder if kind is type(decoder) or (kind is Text and decoder.layout != "document") else kind()
        if (updates := reader.decode_text(text)) is None:
            updates = text_updates(text, self._options.turn_per_line, isinstance(text, Told) and text.touches)
        elif kind is Transcript and self._options.turn_per_line:
            for update in updates:
                update.end_of_turn |= bool(update.words)
        return _hand_over(decoder, reader, updates)

    def _decode_map(self, decoder: Decoder, message: Message, topic: str) -> tuple[Decoder, list[Update]]:
        kind: type[Decoder] | None
        if (native := self._by_text_key(message)) is not None:
            kind, message = Native, native
        elif (kind := message_format(message, decoder, self.forced)) is None:
            return decoder, []
        reader = decoder if kind is type(decoder) else kind()
        updates = _decoded(reader, message, topic)
        return (decoder, updates) if kind is Native else _hand_over(decoder, reader, updates)

    def _by_text_key(self, message: Message) -> Message | None:
        """A recogniser's own decoder knows its partials best. Two claim keys so common that the user's key wins."""
        if (path := self._options.text_key) is None or (native := by_text_key(message, path)) is None:
            return None
        known = (kind for kind in formats.decoders().values() if kind not in (Vosk, Whisper))
        return None if not self.forced and any(kind.claims(message) for kind in known) else native

    def _decode_array(self, decoder: Decoder, items: Any, topic: str) -> tuple[Decoder, list[Update]]:
        """An array holds the segments or words of one recording, or the messages of one source."""
        items = items if isinstance(items, list) else [items]
        maps = [item if isinstance(item, dict) else plain(item) for item in items]
        if not all(isinstance(item, dict) for item in maps):
            raise InputError('an array must hold segments or messages; send bare words as {"words": [...]}')
        if any(one != other for one, other in pairwise(self.address(item, topic) for item in maps)):
            raise InputError("an array holds messages of several streams; send them one by one, as `jq -c '.[]'` does")
        if self.forced in (None, Whisper) and not self._options.text_key and are_segments(maps):
            return _hand_over(decoder, reader := Whisper(), _decoded(reader, {"segments": maps}, topic))
        decoder, updates = deepcopy(decoder), []
        for number, item in enumerate(maps, 1):
            try:
                decoder, more = self.decode(decoder, {k: v for k, v in item.items() if k != ARRAY}, topic)
            except InputError as error:
                raise InputError(f"item {number}: {error}") from None
            updates += more
        return decoder, updates


def _decoded(reader: Decoder, message: Message, topic: str) -> list[Update]:
    try:
        updates = reader.decode(message, topic)
    except msgspec.ValidationError as error:
        raise InputError(f"bad {reader.name} message: {error}") from None
    except UnicodeError:
        raise InputError(_LONE_SURROGATE) from None
    return in_language(updates, named_language(message, reader.language_at)) if reader.language_at else updates


def _hand_over(old: Decoder, new: Decoder, updates: list[Update]) -> tuple[Decoder, list[Update]]:
    """When a source changes its format, what the old decoder holds comes first."""
    return new, [*old.flush(), *updates] if new is not old and old.holding else updates
