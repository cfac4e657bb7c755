"""Ctrl-C and SIGTERM end the input after what has been read. A second one kills."""

import signal
from collections.abc import Callable


class Interrupt:
    def __init__(self) -> None:
        self.signal: int | None = None
        self.notify: Callable[[], None] = lambda: None
        signal.signal(signal.SIGINT, self._caught)
        signal.signal(signal.SIGTERM, self._caught)

    def _caught(self, number: int, frame: object) -> None:
        self.signal = number
        signal.signal(number, signal.SIG_DFL)
        self.notify()
