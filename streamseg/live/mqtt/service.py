"""Keeps a worker connected: reconnects, subscribes, and passes messages and events between it and the broker."""

import asyncio
import gc
import random
import signal
import time
import zlib
from contextlib import closing, suppress
from itertools import cycle
from math import inf
from time import monotonic

import aiomqtt
from paho.mqtt.client import MQTTMessage

from streamseg.core.settings import Settings
from streamseg.engine import Source
from streamseg.errors import ServiceError
from streamseg.live.driver import Driver
from streamseg.live.mqtt.config import Broker, Config
from streamseg.live.mqtt.connection import Connection, Refused, Terms
from streamseg.live.mqtt.courier import Courier
from streamseg.live.mqtt.journal import Journal
from streamseg.live.mqtt.metrics import Metrics, log
from streamseg.live.mqtt.presence import OFFLINE, Presence
from streamseg.live.mqtt.repeats import Outage
from streamseg.live.mqtt.topics import CARD_ROOT
from streamseg.live.mqtt.worker import Worker

ROUND_SECONDS = 0.04
TRIM_SECONDS, IDLE_SECONDS, SCRUB_SECONDS = 0.2, 1.0, 3.0
FIRST_BACKOFF, LONGEST_BACKOFF = 0.1, 5.0
KEEPALIVE_SECONDS = 10  # the least that mosquitto can be set to demand
LOOK_SECONDS, QUIET_SECONDS, LONGEST_CATCH_UP = 0.1, 0.5, 60.0
GOODBYE_SECONDS = 5.0
# Every stream waits for a garbage collection. So those of young objects are small, and the wider ones are rare.
COLLECTION_THRESHOLDS = 700, 3000
# Under load from many streams, a short nap lets messages gather: a batch costs little more than one message.
NAP_SECONDS, NAP_ABOVE_STREAMS, NAP_ABOVE_PER_ROUND, NAP_BELOW_BATCH = 0.003, 50, 20, 16


