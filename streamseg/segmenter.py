"""The Python interface."""

import os
from collections.abc import Callable, Mapping
from math import inf, isfinite
from time import monotonic
from typing import Any, Concatenate, ParamSpec, TypeVar

from streamseg.core.settings import Settings
from streamseg.engine import Engine
from streamseg.errors import InputError, OptionError
from streamseg.events import Event, Segment, Update, Word
from streamseg.inputs.base import tidy
from streamseg.limits import MAX_WORD_CHARS
from streamseg.models import load_model
from streamseg.models.base import Model
from streamseg.options import Options

P = ParamSpec("P")
R = TypeVar("R")
ModelSource = str | os.PathLike[str] | Model
_SAME_CLOCK = 86_400  # a first tick further ahead than this is on a clock other than the monotonic one


def takes_options(
    declared: Callable[P, Options],
) -> Callable[[Callable[..., R]], Callable[Concatenate[Any, P], R]]:
    """Tells type checkers that the arguments after a function's first are the fields of `Options`."""
    return lambda function: function


class Segmenter:
    """Segments one stream. Every method returns the events that it completes, often none.

    Segmenters share their model, and each belongs to one thread at a time.
    """

    @takes_options(Options)
    def __init__(self, model: ModelSource = "en", **options: Any) -> None:
        self._engine = engine = Engine(Settings(load_model(model), Options(model, **options)))
        self._stream = engine.direct_stream()
        self._out = engine.out
        self._clock_offset = 0.0  # the caller's clock minus the monotonic one
        self._ticked = False

    def push(
        self,
        word: str,
        start: float | None = None,
        end: float | None = None,
        pos: str | None = None,
        *,
        now: float | None = None,
    ) -> list[Event]:
        """Adds one final word. `start` and `end` are seconds of audio; `now` is its arrival, as for `tick`."""
        if now is None:
            now = monotonic() + self._clock_offset
        try:
            plain = len(word) <= MAX_WORD_CHARS and (str.isalpha(word) or word.split() == [word])
            if (start is not None and not isfinite(start)) or (end is not None and not isfinite(end)):
                raise InputError("a word's times must be finite")
        except TypeError:
            raise InputError("push takes a str and times in seconds; feed takes messages") from None
        if plain:
            self._stream.push(Word(word, start, end, pos), now)
        else:
            self._stream.apply(Update(tidy([Word(word, start, end, pos)]) or None), now)
        return self._engine.drain() if self._out else []

    def feed(
        self, message: Mapping[str, Any] | str | bytes, topic: str = "", *, now: float | None = None
    ) -> list[Event]:
        """Adds a native or recogniser's message: a map, its JSON or msgpack, or plain text."""
        parsed, topic = self._engine.router.read(message, topic)
        self._engine.feed(parsed, monotonic() + self._clock_offset if now is None else now, topic)
        return self._engine.drain()

    def tick(self, now: float | None = None) -> list[Event]:
        """Runs the timers. `now` is seconds on any one clock, `time.monotonic()` by default."""
        if now is None:
            now = monotonic() + self._clock_offset
        if not isfinite(now):
            raise InputError("tick needs a finite time; end_turn flushes the words")
        if not self._ticked:
            self._ticked = True
            if any(
                heard != inf and not 0 <= now - heard < _SAME_CLOCK
                for heard in (stream.timers.last_heard for stream in self._engine.streams())
            ):
                self._engine.postpone_timers(inf, now)
        self._clock_offset = now - monotonic()
        self._engine.run_timers(now)
        return self._engine.drain()

    def end_turn(self) -> list[Event]:
        """Pads the window and returns the rest, partial words included."""
        self._engine.end_every_turn(monotonic() + self._clock_offset)
        return self._engine.drain()

    @property
    def deadline(self) -> float:
        """`tick` has nothing to do before this time. Infinite while no timer runs."""
        return self._engine.deadline

    @property
    def late_revisions(self) -> int:
        """How many finals changed words that were already out."""
        return self._engine.tally.late_revisions


@takes_options(Options)
def split(text: str, model: ModelSource = "en", **options: Any) -> list[str]:
    """The segments of a finished text. A blank line ends a turn."""
    if options.get("decisions"):
        raise OptionError("split returns only text; use a Segmenter for decisions")
    segmenter = Segmenter(model, **options)
    return [event.text for event in segmenter.feed(text) + segmenter.end_turn() if isinstance(event, Segment)]
