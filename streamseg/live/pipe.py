"""Bytes in and written segments out: from a file at full speed, or from a pipe with the timers running."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from math import inf
from time import monotonic

from streamseg.bulk import BulkEngine
from streamseg.core.settings import Settings
from streamseg.core.timers import SHORTEST_SILENCE as SILENCE
from streamseg.errors import InputError
from streamseg.events import Event, Update
from streamseg.inputs.framing import Framer
from streamseg.inputs.framing.cursor import Frame
from streamseg.live.driver import Driver
from streamseg.live.interrupt import Interrupt
from streamseg.live.reader import LiveReader
from streamseg.output import Writer
from streamseg.writing.spacing import has_unspaced

EVENTS_PER_WRITE = 32
BUFFER_BYTES = 512  # a producer that flushes whole buffers stops anywhere, even inside a word
# For each of a model's `words_at_once`. Its threads stand still between a file's chunks, but Ctrl-C waits for one.
FILE_BYTES_A_WORD = 500
GATHER_SECONDS = 0.5  # that live captions wait for more words to shape their cues with


class Pipe:
    def __init__(
        self,
        settings: Settings,
        writer: Writer,
        write: Callable[[bytes], object],
        report: Callable[[str, InputError], None],
    ) -> None:
        self.has_given = False  # any event
        self._engine = BulkEngine(settings)
        self._driver = Driver(self._engine, lambda source: self._flush())
        self._framer = Framer(self._engine.router.forced)
        self._writer, self._write, self._report = writer, write, report
        self._gather_seconds = GATHER_SECONDS if settings.options.details else 0.0
        self._gathered: list[Event] = []
        self._write_at = inf

    def run_file(self, chunks: Iterable[bytes]) -> None:
        """A file has no arrival times, so no timer runs."""
        if self._gather_seconds:  # a file's captions are shaped all at once
            self._gather_seconds = inf
        size = FILE_BYTES_A_WORD * self._engine.settings.model.words_at_once
        try:
            for chunk in chain(filter(None, _joined(chunks, size)), [b""]):
                self._take(self._framer.read(chunk), 0.0)
        finally:  # if the rest cannot be read, the words so far still come out
            self._engine.end_every_turn(0.0)
            self._write_all()

    def run_live(self, descriptor: int, interrupt: Interrupt) -> None:
        try:
            asyncio.run(self._driver.run_to_end(self._follow(descriptor, interrupt)))
        finally:
            self._write_all()

    async def _follow(self, descriptor: int, interrupt: Interrupt) -> None:
        reader = LiveReader(descriptor, interrupt)
        chunk: bytes | None = await self._next_chunk(reader)
        while chunk:
            self._take(self._framer.read(chunk), monotonic())
            if self._framer.open_token:
                wait = self._token_wait(len(chunk))
                with self._driver.holding():  # silence comes after the open token, so the timers wait for it
                    chunk = await reader.next(wait)
                if chunk is not None:
                    continue
                self._take(self._framer.close_token(), monotonic() - wait)
            chunk = await self._next_chunk(reader)
        self._take(self._framer.read(b""), monotonic())

    async def _next_chunk(self, reader: LiveReader) -> bytes:
        while (chunk := await reader.next(self._gather_seconds / 2 or inf)) is None:
            self._flush()
        return chunk

    def _token_wait(self, chunk_bytes: int) -> float:
        """How long a token with nothing after it waits for its rest."""
        settings, token = self._engine.settings, self._framer.open_token
        timeout = settings.options.turn_timeout
        if token[-1].isspace():  # its words are whole, and only its format is in doubt
            return SILENCE
        if not timeout or chunk_bytes % BUFFER_BYTES == 0:
            return inf
        looks_whole = has_unspaced(word := token.split()[-1]) or settings.model.knows(word)
        return min(SILENCE, timeout) if looks_whole else timeout

    def _take(self, frames: Iterable[Frame], now: float) -> None:
        engine = self._engine
        for frame in frames:
            try:
                if isinstance(frame.content, InputError):
                    raise frame.content
                if isinstance(frame.content, Update):
                    engine.update(engine.source(), [frame.content], now)
                else:
                    engine.feed(frame.content, now, frame.topic)
            except InputError as error:
                self._report(frame.place, error)
            if len(engine.out) >= EVENTS_PER_WRITE:
                self._flush()
        self._flush()

    def _flush(self) -> None:
        self._driver.watch()  # first, so that a write that blocks is not taken for the speaker's silence
        if self._gather_seconds:
            self._gathered += self._engine.drain()
            now = monotonic()
            self._write_at = min(self._write_at, now + self._gather_seconds) if self._gathered else inf
            if now < self._write_at:
                return
        self._write_all()

    def _write_all(self) -> None:
        events, self._gathered, self._write_at = self._gathered + self._engine.drain(), [], inf
        self.has_given |= bool(events)
        if data := self._writer(events):
            self._write(data)


def _joined(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    held = b""
    try:
        for chunk in chunks:
            if len(held := held + chunk) >= size:
                yield held
                held = b""
    except InputError:
        yield held
        raise
    yield held
