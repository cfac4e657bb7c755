"""One connection to a broker, which works in batches and acknowledges a message only once it is journalled.

aiomqtt would acknowledge a message as it queues it. So it only connects and subscribes, and the reading and writing
go through the public interface that its paho client offers to an outside event loop.
"""

import asyncio
import logging
import socket
import ssl
from collections.abc import Awaitable
from contextlib import AsyncExitStack, suppress
from math import inf
from typing import Any, Protocol

import aiomqtt
from msgspec import Struct
from paho.mqtt.client import MQTT_LOG_ERR, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streamseg.errors import ServiceError
from streamseg.limits import MAX_PAYLOAD_BYTES
from streamseg.live.mqtt.config import Broker, Config

SESSION_SECONDS = 30 * 86_400
# The broker drops a larger packet unseen. Up to here, a message over our limit is at least refused aloud.
MAX_PACKET_BYTES = 8 * MAX_PAYLOAD_BYTES
BATCH_MESSAGES, BATCH_BYTES = 256, 1 << 18
PING_CHECK_SECONDS = 0.25
_CORK = getattr(socket, "TCP_CORK", None)  # paho writes each packet by itself, and this joins them
_UNSPECIFIED, _TAKEN_OVER = 128, 142
_REFUSALS = {
    132: "it does not speak this --protocol",
    133: "it does not accept the client id",
    134: "wrong user name or password",
    135: "not authorised; check the user name and password",
    138: "this client is banned",
    140: "it wants another way to log in",
}
_CERTIFICATE_ALERTS = "CERTIFICATE", "UNKNOWN_CA", "HANDSHAKE_FAILURE"

_quiet = logging.getLogger("streamseg.aiomqtt")
_quiet.disabled = True  # the service reports for itself


class Refused(ServiceError):
    """The broker has answered our CONNECT with a lasting no."""


class Terms(Struct):
    """What the broker allows."""

    session_present: bool = False
    session_seconds: int = SESSION_SECONDS
    keepalive: float = inf
    qos: int = 1
    in_flight: float = inf
    packet_bytes: float = inf


class Listener(Protocol):
    def connected(self, terms: Terms) -> None: ...
    def received(self, messages: list[MQTTMessage]) -> None: ...
    def answered(self, packet_id: int, code: int) -> None: ...
    def commit(self) -> None: ...
    def rest(self) -> None: ...


