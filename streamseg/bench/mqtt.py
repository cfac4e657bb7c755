"""The MQTT path of `streamseg bench`: the real service in its own process, journal on."""

import asyncio
import getpass
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import psutil
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from streamseg.bench.load import Load, command, path_row, sample_words
from streamseg.bench.table import Row
from streamseg.core.settings import Settings
from streamseg.demo.broker import embedded_broker, free_port
from streamseg.errors import ServiceError
from streamseg.live.mqtt.config import Broker

MOST_WORDS = 20_000
TURN_WORDS = 500  # sent before waiting for the answer, so that no broker's queue overflows
PATIENCE_SECONDS = 60
_MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
_CONFIG = "listener 1883 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true"


async def measure_mqtt(settings: Settings, load: Load, url: str | None) -> list[Row]:
    if url:
        return [_measure("mqtt", settings, load, url)]
    if _MOSQUITTO:
        with mosquitto(_CONFIG) as port:
            return [_measure("mqtt (mosquitto)", settings, load, f"mqtt://127.0.0.1:{port}")]
    if find_spec("amqtt"):
        async with embedded_broker() as port:
            return [await asyncio.to_thread(_measure, "mqtt (amqtt)", settings, load, f"mqtt://127.0.0.1:{port}")]
    print("streamseg: MQTT is left out; give --broker, or install mosquitto or the `demo` extra", file=sys.stderr)
    return []


@contextmanager
def mosquitto(config: str) -> Iterator[int]:
    """Runs a configuration on a free port and in a folder of its own. Yields the port."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mosquitto.conf")
        config = config.replace("1883", str(port)).replace("/var/lib/mosquitto", folder)
        path.write_text(f"{config}\nuser {getpass.getuser()}\n")
        with subprocess.Popen([_MOSQUITTO or "mosquitto", "-c", path], stderr=subprocess.DEVNULL) as broker:
            try:
                while broker.poll() is None and not listening(port):
                    sleep(0.02)
                yield port
            finally:
                broker.terminate()


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _connect(url: str, client_id: str) -> Client:
    """With a clean session."""
    broker = Broker.parse(url)
    client = Client(CallbackAPIVersion.VERSION2, client_id, transport="websockets" if "ws" in broker.scheme else "tcp")
    client.ws_set_options(broker.path or "/mqtt")
    client.username_pw_set(
        broker.username or os.environ.get("STREAMSEG_USERNAME"),
        broker.password or os.environ.get("STREAMSEG_PASSWORD"),
    )
    if broker.secure:
        authority, certificate, key = (os.environ.get(f"STREAMSEG_{kind}_FILE") for kind in ("CA", "CERT", "KEY"))
        client.tls_set(authority, certificate, key)
    try:
        client.connect(broker.host, broker.port)
    except OSError as error:
        raise ServiceError(f"{broker}: {error}") from None
    if sock := client.socket():  # which for a websocket has no options of its own
        with socket.fromfd(sock.fileno(), socket.AF_INET, socket.SOCK_STREAM) as tcp:
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return client


class Probe:
    """A client that speaks on one topic and notes when each answer comes."""

    def __init__(self, url: str, name: str) -> None:
        self.url, self.name = url, name
        self.answers: list[tuple[float, bytes]] = []
        self._signal = threading.Semaphore(0)
        self.client = client = _connect(url, name + "-probe")
        client.on_message = self._hear
        client.subscribe([(f"{name}/out/#", 1), (f"streamseg/status/{name}", 1)])
        client.loop_start()

    def _hear(self, client: Client, userdata: Any, message: MQTTMessage) -> None:
        if message.payload == b"online" or b'"turn_end"' in message.payload[:20]:
            self._signal.release()
        elif message.payload.startswith(b"{"):
            self.answers.append((perf_counter(), bytes(message.payload)))

    def say(self, text: str) -> None:
        self.client.publish(f"{self.name}/in", text, qos=1)

    def wait(self, service: subprocess.Popen[bytes]) -> None:
        """For the service to come online, or to end a turn."""
        for _ in range(PATIENCE_SECONDS * 5):
            if self._signal.acquire(timeout=0.2):
                return
            if service.poll() is not None:
                raise ServiceError(service.communicate()[1].decode().strip().removeprefix("streamseg: "))
        raise ServiceError("the service under test did not answer")

    def leave(self) -> None:
        """Leaves neither a status nor a session on the broker."""
        client = self.client
        client.publish(f"streamseg/status/{self.name}", retain=True)
        client.disconnect()
        client.loop_stop()
        client = _connect(self.url, self.name)  # a clean session under the service's id ends the service's
        client.loop(1)
        client.disconnect()


@contextmanager
def _service(settings: Settings, url: str, *flags: str) -> Iterator[tuple[Probe, subprocess.Popen[bytes]]]:
    name = "streamseg-bench-" + secrets.token_hex(3)
    probe = Probe(url, name)
    with tempfile.TemporaryDirectory() as folder:
        where = "--topic", f"{name}/in", "--out-prefix", f"{name}/out", "--client-id", name, "--state-dir", folder
        arguments = command(settings, "mqtt", *where, *flags)
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, env=os.environ | {"STREAMSEG_BROKER": url}) as service:
            try:
                probe.wait(service)
                yield probe, service
            finally:
                service.terminate()
                service.wait()
                probe.leave()


def _measure(path: str, settings: Settings, load: Load, url: str) -> Row:
    words, due = load.paced_words(), []
    with _service(settings, url, "--decisions") as (probe, service):
        for word, at in zip(words, load.schedule(len(words)), strict=True):
            due.append(at)
            probe.say(word)
        probe.say("\n\n")
        probe.wait(service)
    events = [(at, json.loads(payload)) for at, payload in probe.answers]
    decided = {event["word"]: at for at, event in events if event["type"] == "decision"}

    words = sample_words(min(load.words, MOST_WORDS))
    with _service(settings, url) as (probe, service):
        began = perf_counter()
        for first in range(0, len(words), TURN_WORDS):
            for word in [*words[first : first + TURN_WORDS], "\n\n"]:
                probe.say(word)
            probe.wait(service)
        speed, memory = len(words) / (perf_counter() - began), psutil.Process(service.pid).memory_info().rss
    return path_row(path, settings, due, decided, speed, memory)
