"""One aiomqtt connection, made to work in batches. The service's only use of aiomqtt's and paho's insides.

As they come, the two make three system calls to read a packet and several more to answer it, and
acknowledge a message as soon as it is queued. Here all that is waiting is read in one call, and all
that is to be sent, acknowledgements included, waits in one buffer until `Listener.commit` has returned.
"""

import asyncio
import io
import logging
import socket
import ssl
from collections.abc import Callable
from typing import Any, Protocol

import aiomqtt
from paho.mqtt.client import MQTT_ERR_AGAIN, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streamseg.errors import ServiceError
from streamseg.live.mqtt.config import Broker, Config

OFFLINE, ONLINE = b"offline", b"online"
KEEPALIVE_SECONDS = 20
SESSION_SECONDS = 30 * 86_400
READ_BYTES = 1 << 14
MAX_IN_FLIGHT = 256
_DISCONNECT = b"\xe0\x00"
_UNSPECIFIED, _TAKEN_OVER = 128, 142
_REFUSALS = {
    132: "it does not speak this --protocol",
    133: "it does not accept the client id",
    134: "wrong user name or password",
    135: "not authorised; check the user name and password",
    138: "this client is banned",
    140: "it wants another way to log in",
}

_quiet = logging.getLogger("streamseg.aiomqtt")
_quiet.disabled = True  # the service reports for itself


class Listener(Protocol):
    def connected(self, session_present: bool) -> None: ...
    def received(self, message: MQTTMessage) -> None: ...
    def delivered(self, packet_id: int) -> None: ...
    def commit(self) -> None: ...
    def rest(self) -> None: ...


