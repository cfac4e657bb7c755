"""Keeps a worker connected: reconnects, subscribes, publishes its events and runs its timers."""

import asyncio
import gc
import random
import signal
import time
from collections import deque
from contextlib import closing, suppress
from time import monotonic

import aiomqtt
from paho.mqtt.client import MQTTMessage

from streamseg.core.settings import Settings
from streamseg.engine import Source
from streamseg.errors import ServiceError
from streamseg.live.driver import Driver
from streamseg.live.mqtt.config import Config
from streamseg.live.mqtt.connection import OFFLINE, ONLINE, Connection
from streamseg.live.mqtt.journal import Journal, Outgoing
from streamseg.live.mqtt.metrics import Metrics, log
from streamseg.live.mqtt.worker import Worker

ROUND_SECONDS = 0.04
FIRST_BACKOFF, LONGEST_BACKOFF = 0.1, 5.0
QUIET_SECONDS, LONGEST_CATCH_UP = 0.5, 60.0
GOODBYE_SECONDS = 5.0
# Under load from many streams, a short nap lets messages gather: a batch costs little more than one message.
NAP_SECONDS, NAP_ABOVE_STREAMS, NAP_ABOVE_PER_ROUND, NAP_BELOW_BATCH = 0.003, 50, 20, 16


