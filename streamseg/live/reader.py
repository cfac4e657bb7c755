"""Bytes from a file descriptor, until it ends or a signal ends it."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from math import inf

from streamseg.errors import InputError
from streamseg.live.interrupt import Interrupt

CHUNK_BYTES = 1 << 15


def _read(descriptor: int) -> bytes | InputError:
    try:
        return os.read(descriptor, CHUNK_BYTES)
    except OSError as error:
        return InputError(f"cannot be read: {error.strerror}")


def file_chunks(descriptor: int, interrupt: Interrupt) -> Iterator[bytes]:
    while not interrupt.signal and (chunk := _read(descriptor)):
        if isinstance(chunk, InputError):
            raise chunk
        yield chunk


class LiveReader:
    """Reads a pipe or terminal on the running event loop, one chunk ahead: a slow consumer holds the producer up."""

    def __init__(self, descriptor: int, interrupt: Interrupt) -> None:
        self._descriptor, self._interrupt = descriptor, interrupt
        self._loop = asyncio.get_running_loop()
        self._chunks: deque[bytes | InputError] = deque()
        self._woken = asyncio.Event()
        self._room: threading.Semaphore | None = None
        self._ending = False
        interrupt.notify = self._wake_from_outside
        try:
            self._loop.add_reader(descriptor, self._read_ready)
        except NotImplementedError, PermissionError:  # Windows, and devices such as /dev/null
            self._room = threading.Semaphore(0)
            threading.Thread(target=self._read_blocking, args=(self._room,), daemon=True).start()

    async def next(self, wait: float = inf) -> bytes | None:
        """The next chunk, empty at the end of input, or None if none comes in that many seconds."""
        if self._ending:
            return b""
        if not self._chunks:
            self._woken.clear()
            if self._interrupt.signal:  # one last look, for what the producer has already written
                self._ending, wait = True, 0
            alarm = None if wait == inf else self._loop.call_later(wait, self._woken.set)
            await self._woken.wait()
            if alarm:
                alarm.cancel()
            if not self._chunks:
                return b"" if self._interrupt.signal else None
        chunk = self._chunks.popleft()
        if isinstance(chunk, InputError):
            raise chunk
        if self._room:
            self._room.release()
        return chunk

    def _read_ready(self) -> None:
        if not self._chunks:
            self._put(_read(self._descriptor))

    def _read_blocking(self, room: threading.Semaphore) -> None:
        with suppress(RuntimeError):  # the loop has closed
            while True:
                self._loop.call_soon_threadsafe(self._put, _read(self._descriptor))
                room.acquire()

    def _put(self, chunk: bytes | InputError) -> None:
        self._chunks.append(chunk)
        self._woken.set()

    def _wake_from_outside(self) -> None:
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._woken.set)