class Connection(aiomqtt.Client):
    def __init__(self, config: Config, broker: Broker, listener: Listener) -> None:
        version: dict[str, Any] = {"protocol": aiomqtt.ProtocolVersion.V311, "clean_session": False}
        if config.protocol == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = SESSION_SECONDS
            version = {"protocol": aiomqtt.ProtocolVersion.V5, "clean_start": False, "properties": properties}
        websocket = broker.scheme in ("ws", "wss")
        super().__init__(
            broker.host,
            broker.port,
            username=config.username or broker.username,
            password=config.password or broker.password,
            identifier=config.client_id,
            will=aiomqtt.Will(config.status_topic, OFFLINE, qos=1, retain=True),
            transport="websockets" if websocket else "tcp",
            websocket_path=(broker.path or "/mqtt") if websocket else None,
            tls_context=config.tls if broker.secure else None,
            keepalive=KEEPALIVE_SECONDS,
            max_inflight_messages=0,
            logger=_quiet,
            **version,
        )
        self.broker, self.max_in_flight = broker, MAX_IN_FLIGHT
        self._listener = listener
        self._incoming, self._unread = io.BytesIO(), 0
        self._outgoing = bytearray()
        self._sending = b""  # TLS and websockets must be offered the same bytes again after a refusal
        self._flush_due = True  # `_watch` makes the first
        self._blocked = self._accepted = self._abandoned = False
        self._failure: BaseException | None = None
        paho: Any = self._client
        paho.disable_logger()
        self._socket_recv, paho._sock_recv = paho._sock_recv, self._recv
        self._socket_send: Callable[[bytes], int] = paho._sock_send
        paho._sock_send = self._buffer
        paho.on_socket_register_write = lambda *_: self.flush_soon()
        paho.on_socket_open = paho.on_socket_unregister_write = None

    def send(self, topic: str, payload: bytes, qos: int, retain: bool = False) -> int:
        """Queues a message for the next flush, and returns its packet id."""
        return self._client.publish(topic, payload, qos, retain).mid

    @property
    def closed(self) -> "asyncio.Future[None]":
        return self._disconnected

    def explain(self, error: BaseException) -> str:
        """Why the connection failed. Raises ServiceError if trying again cannot help."""
        cause = self._failure or error.__context__ or error
        code = getattr(getattr(error, "rc", None), "value", None)
        if isinstance(cause, ServiceError):
            raise cause
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise ServiceError(f"{self.broker}: its certificate is not trusted: {cause.verify_message}; see --ca-file")
        if isinstance(cause, ssl.SSLError) and any(
            word in (cause.reason or "") for word in ("CERT", "_CA", "HANDSHAKE_F")
        ):
            raise ServiceError(f"{self.broker} refused our certificate, or wants one: {cause.reason}; see --cert-file")
        if code in _REFUSALS and not self._accepted:
            raise ServiceError(f"{self.broker} refused the connection: {_REFUSALS[code]}")
        if code == _TAKEN_OVER:
            raise ServiceError(f"{self.broker}: another client has taken the id {self.identifier}; see --client-id")
        if not isinstance(cause, OSError | aiomqtt.MqttError | asyncio.CancelledError):
            raise cause
        return "the connection was lost" if code == _UNSPECIFIED else str(cause) or str(error)

    def _client_connect(self) -> None:
        """Runs on a thread. The loop gets the socket only afterwards, so the two never race to close it."""
        super()._client_connect()
        self._loop.call_soon_threadsafe(self._watch)

    def _watch(self) -> None:
        sock: Any = self._client.socket()
        if sock is None or self._abandoned:
            self.abandon()
            return
        getattr(sock, "_socket", sock).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._loop.add_reader(sock.fileno(), self._pump)
        self._misc_task = self._loop.create_task(self._misc_loop())
        self.flush()

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason_code: Any, properties: Any = None) -> None:
        if not reason_code.is_failure:
            self._accepted = True
            self.max_in_flight = min(MAX_IN_FLIGHT, getattr(properties, "ReceiveMaximum", MAX_IN_FLIGHT))
            self._listener.connected(flags.session_present)
        super()._on_connect(client, userdata, flags, reason_code, properties)

    def _on_disconnect(self, client: Any, userdata: Any, flags: Any, reason_code: Any, properties: Any = None) -> None:
        if not self._connected.done():  # else aiomqtt would wait for its timeout
            self._connected.set_exception(aiomqtt.MqttError("closed before it answered"))
        else:
            super()._on_disconnect(client, userdata, flags, reason_code, properties)

    def _on_message(self, client: Any, userdata: Any, message: MQTTMessage) -> None:
        self._listener.received(message)

    def _on_publish(self, client: Any, userdata: Any, mid: int, reason_code: Any, properties: Any) -> None:
        if reason_code.value >= 128:
            problem = f"{self.broker} refused our output: {reason_code}; the journal keeps it"
            raise ServiceError(problem) if reason_code.value in (135, 144, 153) else ConnectionError(problem)
        self._listener.delivered(mid)

    def _on_socket_close(self, client: Any, userdata: Any, sock: Any) -> None:
        if sock.fileno() >= 0:
            self._loop.remove_writer(sock.fileno())
        super()._on_socket_close(client, userdata, sock)

    def _recv(self, size: int) -> bytes:
        data = self._incoming.read(size)
        if not data:
            try:
                chunk = self._socket_recv(max(size, READ_BYTES))
            except BlockingIOError:
                raise
            except OSError as error:
                self._failure = error
                raise
            self._incoming, self._unread = io.BytesIO(chunk), len(chunk)
            data = self._incoming.read(size)
        self._unread -= len(data)
        return data

    def _buffer(self, data: bytes) -> int:
        self._outgoing += data
        if data == _DISCONNECT:  # paho closes the socket next
            self._write()
        return len(data)

    def _pump(self) -> None:
        paho: Any = self._client
        self._flush_due = True
        try:
            while not (code := paho._packet_read()) or code == MQTT_ERR_AGAIN:
                if not (self._unread or (hasattr(paho._sock, "pending") and paho._sock.pending())):
                    break
            else:
                paho._loop_rc_handle(code)
        except Exception as error:
            self._fail(error)
        self.flush()
        self._listener.rest()

    def flush_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon(self.flush)

    def flush(self) -> None:
        """Commits the listener, then sends what has been waiting."""
        self._flush_due = True
        try:
            if not self._failure and self._client.socket():
                if self._accepted:
                    self._listener.commit()
                self._client.loop_write()
                self._write()
        except Exception as error:
            self._fail(error)
        self._flush_due = False

    def _write(self) -> None:
        sock = self._client.socket()
        try:
            while sock and (self._sending or self._outgoing):
                if not self._sending:
                    self._sending = bytes(self._outgoing[: 1 << 16])
                    del self._outgoing[: 1 << 16]
                if not (sent := self._socket_send(self._sending)):
                    break
                self._sending = self._sending[sent:]
        except BlockingIOError:
            pass
        except OSError:
            if self._accepted:
                raise
            self._sending = b""  # it has hung up already, and reading will tell why
        if sock and self._blocked != bool(self._sending):
            self._blocked = bool(self._sending)
            if self._blocked:
                self._loop.add_writer(sock.fileno(), self.flush)
            else:
                self._loop.remove_writer(sock.fileno())

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self.abandon()
        for waiter in (self._connected, self._disconnected):
            if not waiter.done():
                waiter.set_exception(aiomqtt.MqttError(str(error)))
                break

    def abandon(self) -> None:
        """Closes the socket with nothing more sent."""
        self._abandoned = True
        self._outgoing.clear()
        self._client._sock_close()
