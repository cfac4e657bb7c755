"""Messages in, journalled events out. Knows nothing of the network."""

import secrets
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from time import monotonic

import msgspec
from msgspec import Struct, field

from streamseg.core.settings import Settings
from streamseg.core.slicing import in_slices
from streamseg.engine import Engine, Source, SourceKey
from streamseg.errors import InputError
from streamseg.events import Correction, Event, Segment, Update
from streamseg.inputs.base import Message
from streamseg.inputs.detect import is_msgpack_map
from streamseg.limits import MAX_PAYLOAD_BYTES
from streamseg.live.mqtt.backlog import Backlog
from streamseg.live.mqtt.config import Config
from streamseg.live.mqtt.journal import Journal
from streamseg.live.mqtt.logbook import Logbook
from streamseg.live.mqtt.metrics import Metrics
from streamseg.live.mqtt.outbox import Outbox
from streamseg.live.mqtt.records import Incoming, Outgoing, Saved, Slice
from streamseg.live.mqtt.repeats import Outage, Sequence
from streamseg.output import Writer, as_json, as_msgpack, make_writer

SAVE_SECONDS = 4.0  # a source that takes words in but emits nothing is saved after this long
SAVES_PER_ROUND = 200
SHARE_BYTES_A_WORD = 16  # in each round, a source may send so much for each word of a slice
WORK_SECONDS = 0.003  # spent on waiting messages before the connection is read again
CONGESTED_EVENTS = 512  # while this many are undelivered, waiting messages add no more
# Another service's output, which would echo for ever.
_OWN_TYPES = "segment", "correction", "open", "decision", "turn_end"

Apply = Callable[[Source, Message | str, float, str], None]


class Publisher(Struct):
    """What the service knows of a source beyond its words."""

    number: int  # of its row in the journal
    active: float
    msgpack: bool = False
    sequence: Sequence = field(default_factory=Sequence)
    writer: Writer | None = None


