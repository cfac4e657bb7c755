"""The table of streams behind every interface: messages and the time go in, events come out.

A *source* is what one recogniser sends: a topic, or a named stream or session within it. It has one
decoder, and one stream for each channel.
"""

import heapq
from collections.abc import Callable, Iterator
from math import inf

from msgspec import Raw, structs

from streamseg import snapshots
from streamseg.core.feeder import Tally
from streamseg.core.settings import Settings
from streamseg.core.stream import Stream
from streamseg.core.timers import SHORTEST_SILENCE
from streamseg.errors import InputError
from streamseg.events import Event, Origin, Update
from streamseg.inputs.base import Decoder, Message
from streamseg.inputs.routing import DEFAULT_STREAM, Router
from streamseg.limits import MAX_STREAMS

HOLD_SECONDS = 3.0  # the longest that a decoder may keep words back, to put them in order

SourceKey = tuple[str, str]  # topic, stream name


class Source:
    __slots__ = ("alarm", "decoder", "held", "key", "origin", "release_at", "streams", "topic")

    def __init__(self, topic: str, origin: Origin, decoder: Decoder) -> None:
        self.topic, self.origin, self.decoder = topic, origin, decoder
        self.key: SourceKey = topic, origin.stream
        self.streams: dict[str | None, Stream] = {}
        self.release_at = inf  # when its decoder must give up the words that it holds
        self.held = False  # input of its own is waiting, so it is not silent; call `update` after clearing this
        self.alarm = inf  # when the engine will next look at its timers

    @property
    def deadline(self) -> float:
        if self.held:
            return inf
        soonest = self.release_at
        for stream in self.streams.values():
            soonest = min(soonest, stream.deadline)
        return soonest

    @property
    def at_rest(self) -> bool:
        """Forgetting it would lose nothing."""
        return not (self.held or self.decoder.holding) and all(stream.at_rest for stream in self.streams.values())


