"""Runs an engine's timers on the event loop, for the pipe, `segment_stream` and the MQTT service.

Timers stand for the speaker's silence. So they leave out any time in which we could not have heard the
speaker: a blocked write, a suspended process, a slow consumer or a lost connection.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic

from streamseg.engine import Engine, Source

PULSE_SECONDS = 0.1  # while a timer runs we wake at least this often, which is how a stall shows
STALL_SECONDS = 0.2  # waking this late means that we were held up
SHORTEST_SLEEP = 0.02  # input that is already waiting goes first, and timers due close together share a wake
SHORTEST_PAUSE = 0.01  # a shorter one is not worth a pass over every stream


class Driver:
    """Calls `fired` with each source whose timers have run, while its events are in `engine.out`."""

    def __init__(self, engine: Engine, fired: Callable[[Source], None]) -> None:
        self._engine, self._fired = engine, fired
        self._timer: asyncio.TimerHandle | None = None
        self._wake_at = inf
        self._paused_at: float | None = None
        self._holds = 0
        self._failure: asyncio.Future[None] | None = None

    async def run(self, feeding: Awaitable[None]) -> None:
        """Runs the timers until `feeding`, which gives the engine its input, ends. An error in either ends both."""
        self._failure = failure = asyncio.get_running_loop().create_future()
        task = asyncio.ensure_future(feeding)
        self.watch()
        try:
            await asyncio.wait([task, failure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._failure = None
            self._cancel_timer()
            task.cancel()
            await asyncio.wait([task])
        (failure if failure.done() else task).result()

    async def run_to_end(self, feeding: Awaitable[None]) -> None:
        """As `run`, for input that does not come back: however it ends, every turn ends with it."""
        try:
            await self.run(feeding)
        finally:
            self._engine.end_every_turn(monotonic())

    def watch(self) -> None:
        """Call this after giving the engine input, and before any write that may block."""
        if self._timer is None and self._failure and (deadline := self._engine.deadline) != inf:
            now = monotonic()
            sleep = min(max(deadline - now, SHORTEST_SLEEP), PULSE_SECONDS)
            self._wake_at = now + sleep
            self._timer = asyncio.get_running_loop().call_later(sleep, self._wake)

    def pause(self) -> None:
        """Nothing can arrive until `resume`."""
        if self._paused_at is None:
            self._paused_at = monotonic()

    def resume(self) -> None:
        if self._paused_at is not None:
            now, paused_at, self._paused_at = monotonic(), self._paused_at, None
            if now - paused_at > SHORTEST_PAUSE:
                self._engine.postpone_timers(now - paused_at, now)
                self._cancel_timer()
            self.watch()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """No timer fires inside, though the time still counts: for input that has come but is not yet whole."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _wake(self) -> None:
        self._timer, now = None, monotonic()
        if self._paused_at is not None or not self._failure:
            return
        if (late := now - self._wake_at) > STALL_SECONDS:
            self._engine.postpone_timers(late + PULSE_SECONDS, now)
        self.watch()  # first, so that a write that blocks in `fired` shows as a stall
        if late <= STALL_SECONDS and not self._holds:
            try:
                self._engine.run_timers(now, self._fired)
            except Exception as error:
                self._cancel_timer()
                self._failure.set_exception(error)
