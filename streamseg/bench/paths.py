"""Latency, throughput and memory through the library, the pipe and MQTT.

Words are sent on a schedule, and each delay counts from when its word was due, so a stall shows in the
percentiles. "Compute" is from the deciding word to the decision; "wait" is the lookahead before that.
"""

import asyncio
import json
import subprocess
import threading
from dataclasses import fields
from time import perf_counter
from typing import Any

import psutil

from streamseg.bench.load import Load, command, path_row, sample_words
from streamseg.bench.mqtt import measure_mqtt
from streamseg.bench.table import Row
from streamseg.core.settings import Settings
from streamseg.errors import OptionError, StreamsegError
from streamseg.events import Decision
from streamseg.options import Options
from streamseg.segmenter import Segmenter


def measure_paths(settings: Settings, load: Load, broker: str | None) -> list[Row]:
    if settings.options.eager:
        raise OptionError("--eager changes the wait and not the compute time; measure it with --replay")
    return [_library(settings, load), _pipe(settings, load), *asyncio.run(measure_mqtt(settings, load, broker))]


def _library(settings: Settings, load: Load) -> Row:
    options: dict[str, Any] = {field.name: getattr(settings.options, field.name) for field in fields(Options)}
    with_decisions: dict[str, Any] = options | {"decisions": True}
    segmenter = Segmenter(**with_decisions)
    words, due, decided = load.paced_words(), [], {}
    for word, at in zip(words, load.schedule(len(words), spin=True), strict=True):
        events, now = segmenter.push(word), perf_counter()
        due.append(at)
        decided.update({event.word: now for event in events if isinstance(event, Decision)})
    push, words = Segmenter(**options).push, sample_words(load.words)
    began = perf_counter()
    for word in words:
        push(word)
    speed = len(words) / (perf_counter() - began)
    return path_row("library", settings, due, decided, speed, psutil.Process().memory_info().rss)


def _started(arguments: list[str]) -> subprocess.Popen[bytes]:
    """A pipe that has loaded its model and answered one turn."""
    process = subprocess.Popen([*arguments, "--output", "jsonl"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    _send(process, "ready\n\n")
    _read_turn(process)
    return process


def _send(process: subprocess.Popen[bytes], text: str) -> None:
    assert process.stdin
    process.stdin.write(text.encode())
    process.stdin.flush()


def _read_turn(process: subprocess.Popen[bytes]) -> list[tuple[float, bytes]]:
    lines: list[tuple[float, bytes]] = []
    for line in process.stdout or ():
        if b'"turn_end"' in line[:20]:
            return lines
        lines.append((perf_counter(), line))
    raise StreamsegError("the pipe under test stopped early")


def _pipe(settings: Settings, load: Load) -> Row:
    words, due = load.paced_words(), list[float]()

    def speak() -> None:
        for word, at in zip(words, load.schedule(len(words)), strict=True):
            due.append(at)
            _send(process, word + " ")
        _send(process, "\n\n")

    with _started(command(settings, "--decisions")) as process:
        threading.Thread(target=speak).start()
        events = [(at, json.loads(line)) for at, line in _read_turn(process)]
    decided = {event["word"] - 1: at for at, event in events if event["type"] == "decision"}

    text = " ".join(sample_words(load.words)) + "\n\n"
    with _started(command(settings)) as process:
        began = perf_counter()
        threading.Thread(target=_send, args=(process, text)).start()
        _read_turn(process)
        speed, memory = load.words / (perf_counter() - began), psutil.Process(process.pid).memory_info().rss
    return path_row("pipe", settings, due, decided, speed, memory)
