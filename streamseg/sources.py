"""Routes messages to their streams.

A *source* is what one recogniser sends: a topic, or a named stream or session within it. It has one
decoder, and one stream for each channel.
"""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any

import msgspec
from msgspec import Struct, structs

from streamseg import asr
from streamseg.asr import hermes
from streamseg.asr.base import Decoder, Message, Name
from streamseg.asr.native import Native, text_updates
from streamseg.core.settings import Settings
from streamseg.core.stream import Stream, StreamState, Tally
from streamseg.errors import InputError
from streamseg.events import Event, Origin, Update
from streamseg.limits import MAX_STREAMS

DEFAULT_STREAM = "default"

SourceKey = tuple[str, str]  # topic, stream name


class SourceState(Struct):
    """A source as the journal stores it. A change here, or in what it holds, needs a new journal version."""

    topic: str
    origin: Origin
    format: str
    decoder: dict[str, Any]
    streams: list[tuple[str | None, StreamState]]


class Source:
    __slots__ = ("decoder", "key", "origin", "streams", "topic")

    def __init__(self, topic: str, origin: Origin, decoder: Decoder) -> None:
        self.topic, self.origin, self.decoder = topic, origin, decoder
        self.key: SourceKey = topic, origin.stream
        self.streams: dict[str | None, Stream] = {}

    @property
    def deadline(self) -> float:
        return min([stream.deadline for stream in self.streams.values()], default=inf)

    @property
    def at_rest(self) -> bool:
        """No turn is open."""
        return all(stream.heard == inf for stream in self.streams.values())

    def save(self) -> SourceState:
        streams = [(channel, stream.save()) for channel, stream in self.streams.items()]
        return SourceState(self.topic, self.origin, self.decoder.name, structs.asdict(self.decoder), streams)


