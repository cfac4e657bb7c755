"""Bytes from a file descriptor, with a deadline."""

import os
import queue
import signal
import threading
from time import monotonic

from streamseg.errors import InputError

CHUNK_BYTES = 1 << 15


class Reader:
    """Reads on a thread, which unlike `select` works for pipes, files and terminals on every system."""

    def __init__(self, descriptor: int) -> None:
        self._chunks: queue.SimpleQueue[bytes | OSError] = queue.SimpleQueue()
        self._room = threading.Semaphore(2)  # a slow consumer holds the producer up
        self.signal: int | None = None
        threading.Thread(target=self._read, args=(descriptor,), daemon=True).start()

    def _read(self, descriptor: int) -> None:
        try:
            while self._room.acquire() and (chunk := os.read(descriptor, CHUNK_BYTES)):
                self._chunks.put(chunk)
            self._chunks.put(b"")
        except OSError as error:
            self._chunks.put(error)

    def end_on_signals(self) -> None:
        """Ctrl-C and SIGTERM end the input after what has been read. A second one kills."""

        def end(number: int, frame: object) -> None:
            self.signal = number
            signal.signal(number, signal.SIG_DFL)
            self._chunks.put(b"")

        signal.signal(signal.SIGINT, end)
        signal.signal(signal.SIGTERM, end)

    def next(self, deadline: float) -> bytes | None:
        """The next chunk, empty at the end of input, or None if the deadline comes first."""
        try:
            chunk = self._chunks.get(timeout=min(max(0, deadline - monotonic()), 3600))
        except queue.Empty:
            return None
        if isinstance(chunk, OSError):
            raise InputError(f"cannot be read: {chunk.strerror}")
        self._room.release()
        return chunk
