"""The Python interface."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf, isfinite
from time import monotonic
from typing import Any, Concatenate

from msgspec import Raw

from streamseg.bulk import BulkEngine
from streamseg.core.settings import Settings
from streamseg.core.stream import Stream
from streamseg.engine import Engine
from streamseg.errors import InputError, OptionError
from streamseg.events import Event, Segment, Update, Word
from streamseg.fragments import BOM, last_blank, unfinished, word_spans
from streamseg.inputs.formats.native import text_updates
from streamseg.inputs.words import check_length, tidy, words_in
from streamseg.languages.choice import settings_for
from streamseg.limits import MAX_NAME_CHARS, MAX_TIME, MAX_WORD_CHARS
from streamseg.models import load_model
from streamseg.models.base import Model
from streamseg.options import DEFAULTS, FLAGS, Options
from streamseg.writing.spacing import has_unspaced

ModelSource = str | os.PathLike[str] | Model | None  # None: each stream's language decides
_TEXT_OPTIONS = {name for name, flag in FLAGS.items() if flag.group == "cutting"}
_TEXT_OPTIONS |= {"punctuate", "drop_fillers", "turn_per_line"}
_SAME_CLOCK = 86_400  # a first tick further ahead than this is on a clock other than the monotonic one


def takes_options[**P, R](
    declared: Callable[P, Options],
) -> Callable[[Callable[..., R]], Callable[Concatenate[Any, P], R]]:
    """Tells type checkers that the arguments after a function's first are the fields of `Options`."""
    return lambda function: function