class SourceTable:
    """Every source of one input. Their events collect in `out`."""

    def __init__(self, settings: Settings, new_run: Callable[[], str] | None = None, limit: int = MAX_STREAMS) -> None:
        self.settings, self.limit = settings, limit
        self.sources: dict[SourceKey, Source] = {}
        self.out: list[Event] = []
        self.tally = Tally()
        self.stream_count = 0
        self.on_open: Callable[[Source], None] = lambda source: None
        self.on_free: Callable[[Source], None] = lambda source: None
        self.forced = asr.decoder_named(settings.options.format) if settings.options.format else None
        self._new_run = new_run
        self._deadline = inf  # no timer is due before this
        self._full_until = -inf

    def drain(self) -> list[Event]:
        events = self.out[:]
        self.out.clear()
        return events

    def feed(self, message: Message | str, now: float, topic: str = "") -> None:
        """Applies one message whole, or raises InputError and changes nothing."""
        if not self.ignores(topic):
            self.apply(self.route(message, topic), message, now, topic)

    @staticmethod
    def ignores(topic: str) -> bool:
        """Hermes carries audio, intents and spoken replies too."""
        return topic.startswith(hermes.ROOT) and topic not in hermes.TOPICS

    def route(self, message: Message | str, topic: str) -> Source:
        """The source that a message belongs to: a known one, or one that `apply` will add."""
        origin = None
        if not isinstance(message, str):
            try:
                if "siteId" in message:
                    origin = hermes.origin(message)
                elif (name := message.get("stream")) is not None:
                    origin = Origin(str(msgspec.convert(name, Name)))
            except msgspec.ValidationError as error:
                raise InputError(f"the stream's name: {error}") from None
        if topic == hermes.PARTIAL:
            topic = hermes.FINAL
        return self.source(topic, origin)

    def source(self, topic: str = "", origin: Origin | None = None) -> Source:
        name = origin.stream if origin else topic or DEFAULT_STREAM
        return self.sources.get((topic, name)) or Source(topic, origin or Origin(name), (self.forced or Native)())

    def apply(self, source: Source, message: Message | str, now: float, topic: str) -> None:
        self.accept(source, *self.decode(source, message, topic), now)

    def accept(self, source: Source, decoder: Decoder, updates: list[Update], now: float) -> None:
        streams = source.streams
        for update in updates:
            if update.channel not in streams and (update.words or update.attach or update.speaker):
                self._make_room(len({update.channel for update in updates} - streams.keys()), source, now)
                break
        source.decoder = decoder
        if source.key not in self.sources:
            self._make_room(1, source, now)
            self.sources[source.key] = source
        self.update(source, updates, now)

    def update(self, source: Source, updates: list[Update], now: float) -> None:
        for update in updates:
            stream = source.streams.get(update.channel)
            if stream is None:
                if not (update.words or update.attach or update.speaker):
                    continue
                stream = self.open(source, update.channel)
            stream.apply(update, now)
            if update.end_of_channel:
                del source.streams[update.channel]
                self.stream_count -= 1
            elif (deadline := stream.deadline) < self._deadline:
                self._deadline = deadline

    def open(self, source: Source, channel: str | None, origin: Origin | None = None) -> Stream:
        if origin is None:
            name = source.origin.stream
            if channel is not None:
                name = channel if name == DEFAULT_STREAM else f"{name}/{channel}"
            origin = structs.replace(source.origin, stream=name, run=self._new_run() if self._new_run else None)
        stream = source.streams[channel] = Stream(self.settings, origin, self.out, self.tally)
        self.sources[source.key] = source
        self.stream_count += 1
        self.on_open(source)
        return stream

    def decode(self, source: Source, message: Message | str, topic: str) -> tuple[Decoder, list[Update]]:
        """The message's updates, and the decoder that the source has from now on."""
        decoder = source.decoder
        if isinstance(message, str):
            updates = decoder.decode_text(message)
            return decoder, text_updates(message, self.settings.options.turn_per_line) if updates is None else updates
        current = type(decoder)
        if self.forced is None:
            kind = asr.detect(message, current)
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

    def _make_room(self, wanted: int, keep: Source, now: float) -> None:
        """At the limit, sources between turns give way. A refusal is quick: a full table is searched once a second."""
        if max(self.stream_count, len(self.sources)) + wanted <= self.limit:
            return
        if now >= self._full_until:
            resting = [source for source in self.sources.values() if source is not keep and source.at_rest]
            for source in resting[: 1 + self.limit // 10]:
                if source.key != ("", DEFAULT_STREAM):
                    self.free(source)
            if max(self.stream_count, len(self.sources)) + wanted <= self.limit:
                return
            self._full_until = now + 1
        raise InputError(f"more streams are open than the limit of {self.limit}")

    def free(self, source: Source) -> None:
        self.stream_count -= len(source.streams)
        del self.sources[source.key]
        self.on_free(source)

    @property
    def deadline(self) -> float:
        """`tick` has nothing to do before this time."""
        return self._deadline

    def tick(self, now: float) -> Iterator[Source]:
        """Runs the timers that are due, and yields each source as its events reach `out`."""
        if now < self._deadline:
            return
        soonest = inf
        for source in self.sources.values():
            fired = False
            for stream in source.streams.values():
                if (deadline := stream.deadline) <= now:
                    stream.tick(now)
                    fired, deadline = True, stream.deadline
                soonest = min(soonest, deadline)
            if fired:
                yield source
        self._deadline = soonest

    def streams(self) -> Iterator[Stream]:
        for source in self.sources.values():
            yield from source.streams.values()

    def restart_timers(self, now: float) -> None:
        """Counts silence from `now`: time in which nothing could arrive was not silence."""
        for stream in self.streams():
            if stream.heard != inf:
                stream.heard = now
        self._deadline = now

    def end_turns(self, source: Source, now: float) -> None:
        """Flushes a source, with anything that its decoder holds."""
        self.update(source, source.decoder.flush(), now)
        for stream in source.streams.values():
            stream.end_turn()

    def restore(self, saved: SourceState, now: float) -> Source:
        kind = asr.decoder_named(saved.format)
        decoder = msgspec.convert(saved.decoder, kind) if self.forced in (None, kind) else (self.forced or Native)()
        source = Source(saved.topic, saved.origin, decoder)
        if known := self.sources.get(source.key):
            self.stream_count -= len(known.streams)
        self.sources[source.key] = source
        for channel, state in saved.streams:
            self.open(source, channel, state.origin).restore(state, now)
        return source
