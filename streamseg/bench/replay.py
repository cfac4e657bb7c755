"""Replays a recogniser's messages on a simulated clock, to measure how long clauses wait."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from streamseg.bench.table import Row, percentiles
from streamseg.core.settings import Settings
from streamseg.engine import Engine
from streamseg.errors import InputError
from streamseg.events import Correction, Segment, Update
from streamseg.inputs.base import Message
from streamseg.inputs.framing import Framer
from streamseg.inputs.packed import read_bytes
from streamseg.inputs.routing import Router


@dataclass(frozen=True)
class Emission:
    segment: Segment
    at: float
    words_in: int  # of its stream, by then
    corrections: list[Correction]  # those that followed


def read_capture(path: Path, settings: Settings) -> list[tuple[Message | str, str]]:
    """Each message and its topic."""
    framer, messages = Framer(Router(settings.options).forced), []
    for frame in (*framer.read(read_bytes(path)), *framer.read(b"")):
        if isinstance(frame.content, InputError):
            raise InputError(f"{path}, {frame.place}: {frame.content}")
        if not isinstance(frame.content, Update):
            messages.append((frame.content, frame.topic))
    return messages


def replay(messages: list[tuple[Message | str, str]], settings: Settings) -> list[Emission]:
    """A capture has no arrival times, so each message arrives as its last word ends."""
    engine, emissions, now = Engine(settings), list[Emission](), 0.0
    corrections: defaultdict[tuple[str, int], list[Correction]] = defaultdict(list)

    def record(at: float) -> None:
        heard = {s.emitter.origin.stream: s.cutter.window.count + s.held_back for s in engine.streams()}
        for event in engine.drain():
            if isinstance(event, Segment):
                words_in = heard.get(event.stream, event.last + 1)
                emissions.append(Emission(event, at, words_in, corrections[event.stream, event.index]))
            elif isinstance(event, Correction):
                corrections[event.stream, event.index].append(event)

    def wait_until(moment: float) -> None:
        while (deadline := engine.deadline) < moment:
            engine.run_timers(deadline)
            record(deadline)

    for message, topic in messages:
        if engine.router.ignores(topic):
            continue
        source = engine.route(message, topic)
        decoder, updates = engine.router.decode(source.decoder, message, topic)
        now = max([now, *(word.end or 0 for update in updates for word in update.words or ())])
        wait_until(now)
        engine.accept(source, decoder, updates, now)
        record(now)
    engine.end_every_turn(now)
    record(now)
    return emissions


def compare_delays(paths: list[Path], settings: Settings) -> list[Row]:
    """From a segment's last word to its emission, with partials and when waiting for finals."""
    captures, rows = [read_capture(path, settings) for path in paths], []
    for name, finals_only in (("with partials", False), ("finals only", True)):
        mode = settings.changed(finals_only=finals_only)
        emissions = [emission for capture in captures for emission in replay(capture, mode)]
        seconds = [
            max(0, emission.at - emission.segment.end) for emission in emissions if emission.segment.end is not None
        ]
        if not seconds:
            raise InputError(f"{paths[0]}: a replay needs word times, and this capture has none")
        words = [emission.words_in - 1 - emission.segment.last for emission in emissions]
        levels = (50, 90, 99, 100)
        rows.append(
            {
                "mode": name,
                "segments": len(emissions),
                "delay_mean_s": round(sum(seconds) / len(seconds), 3),
                **percentiles("delay_{}_s", seconds, levels=levels),
                "delay_mean_words": round(sum(words) / len(words), 3),
                **percentiles("delay_{}_words", words, levels=levels),
            }
        )
    return rows
