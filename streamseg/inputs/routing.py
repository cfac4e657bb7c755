"""Which source a message belongs to, and which updates it holds. The engine knows formats only through this."""

from collections.abc import Mapping
from typing import Any

import msgspec

from streamseg.errors import InputError
from streamseg.events import Origin, Update
from streamseg.inputs import formats
from streamseg.inputs.base import Decoder, Message, Name
from streamseg.inputs.formats import hermes
from streamseg.inputs.formats.native import Native, text_updates
from streamseg.inputs.payload import TOPIC_THEN_MAP, parse
from streamseg.options import Options

DEFAULT_STREAM = "default"


class Router:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.forced = formats.decoder_named(options.format) if options.format else None

    def read(self, given: Any, topic: str) -> tuple[Message | str, str]:
        """What a Python caller gave, as a message and its topic."""
        if isinstance(given, str) and "{" in given and (line := TOPIC_THEN_MAP.match(given)) and "/" in line[1]:
            topic, given = line[1], given[line.end() :]
        if isinstance(given, dict):
            return given, topic
        if isinstance(given, str | bytes | bytearray):
            return parse(bytes(given) if isinstance(given, bytearray) else given, self.forced), topic
        if isinstance(given, Mapping):
            return dict(given), topic
        raise InputError(f"a message must be a map, str or bytes, not {type(given).__name__}")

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
            try:
                if "siteId" in message:
                    origin = hermes.origin(message)
                elif (name := message.get("stream")) is not None:
                    origin = Origin(str(msgspec.convert(name, Name)))
            except msgspec.ValidationError as error:
                raise InputError(f"the stream's name: {error}") from None
        return hermes.FINAL if topic == hermes.PARTIAL else topic, origin

    def new_decoder(self) -> Decoder:
        return (self.forced or Native)()

    def restore_decoder(self, name: str, state: dict[str, Any]) -> Decoder:
        kind = formats.decoder_named(name)
        return msgspec.convert(state, kind) if self.forced in (None, kind) else self.new_decoder()

    def decode(self, decoder: Decoder, message: Message | str, topic: str) -> tuple[Decoder, list[Update]]:
        """The decoder that the source has from now on, and the message's updates."""
        if isinstance(message, str):
            updates = decoder.decode_text(message)
            return decoder, text_updates(message, self._options.turn_per_line) if updates is None else updates
        current = type(decoder)
        if self.forced is None:
            kind = formats.detect(message, current)
        elif current.claims(message) or current.accepts(message):
            kind = current
        elif message.keys() <= {"end_of_turn", "stream", "seq"}:
            kind = Native
        else:
            raise InputError(f"not a message of --format {current.name}")
        reader = decoder if kind is current else kind()
        try:
            updates = reader.decode(message, topic)
        except msgspec.ValidationError as error:
            raise InputError(f"bad {kind.name} message: {error}") from None
        return decoder if kind is Native else reader, updates