class Service:
    def __init__(self, worker: Worker, config: Config, journal: Journal, metrics: Metrics) -> None:
        self._worker, self._config, self._journal, self._metrics = worker, config, journal, metrics
        self._connection: Connection | None = None
        self._unsent: deque[Outgoing] = deque()
        self._in_flight: dict[int, int] = {}  # packet id -> event number, oldest first
        self._last_sent = 0
        self._catching_up = True
        self._heard = self._batch_began = 0.0
        self._batch = self._this_round = self._last_round = 0
        self._stopping = False
        self._connections = 0
        self._driver = Driver(worker.engine, self._fired)

    async def run(self) -> None:
        """Runs until cancelled, and then publishes what is decided before it goes."""
        self._driver.pause()
        await self._driver.run(self._stay_connected())

    def _fired(self, source: Source) -> None:
        self._worker.emit(source)
        if self._connection:
            self._connection.flush_soon()

    async def _stay_connected(self) -> None:
        backoff, attempt, last_problem = FIRST_BACKOFF, 0, ""
        while True:
            broker = self._config.brokers[attempt % len(self._config.brokers)]
            connection, began = Connection(self._config, broker, self), monotonic()
            self._connection = connection
            try:
                async with connection:
                    last_problem = ""
                    await self._serve(connection)
            except aiomqtt.MqttError as error:
                if (problem := f"{broker}: {connection.explain(error)}") != last_problem:
                    log.warning("%s; trying again", problem)
                last_problem = problem
            finally:
                self._driver.pause()
                connection.abandon()
                self._connection = None
            if self._stopping:
                return
            attempt += 1
            backoff = (
                FIRST_BACKOFF if monotonic() - began > 2 * LONGEST_BACKOFF else min(1.6 * backoff, LONGEST_BACKOFF)
            )
            await asyncio.sleep(backoff * random.uniform(0.5, 1))

    async def _serve(self, connection: Connection) -> None:
        subscribing = asyncio.create_task(self._subscribe(connection))
        try:
            await asyncio.wait([subscribing, connection.closed], return_when=asyncio.FIRST_COMPLETED)
            if subscribing.done():
                subscribing.result()
                await self._keep_time(connection)
            connection.closed.result()
        except asyncio.CancelledError:
            self._stopping = True
            await self._say_goodbye(connection)
            raise
        except ServiceError:
            await self._say_goodbye(connection)
            raise
        finally:
            subscribing.cancel()

    async def _subscribe(self, connection: Connection) -> None:
        config = self._config
        wanted = config.topics.subscriptions
        if stale := [text for text in self._journal.fact("subscriptions", list[str]) if text not in wanted]:
            await connection.unsubscribe(stale)
        self._journal.set_fact("subscriptions", wanted)
        # Our own status comes back behind the backlog, and so marks its end. Being refused it is no harm.
        codes = await connection.subscribe([(text, config.qos) for text in [*wanted, config.status_topic]])
        for text, code in zip(wanted, codes, strict=False):
            if getattr(code, "value", code) >= 128:  # type: ignore[operator]
                raise ServiceError(f"{connection.broker} refused the subscription to {text}: {code}")
        connection.send(config.status_topic, ONLINE, qos=1, retain=True)
        log.info(
            "connected to %s as %s; reading %s", connection.broker, config.client_id, " ".join(config.topics.filters)
        )

    async def _keep_time(self, connection: Connection) -> None:
        worker = self._worker
        began = self._heard = last_round = last_chore = monotonic()
        while not connection.closed.done():
            if worker.backlog.queues:
                worker.work_off_backlog()
                connection.flush()
                await asyncio.sleep(0)
                if monotonic() - last_round < ROUND_SECONDS:
                    continue
            else:
                await asyncio.sleep(ROUND_SECONDS)
            now = monotonic()
            if now - self._heard > QUIET_SECONDS or now - began > LONGEST_CATCH_UP:
                self._caught_up()
            last_round, self._last_round, self._this_round = now, self._this_round, 0
            worker.backlog.new_round()
            if not self._catching_up and not connection.closed.done() and now - last_chore > 1:
                worker.free_idle(now)
            worker.save_stale(now)
            connection.flush()
            if now - last_chore > 1 and not connection.closed.done():
                last_chore = now
                worker.trim_log()

    async def _say_goodbye(self, connection: Connection) -> None:
        self._driver.pause()
        deadline = monotonic() + GOODBYE_SECONDS
        if not connection.closed.done():
            self._in_flight[connection.send(self._config.status_topic, OFFLINE, qos=1, retain=True)] = (
                self._last_sent + 1
            )
            connection.flush()
        while (self._unsent or self._in_flight) and not connection.closed.done() and monotonic() < deadline:
            await asyncio.sleep(0.01)

    def _caught_up(self) -> None:
        if self._catching_up:
            self._catching_up = False
            self._worker.resume(monotonic())
            self._driver.resume()

    # The connection's listener.

    def connected(self, session_present: bool) -> None:
        self._metrics.counts["reconnects"] = self._connections
        self._connections += 1
        self._worker.commit()
        self._unsent, self._in_flight, self._catching_up = deque(self._worker.outbox), {}, True
        if not session_present:
            self._worker.new_session()

    def received(self, message: MQTTMessage) -> None:
        if message.retain:
            return
        if not self._batch:
            self._heard = self._batch_began = monotonic()
        self._batch += 1
        try:
            topic = message.topic
        except UnicodeDecodeError:
            return
        if self._catching_up and topic == self._config.status_topic and message.payload == ONLINE:
            self._caught_up()
        self._worker.receive(topic, bytes(message.payload), message.mid, message.dup)

    def delivered(self, packet_id: int) -> None:
        if self._in_flight.pop(packet_id, None) is not None:
            self._worker.delivered(min(next(iter(self._in_flight.values()), self._last_sent + 1) - 1, self._last_sent))

    def commit(self) -> None:
        connection = self._connection
        self._driver.watch()
        self._unsent += self._worker.commit()
        if self._batch:
            self._metrics.observe_latency(monotonic() - self._batch_began)
        while connection and self._unsent and len(self._in_flight) < connection.max_in_flight:
            event = self._unsent.popleft()
            self._last_sent = event.number
            topic = self._config.topics.prefix + event.topic
            self._in_flight[connection.send(topic, event.payload, self._config.qos)] = event.number

    def rest(self) -> None:
        batch, self._batch = self._batch, 0
        self._this_round += batch
        busy = self._last_round > NAP_ABOVE_PER_ROUND and self._worker.engine.stream_count > NAP_ABOVE_STREAMS
        if busy and batch < NAP_BELOW_BATCH and not (self._catching_up or self._worker.backlog.queues):
            time.sleep(NAP_SECONDS)

    def readings(self) -> dict[str, tuple[str, float]]:
        worker = self._worker
        return {
            "streams": ("Streams held in memory.", worker.engine.stream_count),
            "undelivered": ("Events that the broker has not acknowledged.", len(worker.outbox)),
            "waiting_bytes": ("Input held back from flooding streams.", worker.backlog.size),
            "late_revisions_total": ("Revisions that reached emitted words.", worker.engine.tally.late_revisions),
        }


async def serve(settings: Settings, config: Config, metrics_address: tuple[str, int] | None = None) -> None:
    """Runs the service until it is cancelled. Open words stay in the journal."""
    metrics = Metrics()
    with closing(Journal(config.state_dir)) as journal:
        worker = Worker(settings, config, journal, metrics)
        service = Service(worker, config, journal, metrics)
        if metrics_address:
            metrics.serve(*metrics_address, service.readings)
        with suppress(asyncio.CancelledError):
            await service.run()
        worker.save_all()
        worker.commit()
        worker.trim_log()


def serve_until_signal(settings: Settings, config: Config, metrics_address: tuple[str, int] | None) -> None:
    async def main() -> None:
        task, loop = asyncio.create_task(serve(settings, config, metrics_address)), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
        with suppress(asyncio.CancelledError):
            await task

    gc.freeze()  # a collection would otherwise walk all of numba, and stall every stream
    # paho needs the selector loop, which is not the default on Windows.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(main())