class Worker:
    def __init__(self, settings: Settings, config: Config, journal: Journal, metrics: Metrics) -> None:
        self.engine = Engine(settings, lambda: secrets.token_hex(5), config.max_streams)
        self.engine.on_open = lambda source: self._to_save.add(source.key)  # a replay could not make the same `run`
        self.engine.on_free = self._freed
        self._slice_words = settings.model.words_at_once
        self.backlog = Backlog(journal, SHARE_BYTES_A_WORD * self._slice_words)
        self.outbox, self.outage = Outbox(journal), Outage()
        self._config, self._journal, self._metrics = config, journal, metrics
        self._log = Logbook(journal, self.outbox)
        self._publishers: dict[SourceKey, Publisher] = {}
        self._to_save: set[SourceKey] = set()
        self._unsaved: dict[SourceKey, tuple[int, float]] = {}  # oldest first: since which log row, and when
        self._noted_delivered = self._scrubbed_row = 0
        self._recover()

    # Input

    def new_connection(self, session_present: bool) -> None:
        if not session_present:
            self.commit()
            self._log.forget_packets()
        self._log.packets.new_connection()

    def redelivered(self, packets: list[tuple[int, int, bool]]) -> list[bool]:
        """Which of some packets we have had before. Each is an id (0 at QoS 0), a checksum and the duplicate flag."""
        known, noted, repeats = self._log.packets, self._log.entry.packets, []
        known.look_ahead(packet[:2] for packet in packets if packet[0])
        for packet_id, checksum, flagged in packets:
            repeats.append(repeat := packet_id > 0 and known.is_repeat(packet_id, checksum, flagged))
            if repeat:
                self._metrics.counts["repeats"] += 1
            elif packet_id:
                noted.append((packet_id, checksum))
        return repeats

    def receive(self, topic: str, payload: bytes, flagged: bool = False) -> None:
        try:
            if not self._config.topics.is_input(topic) or self._echoes_our_output(topic):
                return
            if len(payload) > MAX_PAYLOAD_BYTES:
                raise InputError(f"the payload is larger than the limit of {MAX_PAYLOAD_BYTES} bytes")
            incoming = Incoming(topic, payload, time.time(), flagged)
            if routed := self._route(incoming):
                if self.backlog.holds_back(routed[0].key, incoming):
                    routed[0].held = True
                else:
                    self._take(incoming, *routed, self.engine.apply)
        except InputError as error:
            self._reject(topic, error)

    @property
    def has_work(self) -> bool:
        return bool(self.backlog.queues) and len(self.outbox) < CONGESTED_EVENTS

    def work(self) -> None:
        """Takes in waiting messages for a moment."""
        stop = monotonic() + WORK_SECONDS
        while self.backlog.queues and monotonic() < stop:
            key, item = self.backlog.take()
            with self._rejecting(key[0]):
                if isinstance(item, Slice):
                    self._take_slice(item)
                elif routed := self._route(item):
                    large = len(item.payload) > self.backlog.share
                    self._take(item, *routed, self._apply_first_slice if large else self.engine.apply)
            self._hold_while_waiting(key)

    def _hold_while_waiting(self, key: SourceKey) -> None:
        """A source whose next words wait here is not silent."""
        if source := self.engine.sources.get(key):
            source.held = key in self.backlog.queues
            self.engine.update(source, [], monotonic())

    def _echoes_our_output(self, topic: str) -> bool:
        """Whether another service has answered our answer. Where cards do not get through, this ends the loop."""
        _, found, rest = topic.partition("/" + self._config.topics.prefix)
        return bool(found) and (rest, rest) in self._publishers

    def _route(self, incoming: Incoming) -> tuple[Source, Message | str] | None:
        if self.engine.router.ignores(incoming.topic):
            return None
        message = self.engine.router.parse(incoming.payload)
        if not isinstance(message, str) and message.get("type") in _OWN_TYPES:
            return None
        return self.engine.route(message, incoming.topic), message

    def _take(self, incoming: Incoming, source: Source, message: Message | str, apply: Apply) -> None:
        key, now, counts = source.key, monotonic(), self._metrics.counts
        publisher = self._publishers.get(key) or Publisher(next(self._source_numbers), now)
        seq, checksum = None if isinstance(message, str) else message.get("seq"), zlib.crc32(incoming.payload)
        if type(seq) is not int or abs(seq) >> 63:
            seq = None
        elif publisher.sequence.is_repeat(seq, checksum, incoming.redelivered, incoming.arrival, self.outage):
            counts["repeats"] += 1
            return
        apply(source, message, now, incoming.topic)
        counts["messages"] += 1
        if seq is not None and (missing := publisher.sequence.add(seq, checksum, incoming.arrival)):
            counts["gaps"] += missing
            self._metrics.warn(incoming.topic, f"a gap in seq: {missing} missing before {seq}")
        publisher.active, publisher.msgpack = now, is_msgpack_map(incoming.payload)
        if key not in self._publishers:
            self._publishers[key] = publisher
            self._to_save.add(key)
        if self.engine.out:
            self.emit(source)
        elif key not in self._to_save:
            self._log.entry.taken.append(incoming)
            if key not in self._unsaved:
                self._unsaved[key] = self._log.row, now

    def _apply_first_slice(self, source: Source, message: Message | str, now: float, topic: str) -> None:
        """The other slices take the message's place in the journal, in the commit that saves the source."""
        decoder, updates = self.engine.router.decode(source.decoder, message, topic)
        guessed = max((stream.open_partial_words for stream in source.streams.values()), default=0)
        first, *rest = in_slices(updates, guessed, self._slice_words)
        self.engine.accept(source, decoder, first, now)
        self.backlog.put_first(source.key, [Slice(source.key, msgspec.msgpack.encode(part)) for part in rest])
        self._to_save.add(source.key)

    def _take_slice(self, part: Slice) -> None:
        source, updates = self.engine.sources[part.key], msgspec.msgpack.decode(part.updates, type=list[Update])
        self._publishers[part.key].active = now = monotonic()
        self.engine.accept(source, source.decoder, updates, now)
        self.emit(source)

    @contextmanager
    def _rejecting(self, topic: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._reject(topic, error)

    def _reject(self, topic: str, error: InputError) -> None:
        self._metrics.counts["rejects"] += 1
        self._metrics.warn(topic, error)

    # Output

    def emit(self, source: Source) -> None:
        """Takes the source's events from the engine. It has changed, even if there are none."""
        self._to_save.add(source.key)
        counts, events = self._metrics.counts, self._log.entry.events
        for event in self.engine.drain():
            if isinstance(event, Segment):
                counts["segments"] += 1
                counts["words"] += event.last - event.first + 1
            elif isinstance(event, Correction):
                counts["corrections"] += 1
            try:
                if payload := self._payload(event, self._publishers[source.key]):
                    events.append(Outgoing(self.outbox.last_number + len(events) + 1, source.topic, payload))
            except InputError as error:
                self._reject(source.topic, error)

    def _payload(self, event: Event, publisher: Publisher) -> bytes:
        output = self._config.output or ("msgpack" if publisher.msgpack else "jsonl")
        if output in ("jsonl", "msgpack"):
            return as_json(event) if output == "jsonl" else as_msgpack(event)
        publisher.writer = publisher.writer or make_writer(output, self.engine.settings.options)
        return publisher.writer([event]).removesuffix(b"\n")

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

    def _freed(self, source: Source) -> None:
        self._journal.delete("sources", self._publishers.pop(source.key).number)
        self._unsaved.pop(source.key, None)
        self._to_save.discard(source.key)

    # The journal

    def commit(self) -> None:
        """Journals all that has happened since the last commit, and puts the new events in the outbox."""
        for key in self._to_save:
            self._unsaved.pop(key, None)
            publisher, state = self._publishers[key], self.engine.save(self.engine.sources[key])
            saved = Saved(self._log.row, state, publisher.msgpack, publisher.sequence.latest())
            self._journal.put("sources", publisher.number, saved)
        self._to_save.clear()
        entry = self._log.entry
        if entry.taken or entry.packets or entry.events or self._journal.changed:
            self._noted_delivered = self.outbox.delivered
            self._log.commit()

    def end_round(self, now: float) -> None:
        """Saves the sources that have long gone without, and commits. Deliveries alone wait for this."""
        self.backlog.new_round()
        for key, (_, since) in self._unsaved.items():
            if now - since < SAVE_SECONDS or len(self._to_save) >= SAVES_PER_ROUND:
                break
            self._to_save.add(key)
        self.commit()
        if self._noted_delivered != self.outbox.delivered:
            self._noted_delivered = self.outbox.delivered
            self._log.commit()

    def trim(self) -> None:
        """Deletes from the journal what nothing needs any more."""
        self.commit()
        self._log.trim(next(iter(self._unsaved.values()))[0] if self._unsaved else self._log.row)
        self.commit()

    def scrub(self) -> None:
        """Makes deleted text leave the journal's files."""
        self.commit()
        if self._scrubbed_row != self._log.row and self._journal.scrub():
            self._scrubbed_row = self._log.row

    def save_all(self) -> None:
        self._to_save.update(self._unsaved)
        self.end_round(monotonic())
        self.trim()

    def _recover(self) -> None:
        now, saved_rows, journal = monotonic(), {}, self._journal
        sources = journal.read("sources", Saved)
        self._source_numbers = count(sources[-1][0] + 1 if sources else 0)
        rows = self._log.recover(max((saved.row for _, saved in sources), default=0))
        for number, saved in sources:
            source = self.engine.restore(saved.source, now)
            self._publishers[source.key] = Publisher(number, now, saved.msgpack, saved.sequence)
            saved_rows[source.key] = saved.row
            self.emit(source)  # other options may cut its open words
        for row, entry in rows:
            for incoming in entry.taken:
                with self._rejecting(incoming.topic):
                    # A source that is no longer saved was flushed and freed after this message.
                    if (routed := self._route(incoming)) and row > saved_rows.get(routed[0].key, row):
                        self._take(incoming, *routed, self.engine.apply)
        for row, part in journal.read("slices", Slice):
            self.backlog.restore(part.key, row, part)
        for row, incoming in journal.read("waiting", Incoming):
            self.backlog.restore(self._key(incoming), row, incoming)
        for key in self.backlog.queues:
            self._hold_while_waiting(key)
        self.save_all()

    def _key(self, incoming: Incoming) -> SourceKey:
        try:
            routed = self._route(incoming)
        except InputError:  # --format has changed since
            routed = None
        return routed[0].key if routed else (incoming.topic, incoming.topic)
