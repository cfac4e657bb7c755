"""Words from a file descriptor, segments to another, with the timers running in between."""

from collections.abc import Callable, Iterable
from math import inf
from time import monotonic

from streamseg.core.pace import SILENCE
from streamseg.core.settings import Settings
from streamseg.engine import Engine
from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.framing import AnyFramer
from streamseg.inputs.framing.base import Frame
from streamseg.live.reader import Reader
from streamseg.output import Writer

EVENTS_PER_WRITE = 32
BUFFER_BYTES = 512  # a producer that flushes whole buffers stops anywhere, even inside a word


class Pipe:
    def __init__(
        self, settings: Settings, writer: Writer, write: Callable[[bytes], None], report: Callable[[str], None]
    ) -> None:
        self._engine = Engine(settings)
        self._framer = AnyFramer(self._engine.router.forced)
        self._writer, self._write, self._report = writer, write, report

    def run(self, reader: Reader, live: bool) -> None:
        """Timers run only if `live`: a file has no arrival times."""
        engine, framer, arrived, token_wait = self._engine, self._framer, 0.0, inf
        live = live and engine.settings.options.turn_timeout > 0
        while True:
            # Silence comes after the open token, so the timers wait for it.
            deadline = arrived + token_wait if framer.open_token else engine.deadline
            chunk = reader.next(deadline if live else inf)
            if chunk == b"":
                break
            now = monotonic()
            if chunk is not None:
                self._take(framer.read(chunk), arrived := now)
                token_wait = self._token_wait(len(chunk))
            elif now >= deadline:
                if framer.open_token:
                    self._take(framer.close_token(), arrived)
                engine.run_timers(now)
            self._flush()
            if monotonic() - now > SILENCE / 2:  # held up by the consumer, which is not the speaker's silence
                engine.postpone_timers(inf, arrived := monotonic())
        self._take(self._framer.read(b""), arrived)
        engine.end_every_turn(arrived)
        self._flush()

    def _token_wait(self, chunk_bytes: int) -> float:
        """How long a token with nothing after it waits for its rest."""
        settings, token = self._engine.settings, self._framer.open_token
        if not token or chunk_bytes % BUFFER_BYTES == 0:
            return inf
        timeout = settings.options.turn_timeout
        return min(SILENCE, timeout) if settings.model.knows(token) else timeout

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
                self._report(f"{frame.place}: {error}")
            if len(engine.out) >= EVENTS_PER_WRITE:
                self._flush()

    def _flush(self) -> None:
        if data := self._writer(self._engine.drain()):
            self._write(data)