class Engine:
    """Every source of one input. Their events collect in `out`."""

    def __init__(self, settings: Settings, new_run: Callable[[], str] | None = None, limit: int = MAX_STREAMS) -> None:
        self.settings, self.limit = settings, limit
        self.router = Router(settings.options)
        self.sources: dict[SourceKey, Source] = {}
        self.out: list[Event] = []
        self.tally = Tally()
        self.stream_count = 0
        self.on_open: Callable[[Source], None] = lambda source: None
        self.on_free: Callable[[Source], None] = lambda source: None
        self._new_run = new_run
        # A heap. Words only put a deadline off, so an alarm is left to ring early, and is then set again.
        self._alarms: list[tuple[float, SourceKey]] = []
        self._shortest_wait = min(SHORTEST_SILENCE, settings.options.turn_timeout)  # that any update can set
        self._direct: Source | None = None
        self._full_until = -inf

    def drain(self) -> list[Event]:
        events = self.out[:]
        self.out.clear()
        return events

    def streams(self) -> Iterator[Stream]:
        for source in self.sources.values():
            yield from source.streams.values()

    # Input

    def feed(self, message: Message | str, now: float, topic: str = "") -> None:
        """Applies one message whole, or raises InputError and changes nothing."""
        if not self.router.ignores(topic):
            self.apply(self.route(message, topic), message, now, topic)

    def route(self, message: Message | str, topic: str) -> Source:
        """The source that a message belongs to: a known one, or one that `apply` will add."""
        return self.source(*self.router.address(message, topic))

    def source(self, topic: str = "", origin: Origin | None = None) -> Source:
        name = origin.stream if origin else topic or DEFAULT_STREAM
        return self.sources.get((topic, name)) or Source(topic, origin or Origin(name), self.router.new_decoder())

    def direct_stream(self) -> Stream:
        """The unnamed stream, for a caller that pushes words straight into it. It is never freed."""
        self._direct = self.source()
        return self._direct.streams.get(None) or self._open(self._direct, None)

    def apply(self, source: Source, message: Message | str, now: float, topic: str) -> None:
        self.accept(source, *self.router.decode(source.decoder, message, topic), now)

    def accept(self, source: Source, decoder: Decoder, updates: list[Update], now: float) -> None:
        """Applies the updates that `decoder` has read, if there is room for their streams."""
        streams = source.streams
        for update in updates:
            if update.channel not in streams and _opens_stream(update):
                self._make_room(len({update.channel for update in updates} - streams.keys()), source, now)
                break
        source.decoder = decoder
        if source.key not in self.sources:
            self._make_room(1, source, now)
            self.sources[source.key] = source
        self.update(source, updates, now)

    def update(self, source: Source, updates: list[Update], now: float) -> None:
        for update in updates:
            if update.new_session:
                for stream in source.streams.values():
                    stream.end_turn()
            if update.channel not in source.streams:
                if not _opens_stream(update):
                    continue
                self._open(source, update.channel)
            source.streams[update.channel].apply(update, now)
            if update.end_of_channel:
                del source.streams[update.channel]
                self.stream_count -= 1
        if source.alarm > now + self._shortest_wait or source.decoder.holding or source.release_at != inf:
            self._set_alarm(source, now)

    def end_turns(self, source: Source, now: float) -> None:
        """Flushes a source, with anything that its decoder holds."""
        self.update(source, source.decoder.flush(), now)
        for stream in source.streams.values():
            stream.end_turn()

    def end_every_turn(self, now: float) -> None:
        for source in list(self.sources.values()):
            self.end_turns(source, now)

    # Time

    @property
    def deadline(self) -> float:
        """`run_timers` has nothing to do before this time."""
        soonest = self._alarms[0][0] if self._alarms else inf
        return min(soonest, self._direct.deadline) if self._direct else soonest

    def run_timers(self, now: float, fired: Callable[[Source], None] | None = None) -> None:
        """Runs the timers that are due, and calls `fired` with each source as its events reach `out`."""
        if self._direct:
            self._set_alarm(self._direct, now)
        while self._alarms and self._alarms[0][0] <= now:
            alarm, key = heapq.heappop(self._alarms)
            source = self.sources.get(key)
            if source is None or source.alarm != alarm:
                continue
            source.alarm = inf
            if source.deadline <= now:
                if source.release_at <= now:
                    source.release_at = inf
                    self.update(source, source.decoder.release(), now)
                for stream in source.streams.values():
                    stream.tick(now)
                if fired:
                    fired(source)
            self._set_alarm(source, now)

    def postpone_timers(self, seconds: float, now: float) -> None:
        """Leaves out a time in which nothing could arrive, which was therefore not silence."""
        self._alarms.clear()
        for source in self.sources.values():
            for stream in source.streams.values():
                stream.postpone(seconds, now)
            source.release_at = min(source.release_at + seconds, now + HOLD_SECONDS)
            source.alarm = inf
            self._set_alarm(source, now)

    def _set_alarm(self, source: Source, now: float) -> None:
        if not (source.decoder.holding and self.settings.options.turn_timeout):
            source.release_at = inf
        elif source.release_at == inf:
            source.release_at = now + HOLD_SECONDS
        if (deadline := source.deadline) < source.alarm:
            source.alarm = deadline
            heapq.heappush(self._alarms, (deadline, source.key))
            if len(self._alarms) > 2 * self.limit:  # a caller that never runs the timers leaves stale alarms behind
                self._alarms = sorted((s.alarm, s.key) for s in self.sources.values() if s.alarm != inf)

    # Opening, freeing and saving

    def _open(self, source: Source, channel: str | None, origin: Origin | None = None) -> Stream:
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
        """Forgets a source that is at rest, or whose turns have been ended."""
        self.stream_count -= len(source.streams)
        del self.sources[source.key]
        self.on_free(source)

    def save(self, source: Source) -> Raw:
        """The source as msgpack, which `restore` reads in this release and every later one."""
        streams = [(channel, stream.save()) for channel, stream in source.streams.items()]
        decoder = source.decoder
        return snapshots.encode(
            snapshots.SourceState(source.topic, source.origin, decoder.name, structs.asdict(decoder), streams)
        )

    def restore(self, snapshot: Raw, now: float) -> Source:
        saved = snapshots.decode(snapshot)
        source = Source(saved.topic, saved.origin, self.router.restore_decoder(saved.format, saved.decoder))
        if known := self.sources.get(source.key):
            self.stream_count -= len(known.streams)
        self.sources[source.key] = source
        for channel, state in saved.streams:
            self._open(source, channel, state.origin).restore(state, now)
        self._set_alarm(source, now)
        return source


def _opens_stream(update: Update) -> bool:
    return bool(update.words or update.attach or update.speaker or update.meta or update.language)