class Connection:
    """Its waits raise ConnectionError if trying again may help, and ServiceError if it cannot."""

    def __init__(
        self, config: Config, broker: Broker, listener: Listener, will: aiomqtt.Will | None, keepalive: int
    ) -> None:
        self.broker, self.has_will = broker, will is not None
        self.reached = self.accepted = False  # the broker's socket; and our CONNECT
        self.takes_input = True  # if not, messages stay with the broker
        self._listener, self._loop = listener, asyncio.get_running_loop()
        self._client = _new_client(config, broker, will, keepalive)
        self._entered = AsyncExitStack()
        self._ended: asyncio.Future[Exception] = self._loop.create_future()
        self._tcp: socket.socket | None = None  # our own handle, which stays valid when paho closes its own
        self._flush_due = self._blocked = self._leaving = False
        # paho's callbacks only take notes, so that an error from paho is always the connection's.
        self._terms: Terms | None = None
        self._messages: list[MQTTMessage] = []
        self._answers: list[tuple[int, int]] = []
        self._batch_bytes = 0
        self._unacknowledged: list[int] = []
        self._code, self._socket_error = _UNSPECIFIED, ""

        self._paho = paho = self._client._client  # the one private name: aiomqtt has no other way to its paho client
        self._aiomqtt_on_connect: Any = paho.on_connect
        self._aiomqtt_on_disconnect: Any = paho.on_disconnect
        paho.disable_logger()
        paho.manual_ack_set(True)
        paho.on_connect, paho.on_disconnect, paho.on_log = self._on_connect, self._on_disconnect, self._on_log
        paho.on_message, paho.on_publish = self._on_message, self._on_publish
        paho.on_socket_open = paho.on_socket_close = paho.on_socket_unregister_write = None
        # aiomqtt connects on a thread. Its wish to write the CONNECT is that thread's last use of the socket.
        paho.on_socket_register_write = lambda *_: self._hand_over()

    # Waits

    async def open(self) -> None:
        await self.wait(self._entered.enter_async_context(self._client))

    async def subscribe(self, filters: list[tuple[str, int]]) -> list[int]:
        """The QoS granted for each filter, or a reason code from 128 up."""
        codes = await self.wait(self._client.subscribe(filters))
        return [code if isinstance(code, int) else code.value for code in codes]

    async def unsubscribe(self, filters: list[str]) -> None:
        await self.wait(self._client.unsubscribe(filters))

    async def wait[T](self, work: Awaitable[T]) -> T:
        """Gives up on the work as soon as the connection ends."""
        task = asyncio.ensure_future(work)
        try:
            either: list[asyncio.Future[Any]] = [task, self._ended]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            await asyncio.wait([task])
        error = None if task.cancelled() else task.exception()
        if self._ended.done():
            raise self._ended.result()
        if isinstance(error, aiomqtt.MqttError):
            self._socket_error = str(error)
            raise self._explain(error.__context__)
        return task.result()

    async def leave(self) -> None:
        """Disconnects in good order, so that the will is not published."""
        self._leaving = True
        with suppress(ConnectionError):
            await self.wait(self._entered.aclose())

    @property
    def ended(self) -> bool:
        return self._ended.done()

    def abandon(self, why: Exception | None = None) -> None:
        """Closes the socket with nothing more sent."""
        if not self._ended.done():
            self._ended.set_result(why or self._explain())
        if tcp := self._tcp:
            self._tcp = None
            self._loop.remove_reader(tcp)
            self._loop.remove_writer(tcp)
            tcp.close()
            self._close_paho()

    def _close_paho(self) -> None:
        if sock := self._paho.socket():
            sock.close()

    def _explain(self, cause: BaseException | None = None) -> Exception:
        broker, code = self.broker, self._code
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ServiceError(f"{broker}: its certificate is not trusted: {cause.verify_message}; see --ca-file")
        if any(alert in self._socket_error for alert in _CERTIFICATE_ALERTS):
            return ServiceError(f"{broker} refused our certificate, or wants one; see --cert-file")
        if code in _REFUSALS and not self.accepted:
            return Refused(f"{broker} refused the connection: {_REFUSALS[code]}")
        if code == _TAKEN_OVER:
            return ServiceError(f"{broker}: another client has taken the id {self._client.identifier}; see --client-id")
        if code != _UNSPECIFIED:
            return ConnectionError(f"it closed the connection (reason code {code})")
        lost = "the connection was lost" if self.accepted else "closed before it answered"
        return ConnectionError(self._socket_error or lost)

    # paho's callbacks

    def _on_connect(self, paho: Any, userdata: Any, flags: Any, code: Any, properties: Any) -> None:
        if code.is_failure:
            self._code = code.value
            return
        self.accepted, paho.on_log, default = True, None, Terms()
        self._terms = Terms(
            session_present=flags.session_present,
            session_seconds=getattr(properties, "SessionExpiryInterval", default.session_seconds),
            keepalive=getattr(properties, "ServerKeepAlive", 0) or default.keepalive,
            qos=getattr(properties, "MaximumQoS", default.qos),
            in_flight=getattr(properties, "ReceiveMaximum", default.in_flight),
            packet_bytes=getattr(properties, "MaximumPacketSize", default.packet_bytes),
        )
        self._aiomqtt_on_connect(paho, userdata, flags, code, properties)

    def _on_disconnect(self, paho: Any, userdata: Any, flags: Any, code: Any, properties: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._code = code.value
        elif self._leaving and not code.is_failure:
            self._aiomqtt_on_disconnect(paho, userdata, flags, code, properties)

    def _on_log(self, paho: Any, userdata: Any, level: int, text: str) -> None:
        """TLS 1.3 refuses a client certificate only after the handshake, and paho tells nothing but its log."""
        if level == MQTT_LOG_ERR:
            self._socket_error = text

    def _on_message(self, paho: Any, userdata: Any, message: MQTTMessage) -> None:
        self._messages.append(message)
        self._batch_bytes += len(message.payload)

    def _on_publish(self, paho: Any, userdata: Any, packet_id: int, code: Any, properties: Any) -> None:
        self._answers.append((packet_id, code.value))

    # Reading and writing

    def _hand_over(self) -> None:
        self._loop.call_soon_threadsafe(self._watch)

    def _watch(self) -> None:
        sock = self._paho.socket()
        if sock is None or self.ended:
            self._close_paho()
            return
        self.reached = True
        self._paho.on_socket_register_write = lambda *_: self.flush_soon()
        self._tcp = socket.fromfd(sock.fileno(), socket.AF_INET, socket.SOCK_STREAM)
        self._tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._loop.add_reader(self._tcp, self._pump)
        self._pump()  # reading goes first: a failed write would hide why the broker has hung up
        self._keep_alive()

    def _keep_alive(self) -> None:
        if self._tcp:
            self._loop.call_later(PING_CHECK_SECONDS, self._keep_alive)
            self._paho.loop_misc()
            if not self._paho.socket():
                self.abandon()

    def _pump(self) -> None:
        if not self._tcp:
            return
        self._flush_due = True
        alive = self._read()
        try:
            self._pass_on()
        except Exception as error:
            self.abandon(error)
        if alive:
            self.flush()
            self._listener.rest()
        else:
            self.abandon()

    def _read(self) -> bool:
        """Reads one batch. Returns whether the connection still stands."""
        paho, messages, answers = self._paho, self._messages, self._answers
        self._batch_bytes, read = 0, -1
        try:
            while read < (read := len(messages) + len(answers)):
                if paho.loop_read() or len(messages) >= BATCH_MESSAGES or self._batch_bytes >= BATCH_BYTES:
                    break
        except Exception as error:  # paho lets its parser's errors through
            self._socket_error = f"it sent a packet that cannot be read ({type(error).__name__})"
            return False
        sock: Any = paho.socket()
        if hasattr(sock, "pending") and sock.pending():  # decrypted already, so the socket will not signal it
            self._loop.call_soon(self._pump)
        return sock is not None

    def _pass_on(self) -> None:
        if terms := self._terms:
            self._terms = None
            self._listener.connected(terms)
        answers, self._answers = self._answers, []
        for answer in answers:
            self._listener.answered(*answer)
        messages, self._messages = self._messages, []
        if messages and self.takes_input:
            self._listener.received(messages)
            self._unacknowledged += [message.mid for message in messages if message.qos]

    def send(self, topic: str, payload: bytes, qos: int, retain: bool) -> int:
        """Queues a message for the next flush, and returns its packet id."""
        return self._paho.publish(topic, payload, qos, retain).mid

    def flush_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon(self.flush)

    def flush(self) -> None:
        """Commits the listener, and only then acknowledges its messages and sends what it has queued."""
        if not (tcp := self._tcp):
            return
        self._flush_due = True
        try:
            self._listener.commit()
            for packet_id in self._unacknowledged:
                self._paho.ack(packet_id, 1)
            self._write(tcp, cork=len(self._unacknowledged) > 2)
            self._unacknowledged.clear()
        except Exception as error:
            self.abandon(error)
        self._flush_due = False
        if not self._paho.socket():
            self.abandon()
        elif self._answers:  # at QoS 0, writing is all the answer that there is
            self._loop.call_soon(self._pump)

    def _write(self, tcp: socket.socket, cork: bool) -> None:
        paho = self._paho
        if cork and _CORK:
            tcp.setsockopt(socket.IPPROTO_TCP, _CORK, 1)
            paho.loop_write()
            tcp.setsockopt(socket.IPPROTO_TCP, _CORK, 0)
        elif paho.want_write():
            paho.loop_write()
        if self._blocked != paho.want_write():
            self._blocked = not self._blocked
            if self._blocked:
                self._loop.add_writer(tcp, self.flush)
            else:
                self._loop.remove_writer(tcp)


def _new_client(config: Config, broker: Broker, will: aiomqtt.Will | None, keepalive: int) -> aiomqtt.Client:
    version: dict[str, Any] = {"protocol": aiomqtt.ProtocolVersion.V311, "clean_session": False}
    if config.protocol == "5":
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval, properties.MaximumPacketSize = SESSION_SECONDS, MAX_PACKET_BYTES
        version = {"protocol": aiomqtt.ProtocolVersion.V5, "clean_start": False, "properties": properties}
    websocket = broker.scheme in ("ws", "wss")
    return aiomqtt.Client(
        broker.host,
        broker.port,
        username=config.username or broker.username,
        password=config.password or broker.password,
        identifier=config.client_id,
        will=will,
        transport="websockets" if websocket else "tcp",
        websocket_path=(broker.path or "/mqtt") if websocket else None,
        tls_context=config.tls if broker.secure else None,
        keepalive=keepalive,
        max_inflight_messages=0,  # the courier keeps the count
        logger=_quiet,
        **version,
    )
