"""The MQTT service under load and at rest, beside a plain aiomqtt relay, on mosquitto with the shipped configuration.

It also measures how long a quiet stream waits beside six messages of 1 MB.

Usage: python benchmarks/mqtt_load.py [STREAMS [SECONDS]]
"""

import asyncio
import json
import select
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import aiomqtt
import psutil
from common import machine, show

from streamseg.bench.load import sample_words
from streamseg.bench.mqtt import mosquitto
from streamseg.bench.table import Row, percentiles

WORDS_PER_SECOND, LOOKAHEAD = 3, 3
PATIENCE_SECONDS = 20
CONFIG = (Path(__file__).parent.parent / "deploy" / "mosquitto.conf").read_text()


class LeanClient:
    """Just enough MQTT to make the load. A full client would need more CPU than the service that it measures."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.received: list[tuple[float, bytes]] = []
        self._buffer, self._sent = b"", 0
        self._send(0x10, b"\0\4MQTT\4\2\0\0\0\4load")
        self._send(0x82, b"\0\1\0\x0asegments/#\0")

    def _send(self, kind: int, body: bytes) -> None:
        header, size = bytearray([kind]), len(body)
        while size >= 128:
            header.append(128 | size % 128)
            size //= 128
        self.socket.sendall(header + bytes([size]) + body)

    def publish(self, topic: str, message: dict[str, Any]) -> None:
        self._sent = self._sent % 65535 + 1
        self._send(
            0x32,
            struct.pack(f"!H{len(topic)}sH", len(topic), topic.encode(), self._sent) + json.dumps(message).encode(),
        )

    def listen(self, until: float) -> None:
        while select.select([self.socket], [], [], max(0, until - time.perf_counter()))[0]:
            data, now, at = self._buffer + self.socket.recv(1 << 20), time.perf_counter(), 0
            while len(data) - at >= 4:
                body, size = (
                    (at + 2, data[at + 1]) if data[at + 1] < 128 else (at + 3, data[at + 1] - 128 + 128 * data[at + 2])
                )
                if body + size > len(data):
                    break
                if data[at] >> 4 == 3:
                    self.received.append((now, data[body + 2 + data[body + 1] : body + size]))
                at = body + size
            self._buffer = data[at:]

    def wait_for(self, mark: bytes, count: int) -> None:
        """Listens until that many messages with the mark have come, or none has for a long time."""
        found, read, patience = 0, 0, time.perf_counter() + PATIENCE_SECONDS
        while found < count and time.perf_counter() < patience:
            self.listen(time.perf_counter() + 0.1)
            if read < len(self.received):
                found += sum(mark in payload for _, payload in self.received[read:])
                read, patience = len(self.received), time.perf_counter() + PATIENCE_SECONDS


async def relay(port: int) -> None:
    no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with aiomqtt.Client("127.0.0.1", port, socket_options=no_delay) as client:
        await client.subscribe("asr/#", qos=1)
        print("connected", file=sys.stderr, flush=True)
        async for message in client.messages:
            await client.publish(f"segments/{message.topic}", message.payload, qos=1)


@contextmanager
def running(kind: str) -> Iterator[tuple[LeanClient, psutil.Process]]:
    with mosquitto(CONFIG) as port, tempfile.TemporaryDirectory(dir=Path.home()) as folder:
        service = ["-m", "streamseg", "mqtt", "--broker", f"127.0.0.1:{port}", "--state-dir", folder]
        with subprocess.Popen(
            [sys.executable, *([__file__, "relay", str(port)] if kind == "relay" else service)], stderr=subprocess.PIPE
        ) as process:
            try:
                assert process.stderr and b"connected" in process.stderr.readline()
                yield LeanClient(port), psutil.Process(process.pid)
            finally:
                process.kill()


def measure(kind: str, streams: int, seconds: int, pace: int = WORDS_PER_SECOND) -> Row:
    length, rate = seconds * pace, streams * pace
    script, memory = sample_words(length + streams), []
    with running(kind) as (client, process):
        began, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
        for number in range(length * streams):
            client.listen(began + number / rate)
            index, stream = divmod(number, streams)
            client.publish(
                f"asr/{stream}", {"text": script[stream + index], "seq": index, "end_of_turn": index == length - 1}
            )
            if (number + 1) % (length * streams // 3) == 0:
                memory.append(round(process.memory_info().rss / 1e6))
        client.wait_for(
            b"seq" if kind == "relay" else b'"type":"turn_end"', length * streams if kind == "relay" else streams
        )
        cpu = sum(process.cpu_times()[:2]) - cpu
    row = {
        "run": f"{kind}, {streams} x {pace}/s",
        "messages": length * streams,
        "cpu_us_per_message": round(cpu / length / streams * 1e6, 1),
    }
    if kind == "relay":
        return row | {"lost": length * streams - len(client.received)}
    said: list[list[str]] = [[] for _ in range(streams)]
    delays = []
    for at, payload in client.received:
        if (event := json.loads(payload))["type"] == "segment":
            stream = int(event["stream"][4:])
            said[stream] += event["text"].split()
            if event["reason"] == "model" and event["last"] + LOOKAHEAD < length:
                delays.append(at - began - ((event["last"] + LOOKAHEAD) * streams + stream) / rate)
    assert all(words == script[stream : stream + len(words)] for stream, words in enumerate(said))
    lost = length * streams - sum(map(len, said))
    return row | {"lost": lost, **percentiles("{}_ms", delays, 1000), "mb_at_each_third": " ".join(map(str, memory))}


def beside_large_messages(topics: int) -> Row:
    """Six messages of 1 MB on some topics, and a short turn on another ten times a second until they are out."""
    text, asked = " ".join(sample_words(250_000))[:1_000_000], []
    with running("streamseg") as (client, _):
        began, ends, read = time.perf_counter(), 0, 0
        for number in range(6):
            client.publish(f"asr/large{number % topics}", {"text": text, "end_of_turn": True})
        while ends < 6:
            asked.append(time.perf_counter())
            client.publish("asr/quiet", {"text": "hello", "end_of_turn": True})
            client.listen(asked[-1] + 0.1)
            ends += sum(b'"turn_end","stream":"asr/large' in payload for _, payload in client.received[read:])
            read = len(client.received)
        seconds, mark = time.perf_counter() - began, b'"turn_end","stream":"asr/quiet'
        client.wait_for(mark, len(asked))
    answered = [at for at, payload in client.received if mark in payload]
    waits = [end - start for start, end in zip(asked, answered, strict=True)]
    return {"run": f"on {topics} topic(s)", "seconds_for_all": round(seconds, 1), **percentiles("{}_ms", waits, 1000)}


if __name__ == "__main__":
    if sys.argv[1:2] == ["relay"]:
        asyncio.run(relay(int(sys.argv[2])))
    else:
        streams, seconds = [*map(int, sys.argv[1:]), *(2000, 60)[len(sys.argv) - 1 :]]
        print(machine())
        loads = [(streams, seconds), (streams // 4, seconds // 3), (10, seconds // 3, 20)]
        rows = [measure(kind, *load) for load in loads for kind in ("streamseg", "relay")]
        show("Latency counts from when the deciding word was due to be published", rows)
        show("A quiet stream's wait beside six messages of 1 MB", [beside_large_messages(topics) for topics in (1, 6)])
