"""Messages in, journalled events out. Knows nothing of the network."""

import secrets
import time
import zlib
from collections import deque
from time import monotonic

from msgspec import Struct, field

from streamseg.core.settings import Settings
from streamseg.engine import Engine, Source, SourceKey
from streamseg.errors import InputError
from streamseg.events import Event, Segment
from streamseg.inputs.base import Message
from streamseg.inputs.payload import is_msgpack_map, parse
from streamseg.limits import MAX_PAYLOAD_BYTES
from streamseg.live.mqtt.config import Config
from streamseg.live.mqtt.fairness import Backlog
from streamseg.live.mqtt.journal import Entry, Incoming, Journal, Outgoing, Saved
from streamseg.live.mqtt.metrics import Metrics
from streamseg.live.mqtt.repeats import Packets, Sequence
from streamseg.output import Writer, as_json, as_msgpack, make_writer

SAVE_SECONDS = 4.0  # a source that takes words in but emits nothing is saved after this long
SAVES_PER_ROUND = 200
SLICE_SECONDS = 0.003  # spent on waiting messages before the connection is read again
_OWN_TYPES = ("segment", "decision", "turn_end")  # another service's output, which would echo for ever


class Publisher(Struct):
    """What the service knows of a source beyond its words."""

    active: float
    msgpack: bool = False
    sequence: Sequence = field(default_factory=Sequence)
    writer: Writer | None = None


