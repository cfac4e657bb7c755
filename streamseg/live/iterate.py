"""The asyncio layer: words or messages from an iterable, events out, timers in between."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any

from streamseg.engine import Engine
from streamseg.events import Event, Update, Word
from streamseg.inputs.words import tidy
from streamseg.languages.choice import settings_for
from streamseg.limits import MAX_WORD_CHARS
from streamseg.live.driver import Driver
from streamseg.options import Options
from streamseg.segmenter import ModelSource, takes_options
from streamseg.writing.spacing import has_unspaced

Item = str | bytes | Mapping[str, Any]
ITEMS_PER_BREATH = 64  # from a source that never waits, before other tasks get a turn
_DONE: Any = object()


@takes_options(Options)
async def segment_stream(
    words: Iterable[Item] | AsyncIterable[Item], model: ModelSource = None, **options: Any
) -> AsyncGenerator[Event]:
    """Yields segments as they are decided. The source is read only as fast as they are taken.

    If the source fails or sends a bad message, the words so far come out before the error is raised.
    """
    feeder = _Feeder(Engine(settings_for(Options(model, **options))))
    reading = asyncio.create_task(feeder.read(words))
    try:
        while events := await feeder.next_events(reading):
            for event in events:
                yield event
        reading.result()
    finally:
        reading.cancel()
        await asyncio.wait([reading])
        if not reading.cancelled():
            reading.exception()  # a consumer that left early has no use for the source's error


class _Feeder:
    """Reads the source in a task of its own, so that timers can fire while it waits for a word."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._stream = engine, engine.direct_stream()
        self._breath = min(ITEMS_PER_BREATH, engine.settings.model.words_at_once)
        self._ready, self._wanted = asyncio.Event(), asyncio.Event()
        self._driver = Driver(engine, lambda source: self._ready.set())

    async def read(self, source: Iterable[Item] | AsyncIterable[Item]) -> None:
        try:
            if isinstance(source, Collection):
                items = [source] if isinstance(source, str | bytes | Mapping) else source
                await self._driver.run_to_end(self._read_at_hand(items))
            else:
                arriving = source if isinstance(source, AsyncIterable) else _in_thread(iter(source))
                await self._driver.run_to_end(self._read_as_it_comes(arriving))
        finally:
            self._ready.set()

    async def _read_at_hand(self, items: Iterable[Item]) -> None:
        """Nothing is waited for here, so there is no silence, and events go out in batches."""
        with self._driver.holding():
            for count, item in enumerate(items, 1):
                self._feed(item)
                if count % self._breath == 0:
                    await self._hand_over()

    async def _read_as_it_comes(self, items: AsyncIterable[Item]) -> None:
        count = 0
        async for item in items:
            count += 1
            self._feed(item)
            self._driver.watch()
            if self._engine.out or count % self._breath == 0:
                await self._hand_over()

    def _feed(self, item: Item) -> None:
        if isinstance(item, str) and item.isalpha() and len(item) <= MAX_WORD_CHARS:
            if item.isascii() or not has_unspaced(item):
                self._stream.push(Word(item), monotonic())
            else:
                self._stream.apply(Update(tidy([Word(item)])), monotonic())
        else:
            message, topic = self._engine.router.read(item, "")
            self._engine.feed(message, monotonic(), topic)

    async def _hand_over(self) -> None:
        """Waits until the consumer has taken the events, and wants more."""
        if not self._engine.out:
            await asyncio.sleep(0)
            return
        self._wanted.clear()
        self._ready.set()
        self._driver.pause()
        await self._wanted.wait()
        self._driver.resume()

    async def next_events(self, reading: asyncio.Task[None]) -> list[Event]:
        """None are left at the end of the source."""
        while not self._engine.out and not reading.done():
            self._ready.clear()
            self._wanted.set()
            await self._ready.wait()
        return self._engine.drain()


async def _in_thread(source: Iterator[Item]) -> AsyncIterator[Item]:
    """A plain iterator may block. A daemon thread, unlike an executor's, does not hold up the exit."""
    loop = asyncio.get_running_loop()
    items: deque[Item | Exception] = deque()
    arrived, room, stopped = asyncio.Event(), threading.Event(), False
    waiting = False  # waking the loop costs more than a word, so it is done only when it waits

    def read() -> None:
        nonlocal waiting
        item: Item | Exception = ""
        while item is not _DONE and not isinstance(item, Exception) and not stopped:
            try:
                item = next(source, _DONE)
            except Exception as error:
                item = error
            items.append(item)
            if waiting:
                waiting = False
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(arrived.set)
            if len(items) >= ITEMS_PER_BREATH:
                room.clear()
                if items and not stopped:
                    room.wait()

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            while not items:
                arrived.clear()
                waiting = True
                room.set()
                if not items:
                    await arrived.wait()
            if (item := items.popleft()) is _DONE:
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        stopped = True
        room.set()
