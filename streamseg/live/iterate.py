"""The asyncio layer: words or messages from an iterable, events out, timers in between."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

from streamseg.events import Event
from streamseg.options import Options
from streamseg.segmenter import ModelSource, Segmenter, takes_options

Item = str | bytes | Mapping[str, Any]
ITEMS_PER_BREATH = 64  # from a source that never waits, before other tasks get a turn
GRACE_SECONDS = 0.02
_DONE: Any = object()


@takes_options(Options)
async def segment_stream(
    words: Iterable[Item] | AsyncIterable[Item], model: ModelSource = "en", **options: Any
) -> AsyncIterator[Event]:
    """Yields segments as they are decided. The source is read only as fast as they are taken.

    If the source fails or sends a bad message, the words so far come out before the error is raised.
    """
    segmenter = Segmenter(model, **options)
    try:
        if isinstance(words, Collection):
            for count, item in enumerate([words] if isinstance(words, str | bytes | Mapping) else words, 1):
                for event in _feed(segmenter, item):
                    yield event
                if count % ITEMS_PER_BREATH == 0:
                    await asyncio.sleep(0)
        else:
            async with _Feeder(words, segmenter) as feeder:
                while (events := await feeder.next_events()) is not None:
                    for event in events:
                        yield event
    except Exception:
        for event in segmenter.end_turn():
            yield event
        raise
    for event in segmenter.end_turn():
        yield event


def _feed(segmenter: Segmenter, item: Item) -> list[Event]:
    return segmenter.push(item) if isinstance(item, str) and item.isalpha() else segmenter.feed(item)


class _Feeder:
    """Reads the source in a task of its own, so that timers can fire while it waits for a word."""

    def __init__(self, source: Iterable[Item] | AsyncIterable[Item], segmenter: Segmenter) -> None:
        self._source = source if isinstance(source, AsyncIterable) else _in_thread(iter(source))
        self._segmenter = segmenter
        self._events: list[Event] = []
        self._ready, self._wanted = asyncio.Event(), asyncio.Event()
        self._waiting_until = inf

    async def __aenter__(self) -> "_Feeder":
        self._task = asyncio.create_task(self._read())
        self._task.add_done_callback(lambda _: self._ready.set())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _read(self) -> None:
        segmenter, count = self._segmenter, 0
        async for item in self._source:
            count += 1
            if events := _feed(segmenter, item):
                self._events += events
                self._wanted.clear()
                self._ready.set()
                await self._wanted.wait()
            elif segmenter.deadline < self._waiting_until:
                self._waiting_until = -inf
                self._ready.set()
            elif count % ITEMS_PER_BREATH == 0:
                await asyncio.sleep(0)

    async def next_events(self) -> list[Event] | None:
        """None at the end of the source."""
        while not self._events:
            if self._task.done():
                self._task.result()
                return None
            self._ready.clear()
            self._wanted.set()
            # A word that is already waiting must be read before any timer fires, however late we are.
            self._waiting_until = max(self._segmenter.deadline, monotonic() + GRACE_SECONDS)
            timer = asyncio.get_running_loop().call_later(min(self._waiting_until - monotonic(), 3600), self._tick)
            try:
                await self._ready.wait()
            finally:
                timer.cancel()
        events, self._events = self._events, []
        return events

    def _tick(self) -> None:
        self._events += self._segmenter.tick()
        self._ready.set()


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