class Worker:
    def __init__(self, settings: Settings, config: Config, journal: Journal, metrics: Metrics) -> None:
        self.engine = Engine(settings, lambda: secrets.token_hex(5), config.max_streams)
        self.engine.on_open = lambda source: self._to_save.add(source.key)  # a replay could not make the same `run`
        self.engine.on_free = self._freed
        self.backlog = Backlog()
        self.outbox: deque[Outgoing] = deque()  # journalled, not yet delivered
        self._config, self._journal, self._metrics = config, journal, metrics
        self._publishers: dict[SourceKey, Publisher] = {}
        self._entry = Entry()
        self._note_delivery = False  # deliveries ride along with other commits, or wait for the end of the round
        self._to_save: set[SourceKey] = set()
        self._unsaved: dict[SourceKey, tuple[int, float]] = {}  # oldest first: since which log row, and when
        self._undelivered: deque[tuple[int, int]] = deque()  # log row, its last event's number
        self._row = self._forgotten = self._events = self._delivered = 0
        self._recover()

    def receive(self, topic: str, payload: bytes, packet_id: int, redelivered: bool) -> None:
        try:
            if not self._config.topics.is_input(topic):
                return
            if len(payload) > MAX_PAYLOAD_BYTES:
                raise InputError(f"the payload is larger than the limit of {MAX_PAYLOAD_BYTES} bytes")
            if packet_id:
                checksum = zlib.crc32(payload, zlib.crc32(topic.encode()))
                if self._packets.is_redelivery(packet_id, checksum, redelivered):
                    self._metrics.counts["repeats"] += 1
                    return
                self._packets.add(packet_id, checksum)
                self._entry.packets.append((packet_id, checksum))
            incoming = Incoming(topic, payload, time.time(), redelivered)
            if (routed := self._route(incoming)) and not self.backlog.holds_back(routed[0].key, incoming):
                self._take(incoming, *routed)
        except InputError as error:
            self._reject(topic, error)

    def work_off_backlog(self) -> None:
        stop = monotonic() + SLICE_SECONDS
        for incoming in self.backlog.in_turn():
            self._route_and_take(incoming)
            if monotonic() > stop:
                break

    def new_session(self) -> None:
        """The broker has forgotten us, so its packet ids start again."""
        self._packets = Packets()

    def delivered(self, number: int) -> None:
        """The broker has every event up to this one."""
        while self.outbox and self.outbox[0].number <= number:
            self.outbox.popleft()
        self._entry.delivered = self._delivered = number

    def free_idle(self, now: float) -> None:
        for key, publisher in list(self._publishers.items()):
            if now - publisher.active > self._config.idle_timeout and key not in self.backlog.queues:
                source = self.engine.sources[key]
                self.engine.end_turns(source, now)
                self.emit(source)
                self.engine.free(source)

    def resume(self, now: float) -> None:
        """Time in which nothing could arrive is not idleness."""
        for publisher in self._publishers.values():
            publisher.active = now

    def commit(self) -> list[Outgoing]:
        """Journals all that has happened since the last commit, and returns the new events."""
        entry, waiting = self._entry, self.backlog.changes
        if not (entry.taken or entry.packets or entry.events or self._to_save or waiting or self._note_delivery):
            return []
        self._row += 1
        self._journal.commit(self._row, entry, {key: self._save(key) for key in self._to_save}, waiting)
        self._entry, self._note_delivery = Entry(), False
        self._to_save.clear()
        waiting.clear()
        if entry.events:
            self._undelivered.append((self._row, self._events))
            self.outbox += entry.events
        return entry.events

    def save_stale(self, now: float) -> None:
        self._note_delivery = bool(self._entry.delivered)
        for key, (_, since) in self._unsaved.items():
            if now - since < SAVE_SECONDS or len(self._to_save) >= SAVES_PER_ROUND:
                break
            self._to_save.add(key)

    def save_all(self) -> None:
        self._note_delivery = bool(self._entry.delivered)
        self._to_save.update(self._unsaved)

    def trim_log(self) -> None:
        """Drops the log rows that nothing needs any more."""
        while self._undelivered and self._undelivered[0][1] <= self._delivered:
            self._undelivered.popleft()
        needed = self._undelivered[0][0] if self._undelivered else self._row + 1
        if self._unsaved:
            needed = min(needed, next(iter(self._unsaved.values()))[0])
        if needed > self._forgotten:
            self._journal.set_fact("packets", self._packets)
            self._journal.forget(needed, scrub=needed > self._row and not self.backlog.queues)
            self._forgotten = needed

    def _route(self, incoming: Incoming) -> tuple[Source, Message | str] | None:
        if self.engine.router.ignores(incoming.topic):
            return None
        message = parse(incoming.payload, self.engine.router.forced)
        if not isinstance(message, str) and message.get("type") in _OWN_TYPES:
            return None
        return self.engine.route(message, incoming.topic), message

    def _route_and_take(self, incoming: Incoming) -> None:
        try:
            if routed := self._route(incoming):
                self._take(incoming, *routed)
        except InputError as error:
            self._reject(incoming.topic, error)

    def _take(self, incoming: Incoming, source: Source, message: Message | str) -> None:
        key, now, counts = source.key, monotonic(), self._metrics.counts
        publisher = self._publishers.get(key) or Publisher(now)
        seq = None if isinstance(message, str) else message.get("seq")
        if type(seq) is not int or abs(seq) >> 63:
            seq = None
        elif publisher.sequence.is_repeat(seq, zlib.crc32(incoming.payload), incoming.redelivered, incoming.arrival):
            counts["repeats"] += 1
            return
        self.engine.apply(source, message, now, incoming.topic)
        counts["messages"] += 1
        if seq is not None and (missing := publisher.sequence.add(seq, zlib.crc32(incoming.payload), incoming.arrival)):
            counts["gaps"] += missing
            self._metrics.warn(incoming.topic, f"a gap in seq: {missing} missing before {seq}")
        publisher.active, publisher.msgpack = now, is_msgpack_map(incoming.payload)
        if key not in self._publishers:
            self._publishers[key] = publisher
            self._to_save.add(key)
        if self.engine.out:
            self.emit(source)
        elif key not in self._to_save:
            self._entry.taken.append(incoming)
            if key not in self._unsaved:
                self._unsaved[key] = self._row + 1, now

    def _reject(self, topic: str, error: InputError) -> None:
        self._metrics.counts["rejects"] += 1
        self._metrics.warn(topic, error)

    def emit(self, source: Source) -> None:
        self._to_save.add(source.key)
        counts = self._metrics.counts
        for event in self.engine.drain():
            if isinstance(event, Segment):
                counts["segments"] += 1
                counts["words"] += event.last - event.first + 1
            try:
                if payload := self._payload(event, self._publishers[source.key]):
                    self._events += 1
                    self._entry.events.append(Outgoing(self._events, source.topic, payload))
            except InputError as error:
                self._reject(source.topic, error)

    def _payload(self, event: Event, publisher: Publisher) -> bytes:
        output = self._config.output or ("msgpack" if publisher.msgpack else "jsonl")
        if output in ("jsonl", "msgpack"):
            return as_json(event) if output == "jsonl" else as_msgpack(event)
        publisher.writer = publisher.writer or make_writer(output)
        return publisher.writer([event]).removesuffix(b"\n")

    def _freed(self, source: Source) -> None:
        del self._publishers[source.key]
        self._to_save.add(source.key)

    def _save(self, key: SourceKey) -> Saved | None:
        self._unsaved.pop(key, None)
        if (publisher := self._publishers.get(key)) is None:
            return None
        return Saved(self.engine.save(self.engine.sources[key]), publisher.msgpack, publisher.sequence.latest())

    def _recover(self) -> None:
        now, saved_upto = monotonic(), {}
        self._packets = self._journal.fact("packets", Packets)
        log = self._journal.log()
        for row, entry in log:
            self._row = max(self._row, row)
            for packet in entry.packets:
                self._packets.add(*packet)
            self.outbox += entry.events
            if entry.events:
                self._undelivered.append((row, entry.events[-1].number))
            self.delivered(max(self._delivered, entry.delivered))
        self._events = self.outbox[-1].number if self.outbox else self._delivered
        for upto, saved in self._journal.sources():
            source = self.engine.restore(saved.source, now)
            self._publishers[source.key] = Publisher(now, saved.msgpack, saved.sequence)
            saved_upto[source.key], self._row = upto, max(self._row, upto)
            self.emit(source)  # other options may cut its open words
        for row, entry in log:
            for incoming in entry.taken:
                # A source that is no longer saved was flushed and freed after this message.
                if (key := self._key(incoming)) in saved_upto and row > saved_upto[key]:
                    self._route_and_take(incoming)
        for number, incoming in self._journal.waiting():
            self.backlog.add(self._key(incoming), number, incoming)
        self.save_all()
        self.commit()

    def _key(self, incoming: Incoming) -> SourceKey:
        try:
            routed = self._route(incoming)
        except InputError:  # --format has changed since
            routed = None
        return routed[0].key if routed else (incoming.topic, incoming.topic)
