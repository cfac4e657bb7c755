"""The Python interface."""

import os
from collections.abc import Callable, Mapping
from math import inf, isfinite
from time import monotonic
from typing import Any, Concatenate, ParamSpec, TypeVar

from streamseg.asr.base import Message, tidy
from streamseg.asr.payload import TOPIC_THEN_MAP, parse
from streamseg.core.settings import Settings
from streamseg.errors import InputError, OptionError
from streamseg.events import Event, Segment, Update, Word
from streamseg.limits import MAX_WORD_CHARS
from streamseg.models import load_model
from streamseg.models.base import Model
from streamseg.options import Options
from streamseg.sources import SourceTable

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
        self._table = table = SourceTable(Settings(load_model(model), Options(model, **options)))
        self._stream = table.open(table.source(), None)
        self._out = table.out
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
        return self._table.drain() if self._out else []

    def feed(
        self, message: Mapping[str, Any] | str | bytes, topic: str = "", *, now: float | None = None
    ) -> list[Event]:
        """Adds a native or recogniser's message: a map, its JSON or msgpack, or plain text."""
        parsed: Message | str
        if isinstance(message, str) and "{" in message and (line := TOPIC_THEN_MAP.match(message)) and "/" in line[1]:
            topic, message = line[1], message[line.end() :]
        if isinstance(message, dict):
            parsed = message
        elif isinstance(message, str | bytes | bytearray):
            parsed = parse(bytes(message) if isinstance(message, bytearray) else message, self._table.forced)
        elif isinstance(message, Mapping):
            parsed = dict(message)
        else:
            raise InputError(f"a message must be a map, str or bytes, not {type(message).__name__}")
        self._table.feed(parsed, monotonic() + self._clock_offset if now is None else now, topic)
        return self._table.drain()

    def tick(self, now: float | None = None) -> list[Event]:
        """Runs the timers. `now` is seconds on any one clock, `time.monotonic()` by default."""
        if now is None:
            now = monotonic() + self._clock_offset
        if not isfinite(now):
            raise InputError("tick needs a finite time; end_turn flushes the words")
        if not self._ticked:
            self._ticked = True
            if any(
                stream.heard != inf and not 0 <= now - stream.heard < _SAME_CLOCK for stream in self._table.streams()
            ):
                self._table.restart_timers(now)
        self._clock_offset = now - monotonic()
        self._stream.tick(now)
        list(self._table.tick(now))
        return self._table.drain()

    def end_turn(self) -> list[Event]:
        """Pads the window and returns the rest, partial words included."""
        for source in list(self._table.sources.values()):
            self._table.end_turns(source, monotonic() + self._clock_offset)
        return self._table.drain()

    @property
    def deadline(self) -> float:
        """`tick` has nothing to do before this time. Infinite while no timer runs."""
        return min(self._stream.deadline, self._table.deadline)

    @property
    def late_revisions(self) -> int:
        """How many revisions reached words that were already out."""
        return self._table.tally.late_revisions


@takes_options(Options)
def split(text: str, model: ModelSource = "en", **options: Any) -> list[str]:
    """The segments of a finished text. A blank line ends a turn."""
    if options.get("decisions"):
        raise OptionError("split returns only text; use a Segmenter for decisions")
    segmenter = Segmenter(model, **options)
    return [event.text for event in segmenter.feed(text) + segmenter.end_turn() if isinstance(event, Segment)]