class Segmenter:
    """Segments one stream. Every method returns the events that it completes, often none.

    Segmenters share their model, and each belongs to one thread at a time.
    """

    @takes_options(Options)
    def __init__(self, model: ModelSource = None, **options: Any) -> None:
        self._start(settings_for(Options(model, **options)), [])
        self._clock_offset = 0.0  # the caller's clock minus the monotonic one
        self._ticked = False

    def _start(self, settings: Settings, saved: list[bytes]) -> None:
        self._engine = engine = Engine(settings)
        for source in saved:
            engine.restore(Raw(source), self._now())
        self._stream = engine.direct_stream()
        self._out = engine.out
        self._unread = ""  # the end of what `write` was given: white space, an unfinished word, or both
        self._touches = False  # that follows the last word with nothing between them
        self._written_at = inf  # when it was given, if it is a word

    def _now(self) -> float:
        return monotonic() + self._clock_offset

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
            plain = plain and (word.isascii() or not has_unspaced(word))
            if not ((start is None or abs(start) <= MAX_TIME) and (end is None or abs(end) <= MAX_TIME)):
                raise InputError(f"a word's times must be finite, and within the limit of {MAX_TIME:g}")
            if pos is not None and len(pos) > MAX_NAME_CHARS:
                raise InputError(f"`pos` is longer than the limit of {MAX_NAME_CHARS} characters")
        except TypeError:
            raise InputError("push takes a str and times in seconds; feed takes messages") from None
        if plain and not self._unread:
            self._stream.push(Word(word, start, end, pos), now)
        else:
            words = tidy([Word(word, start, end, pos)])  # first, since a bad word must change nothing
            if self._unread:
                self._finish_writing(now)
            self._stream.apply(Update(words or None), now)
        return self._engine.drain() if self._out else []

    def feed(
        self, message: Mapping[str, Any] | str | bytes, topic: str = "", *, now: float | None = None
    ) -> list[Event]:
        """Adds a native or recogniser's message: a map, its JSON or msgpack, or plain text."""
        engine, router = self._engine, self._engine.router
        parsed, topic = router.read(message, topic)
        if router.ignores(topic):
            return []
        source = engine.route(parsed, topic)
        decoder, updates = router.decode(source.decoder, parsed, topic)  # first, since a bad one must change nothing
        now = self._now() if now is None else now
        if self._unread:
            self._finish_writing(now)
        engine.accept(source, decoder, updates, now)
        return engine.drain()

    def write(self, fragment: str, *, now: float | None = None) -> list[Event]:
        """Adds text that is cut anywhere. A word counts once white space or another follows it, or the turn ends."""
        if not isinstance(fragment, str):
            raise InputError(f"write takes a str, not {type(fragment).__name__}")
        text = self._unread + fragment.replace(BOM, "")
        check_length(word := unfinished(text, self._touches))
        whole = text[: len(text) - len(word)]
        self._read(whole, last_blank(whole) + word, self._now() if now is None else now)
        self._touches |= bool(whole)
        return self._engine.drain()

    def _finish_writing(self, now: float) -> None:
        self._read(self._unread, "", now)
        self._touches = False

    def _read(self, text: str, unread: str, now: float) -> None:
        engine = self._engine
        updates = text_updates(text, engine.settings.options.turn_per_line, self._touches)
        source = engine.source()
        source.held = bool(unread.strip())  # in mid-word there is no silence
        self._unread, self._written_at = unread, now if source.held else inf
        engine.update(source, updates, now)

    def tick(self, now: float | None = None) -> list[Event]:
        """Runs the timers. `now` is seconds on any one clock, `time.monotonic()` by default."""
        now = self._now() if now is None else now
        if not isfinite(now):
            raise InputError("tick needs a finite time; end_turn flushes the words")
        if not self._ticked:
            self._ticked = True
            arrivals = [self._written_at, *(stream.timers.last_heard for stream in self._engine.streams())]
            if any(heard != inf and not 0 <= now - heard < _SAME_CLOCK for heard in arrivals):
                self._engine.postpone_timers(inf, now)
                self._written_at = inf if self._written_at == inf else now
        self._clock_offset = now - monotonic()
        if now >= self._writing_deadline:
            self._finish_writing(self._written_at)
        self._engine.run_timers(now)
        return self._engine.drain()

    def end_turn(self) -> list[Event]:
        """Pads the window and returns the rest, partial words included."""
        if self._unread:
            self._finish_writing(self._now())
        self._engine.end_every_turn(self._now())
        return self._engine.drain()

    def reset(self) -> None:
        """Drops every open word and starts afresh, as after an interruption."""
        self._start(self._engine.settings, [])

    @property
    def open_text(self) -> str:
        """The words that are not yet in a segment."""
        return self._latest_stream().open_text(words_in(self._unread, self._touches))

    @property
    def finished(self) -> float | None:
        """The probability that the speaker has finished, if silence follows now. None if the model cannot tell."""
        return self._latest_stream().finished(words_in(self._unread))

    def _latest_stream(self) -> Stream:
        """Messages may name streams and channels of their own."""
        in_turn = [stream for stream in self._engine.streams() if stream.timers.last_heard != inf]
        return self._stream if self._unread else max(in_turn, key=lambda s: s.timers.last_heard, default=self._stream)

    @property
    def deadline(self) -> float:
        """`tick` has nothing to do before this time. Infinite while no timer runs."""
        return min(self._engine.deadline, self._writing_deadline)

    @property
    def _writing_deadline(self) -> float:
        return self._written_at + (self._engine.settings.options.turn_timeout or inf)

    @property
    def late_revisions(self) -> int:
        """How many finals changed words that were already out."""
        return self._engine.tally.late_revisions

    def __getstate__(self) -> dict[str, Any]:
        """The model goes by its name or path, so each process loads it once."""
        engine, options = self._engine, self._engine.settings.options
        model = None if options.model is None else load_model(options.model)
        return {
            "options": replace(options, model=model and (model.source or model)),
            "sources": [bytes(engine.save(source)) for source in engine.sources.values()],
            "unread": (self._unread, self._touches),
            "late_revisions": self.late_revisions,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._clock_offset, self._ticked = 0.0, False
        self._start(settings_for(state["options"]), state["sources"])
        self._engine.tally.late_revisions = state["late_revisions"]
        unread, self._touches = state["unread"]
        self.write(unread)


@takes_options(Options)
def split(text: str, model: ModelSource = None, **options: Any) -> list[str]:
    """The segments of a finished text. A blank line ends a turn."""
    return [segment.text for segment in _segments(text, model, options)]


@takes_options(Options)
def spans(text: str, model: ModelSource = None, **options: Any) -> list[tuple[int, int]]:
    """Where in the text each of the segments that `split` gives starts and ends."""
    segments, words = _segments(text, model, options), list(word_spans(text))
    return [(words[segment.first][0], words[segment.last][1]) for segment in segments]


def _segments(text: str, model: ModelSource, options: dict[str, Any]) -> list[Segment]:
    given = Options(model, **options)
    for name in options:
        if name not in _TEXT_OPTIONS and getattr(given, name) != getattr(DEFAULTS, name):
            raise OptionError(f"{name} has no effect on a finished text; use a Segmenter for it")
    if not isinstance(text, str):
        raise InputError(f"the text must be a str, not {type(text).__name__}")
    engine = BulkEngine(settings_for(given))
    engine.update(engine.source(), text_updates(text.replace(BOM, ""), given.turn_per_line), 0.0)
    engine.end_every_turn(0.0)
    return [event for event in engine.out if isinstance(event, Segment)]