class Service:
    def __init__(self, worker: Worker, config: Config, journal: Journal, metrics: Metrics) -> None:
        self._worker, self._config, self._journal, self._metrics = worker, config, journal, metrics
        self._driver = Driver(worker.engine, self._fired)
        self._presence = Presence(config, journal)
        self._courier = Courier(worker.outbox, self._presence, journal, metrics, config.topics.prefix)
        self._connection: Connection | None = None
        self._terms = Terms()
        self._keepalive = KEEPALIVE_SECONDS
        self._catching_up = self._takes_wills = True
        self._kept_pace = False
        self._batch_began = self._heard = self._lost_at = 0.0
        self._batch = self._this_round = self._last_round = self._connections = 0
        self._done_at: dict[str, float] = {}
        self._last_problem = ""

    async def run(self) -> None:
        """Runs until cancelled, and then publishes what is decided before it goes."""
        self._driver.pause()
        await self._driver.run(self._stay_connected())

    # Connections

    async def _stay_connected(self) -> None:
        backoff = FIRST_BACKOFF
        for broker in cycle(self._config.brokers):
            began, aside = monotonic(), len(self._worker.outbox.aside)
            # A broker may refuse our will, and on MQTT 3.1.1 it does so by hanging up.
            if not self._presence.enabled or await self._visit(broker, with_will=True):
                await self._visit(broker, with_will=False)
            self._end_round(monotonic())
            fresh_start = monotonic() - began > 2 * LONGEST_BACKOFF or len(self._worker.outbox.aside) > aside
            backoff = FIRST_BACKOFF if fresh_start else min(1.6 * backoff, LONGEST_BACKOFF)
            await asyncio.sleep(backoff * random.uniform(0.5, 1))

    async def _visit(self, broker: Broker, with_will: bool) -> bool:
        """Serves one connection to its end. Returns whether the will may be why the broker turned it down."""
        will = aiomqtt.Will(self._config.status_topic, OFFLINE, qos=1, retain=True) if with_will else None
        connection = self._connection = Connection(self._config, broker, self, will, self._keepalive)
        began = monotonic()
        try:
            await connection.open()
            if self._presence.enabled and self._takes_wills and not with_will:
                self._takes_wills = False  # it may only have come up between our two tries, so ask once more
                await connection.leave()
                return False
            self._takes_wills = with_will
            await self._serve(connection)
        except (Refused, ConnectionError) as error:
            if with_will and connection.reached and not connection.accepted:
                return True
            if isinstance(error, Refused):
                raise
            if (problem := f"{broker}: {error}") != self._last_problem:
                log.warning("%s; trying again", problem)
            self._last_problem = problem
        finally:
            self._driver.pause()
            connection.abandon()
            self._connection, self._catching_up = None, True
        if connection.accepted:
            self._lost_at = time.time()
        self._presence.cut_off(None if self._courier.lost() else monotonic() - began)
        self._stop_if_displaced(broker)
        return False

    async def _serve(self, connection: Connection) -> None:
        if self._terms.keepalive < self._keepalive:  # paho takes a new one only for a new connection
            self._keepalive = int(self._terms.keepalive)
            await connection.leave()
            raise ConnectionError(f"it asks for a keep-alive of {self._keepalive} s")
        try:
            await self._subscribe(connection)
            catching_up = asyncio.create_task(self._catch_up(connection))
            try:
                await connection.wait(self._keep_house(connection))
            finally:
                catching_up.cancel()
        except asyncio.CancelledError, ServiceError:
            with suppress(ConnectionError):
                await self._say_goodbye(connection)
            raise

    async def _subscribe(self, connection: Connection) -> None:
        config, broker, terms = self._config, connection.broker, self._terms
        wanted = config.topics.subscriptions
        stale = [text for text in self._journal.fact("subscriptions", list[str]) if text not in wanted]
        self._journal.put("facts", "subscriptions", wanted + stale)
        cards = [(CARD_ROOT + "#", 1)] if self._presence.enabled else []
        try:
            codes = await connection.subscribe([(text, config.qos) for text in wanted] + cards)
        except ConnectionError:
            self._presence.unanswered()
            raise
        for text, code in zip(wanted, codes, strict=False):
            if code >= 128:
                raise ServiceError(f"{broker} refused the subscription to {text} (reason code {code})")
            if code < config.qos:
                log.warning("%s grants only QoS 0 on %s, so words can be lost", broker, text)
        if stale:  # only now, so that a topic under both the old filters and the new has no gap
            await connection.unsubscribe(stale)
            self._journal.put("facts", "subscriptions", wanted)
        # MQTT 3.1.1 shows the broker's highest QoS only in what it grants.
        terms.qos = min(terms.qos, max((code for code in codes if code < 128), default=0))
        self._courier.start(connection.send, terms, config.qos)
        self._courier.announce(self._presence.greeting(retains=connection.has_will))
        connection.flush()
        self._last_problem = ""
        log.info("connected to %s as %s; reading %s", broker, config.client_id, " ".join(config.topics.filters))

    async def _catch_up(self, connection: Connection) -> None:
        """Starts the timers once the broker's queue is read: when it is quiet, or a round trip brings nothing, or
        under a steady load, when we keep pace with it."""
        began = self._heard = monotonic()
        unused = self._config.topics.prefix + "nothing"
        with suppress(ConnectionError, ServiceError):
            while monotonic() - self._heard < QUIET_SECONDS and monotonic() - began < LONGEST_CATCH_UP:
                heard, self._kept_pace = self._heard, False
                await asyncio.sleep(LOOK_SECONDS)
                if self._kept_pace:
                    break
                if self._heard != heard:
                    heard = self._heard
                    with suppress(TimeoutError):
                        await asyncio.wait_for(connection.unsubscribe([unused]), QUIET_SECONDS)
                    if self._heard == heard:
                        break
        if not connection.ended:
            self._catching_up = False
            self._worker.resume(monotonic())
            self._driver.resume()

    async def _keep_house(self, connection: Connection) -> None:
        worker = self._worker
        while True:
            await asyncio.sleep(0 if worker.has_work else ROUND_SECONDS)
            if worker.has_work:
                worker.work()
            if self._presence.displaced:
                connection.takes_input = False
                worker.free_idle(inf)  # words that were meant for the other service would else be stranded here
                self._stop_if_displaced(connection.broker)
            if not worker.has_work or self._is_due("round", ROUND_SECONDS):
                self._end_round(monotonic())
            connection.flush()

    def _end_round(self, now: float) -> None:
        worker = self._worker
        self._last_round, self._this_round = self._this_round, 0
        worker.end_round(now)
        if self._is_due("idle", IDLE_SECONDS) and not self._catching_up:
            worker.free_idle(now)
        if self._is_due("trim", TRIM_SECONDS):
            worker.trim()
            if self._is_due("scrub", SCRUB_SECONDS):
                worker.scrub()
            self._courier.retry_aside(now)

    def _is_due(self, chore: str, seconds: float) -> bool:
        now = monotonic()
        if due := now - self._done_at.setdefault(chore, now) >= seconds:
            self._done_at[chore] = now
        return due

    def _stop_if_displaced(self, broker: Broker) -> None:
        if self._presence.displaced:
            raise ServiceError(
                f"{broker}: another client is using the id {self._config.client_id}, and the two cut each other off; "
                "stop it, or give this one its own --client-id"
            )

    async def _say_goodbye(self, connection: Connection) -> None:
        self._driver.pause()
        self._courier.announce(self._presence.farewell())
        connection.flush()
        deadline = monotonic() + GOODBYE_SECONDS
        while not (self._courier.idle or connection.ended) and monotonic() < deadline:
            await asyncio.sleep(0.01)
        await connection.leave()

    def _fired(self, source: Source) -> None:
        self._worker.emit(source)
        if self._connection:
            self._connection.flush_soon()

    # The connection's listener

    def connected(self, terms: Terms) -> None:
        self._terms, self._metrics.counts["reconnects"] = terms, self._connections
        self._connections += 1
        if not terms.session_present and self._journal.fact("subscriptions", list[str]):
            log.warning("the broker has forgotten our session, so words sent while we were away are lost")
            self._presence.forget_neighbours()
        if not terms.session_seconds:
            log.warning("the broker keeps no session, so words sent while we are away will be lost")
        if self._lost_at:
            self._worker.outage = Outage(self._lost_at, time.time())
        self._worker.new_connection(terms.session_present)

    def received(self, messages: list[MQTTMessage]) -> None:
        self._heard = self._batch_began = monotonic()
        self._batch = len(messages)
        # Some brokers queue each subscription apart, so our card may overtake the words. Then they come in bulk.
        self._kept_pace |= self._presence.greeted and self._batch < NAP_BELOW_BATCH
        worker, presence, topics = self._worker, self._presence, [_topic(message) for message in messages]
        packets = [
            (message.mid, zlib.crc32(message.payload, zlib.crc32(topic.encode())), message.dup)
            for message, topic in zip(messages, topics, strict=True)
        ]
        for message, topic, repeat in zip(messages, topics, worker.redelivered(packets), strict=True):
            if topic.startswith(CARD_ROOT):
                self._courier.announce(presence.read(topic, bytes(message.payload)))
            elif not (repeat or message.retain or presence.is_neighbours_output(topic)):
                worker.receive(topic, bytes(message.payload), message.dup)

    def answered(self, packet_id: int, code: int) -> None:
        self._courier.answered(packet_id, code)

    def commit(self) -> None:
        self._driver.watch()
        self._worker.commit()
        if self._batch:
            self._metrics.observe_latency(monotonic() - self._batch_began)
        self._courier.send_due()

    def rest(self) -> None:
        batch, self._batch = self._batch, 0
        self._this_round += batch
        busy = self._last_round > NAP_ABOVE_PER_ROUND and self._worker.engine.stream_count > NAP_ABOVE_STREAMS
        if busy and batch < NAP_BELOW_BATCH and not self._worker.backlog.queues:
            time.sleep(NAP_SECONDS)

    def readings(self) -> dict[str, tuple[str, float]]:
        worker = self._worker
        return {
            "streams": ("Streams held in memory.", worker.engine.stream_count),
            "undelivered": ("Events that the broker has not acknowledged.", len(worker.outbox)),
            "set_aside": ("Events that the broker refuses.", len(worker.outbox.aside)),
            "waiting_bytes": ("Input held back from flooding streams.", worker.backlog.size),
            "late_revisions_total": ("Revisions that reached emitted words.", worker.engine.tally.late_revisions),
        }


def _topic(message: MQTTMessage) -> str:
    try:
        return message.topic
    except UnicodeDecodeError:
        return "$"  # matches no filter that takes every topic


async def serve(settings: Settings, config: Config, metrics_address: tuple[str, int] | None = None) -> None:
    """Runs the service until it is cancelled. Open words stay in the journal."""
    metrics = Metrics()
    with closing(Journal(config.state_dir)) as journal:
        worker = Worker(settings, config, journal, metrics)
        service = Service(worker, config, journal, metrics)
        if metrics_address:
            metrics.serve(*metrics_address, service.readings)
        try:
            await service.run()
        except asyncio.CancelledError:
            worker.save_all()
        except ServiceError:
            worker.save_all()  # which a journal that has failed refuses
            raise


def serve_until_signal(settings: Settings, config: Config, metrics_address: tuple[str, int] | None) -> None:
    async def main() -> None:
        task, loop = asyncio.create_task(serve(settings, config, metrics_address)), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
        with suppress(asyncio.CancelledError):
            await task

    gc.freeze()  # a collection would otherwise walk all of numba, and stall every stream
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    # paho needs the selector loop, which is not the default on Windows.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(main())
