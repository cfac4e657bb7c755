"""Real brokers on loopback ports, the service as a process, and a client that talks to it."""

import asyncio
import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress

import msgpack
import pytest
from helpers import COMMAND, ROOT, until
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from streamseg.bench.mqtt import listening
from streamseg.demo.broker import free_port


def program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not path:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path


class Mosquitto:
    """Runs the shipped configuration, on a port and in a folder of its own."""

    def __init__(self, folder, extra=""):
        self.port, self.config = free_port(), folder / "mosquitto.conf"
        text = (ROOT / "deploy" / "mosquitto.conf").read_text()
        text = text.replace("1883", str(self.port)).replace("/var/lib/mosquitto", str(folder))
        self.config.write_text(f"{text}\nuser {getpass.getuser()}\n{extra}\n")
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        self.process = subprocess.Popen([program("mosquitto"), "-c", self.config], stderr=subprocess.DEVNULL)
        until(lambda: listening(self.port))

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Service:
    def __init__(self, url, folder, *arguments, env=None, own_folder=True):
        self.log = folder / "service.log"
        self.command = [*COMMAND, "mqtt", "--broker", url, *map(str, arguments)]
        self.command += ["--state-dir", str(folder / "state")] * own_folder
        self.env = os.environ | (env or {})
        folder.mkdir(exist_ok=True)
        self.log.touch()

    def start(self, *more, wait=True):
        before = self.connections()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([*self.command, *more], stderr=log, env=self.env)
        if wait:
            until(lambda: self.connections() > before or self.process.poll() is not None, 120)
            assert self.process.poll() is None, self.log.read_text()
        return self

    def connections(self):
        return self.log.read_text().count("connected to")

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Peer:
    """Publishes words, and collects everything under the output prefix."""

    def __init__(self, port, name="peer", login=None, subscribe=("segments/#", "streamseg/status/#")):
        self.messages, subscribed = [], threading.Event()
        self.client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=not subscribe)
        if login:
            client.username_pw_set(*login)
        client.reconnect_delay_set(0.05, 0.2)
        client.on_message = lambda _, __, message: self.messages.append((message.topic, bytes(message.payload)))
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", port)
        client.loop_start()
        until(client.is_connected)
        if subscribe:
            client.subscribe([(topic, 1) for topic in subscribe])
            assert subscribed.wait(30)

    def send(self, topic, *messages, retain=False):
        """Returns once the broker has them all."""
        for message in messages:
            sent = self.client.publish(topic, json.dumps(message) if isinstance(message, dict) else message, 1, retain)
        sent.wait_for_publish(60)

    def events(self, topic, kind=None):
        payloads = [payload for where, payload in self.messages[:] if where == f"segments/{topic}"]
        events = [json.loads(payload) if payload[:1] == b"{" else msgpack.unpackb(payload) for payload in payloads]
        return [event for event in events if kind in (None, event["type"])]

    def segments(self, topic, turns=1):
        """Waits for the turns to end. Repeats are dropped, after checking that they are exact."""
        until(
            lambda: len({(end["stream"], end["run"], end["last"]) for end in self.events(topic, "turn_end")}) >= turns,
            60,
        )
        unique = {}
        for segment in self.events(topic, "segment"):
            assert unique.setdefault((segment["stream"], segment["run"], segment["index"]), segment) == segment
        return list(unique.values())

    def texts(self, topic, turns=1):
        return [segment["text"] for segment in self.segments(topic, turns)]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


class Relay:
    """A TCP hop in front of our own broker, whose connections can be cut."""

    def __init__(self, port):
        self._server, self._sockets = socket.create_server(("127.0.0.1", 0)), []
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self.passes_replies = self.is_open = True
        self.delay = 0.0  # seconds, on the way to the broker
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                client = self._server.accept()[0]
                if not self.is_open:
                    client.close()
                    continue
                broker = socket.create_connection(("127.0.0.1", port))
                self._sockets += [client, broker]
                threading.Thread(target=self._copy, args=(client, broker, True), daemon=True).start()
                threading.Thread(target=self._copy, args=(broker, client, False), daemon=True).start()

    def _copy(self, source, target, from_client):
        with suppress(OSError):
            while data := source.recv(65536):
                time.sleep(self.delay * from_client)
                if self.passes_replies or not from_client:
                    target.sendall(data)

    def cut(self):
        sockets, self._sockets = self._sockets, []
        for end in sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.passes_replies = True

    def close(self):
        self._server.close()
        self.cut()


class Scripted:
    """A mock MQTT 5 broker, for what mosquitto cannot be set to do. It answers each PUBLISH a little late."""

    def __init__(self, connack_properties=b"", hangs_up_on=None):
        self._properties, self._hangs_up_on = connack_properties, hangs_up_on
        self.published, self.keepalives = [], []
        self.pings = self.most_unanswered = self._unanswered = 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"mqtt://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def publish(self, topic, payload):
        self._send(0x30, len(topic).to_bytes(2) + topic.encode() + b"\0" + payload)

    def _send(self, kind, body):
        self._writer.write(bytes([kind, len(body)]) + body)

    def _answer(self, packet_id):
        self._unanswered -= 1
        self._send(0x40, packet_id)

    async def _serve(self, reader, writer):
        self._writer = writer
        with suppress(asyncio.IncompleteReadError, ConnectionError), closing(writer):
            while True:
                kind, size = await reader.readexactly(2)
                if size >= 128:
                    size += 128 * ((await reader.readexactly(1))[0] - 1)
                self._take(kind >> 4, await reader.readexactly(size))

    def _take(self, kind, body):
        if kind == 1:  # CONNECT
            self.keepalives.append(int.from_bytes(body[8:10]))
            self._send(0x20, bytes([0, 0, len(self._properties)]) + self._properties)
        elif kind == 3:  # PUBLISH
            topic_end = 2 + int.from_bytes(body[:2])
            if self._hangs_up_on and body[2:].startswith(self._hangs_up_on):
                raise ConnectionError
            self.published.append(body[topic_end + 3 :])
            self._unanswered += 1
            self.most_unanswered = max(self.most_unanswered, self._unanswered)
            asyncio.get_running_loop().call_later(0.05, self._answer, body[topic_end : topic_end + 2])
        elif kind == 8:  # SUBSCRIBE
            self._send(0x90, body[:2] + b"\0" + b"\1" * body.count(b"#"))
        elif kind == 10:  # UNSUBSCRIBE
            self._send(0xB0, body[:2] + b"\0\0")
        elif kind == 12:  # PINGREQ
            self.pings += 1
            self._send(0xD0, b"")
