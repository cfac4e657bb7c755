"""The user's options, checked against the model that must serve them."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any, NamedTuple, cast

from msgspec import structs

from streamseg.core.timers import SHORTEST_SILENCE
from streamseg.errors import OptionError
from streamseg.events import Unit, Word
from streamseg.languages.codes import ENGLISH
from streamseg.languages.evidence import Witness
from streamseg.limits import CAPTION_RANGES, MAX_SEGMENT_WORDS
from streamseg.models.base import Model
from streamseg.options import Options
from streamseg.writing.marks import FORMS, Ending
from streamseg.writing.prose import Writer
from streamseg.writing.punctuation import ends_sentence

# With 0, 1, 2... words of lookahead: where the bar for an early cut lies, from the usual threshold to the eager one.
_EAGER_SHARES = (1.0, 0.8, 0.4, 0.25, 0.15)
# Seconds. If so long a silence brings no cut, the words wait for the next ones or the turn's end.
PATIENCE, EAGER_PATIENCE = 2.4, 1.2


class Languages(NamedTuple):
    """What streams need to follow their language."""

    witness: Witness
    model_for: Callable[[str], Model]


class Settings:
    """Options with the model's defaults filled in. One instance serves any number of streams."""

    def __init__(
        self, model: Model, options: Options, language: str = ENGLISH, languages: Languages | None = None
    ) -> None:
        self.model, self.options, self.language, self.languages = model, options, language, languages
        self._by_language: dict[str, Settings] = {}
        window = model.window if options.window is None else options.window
        unit = options.unit or next(iter(model.thresholds))
        _check(model, options, window, unit)
        thresholds = model.languages.get(language, model.thresholds)
        own = thresholds[unit]
        usual = own.usual if options.threshold is None else options.threshold
        self.unit = unit
        self.lookahead = int(window) // 2
        early = ("eager", "marked", "silence", "long_silence")
        self.thresholds = structs.replace(own, usual=usual, **{name: max(usual, getattr(own, name)) for name in early})
        self.eager_bars = [usual + share * (self.thresholds.eager - usual) for share in _EAGER_SHARES]
        self.sentence_threshold = usual if unit == "sentence" else thresholds.get("sentence", own).usual
        self.spares_tails = unit == "clause" and model.reads_marks and not options.ignore_punctuation
        patience = EAGER_PATIENCE if options.eager else PATIENCE
        self.silences = [tenths / 10 for tenths in range(round(10 * SHORTEST_SILENCE), round(10 * patience) + 1)]
        self.writer = Writer(model.spellings, language, heeds_marks=not options.ignore_punctuation)

    def changed(self, **options: Any) -> Settings:
        return Settings(self.model, replace(self.options, **options), self.language, self.languages)

    def in_language(self, language: str) -> Settings:
        """For a stream that has turned out to be in this language. Clauses stand in for a unit that its model lacks."""
        if language == self.language or not self.languages:
            return self
        if language not in self._by_language:
            model = self.languages.model_for(language)
            options = self.options if self.unit in model.thresholds else replace(self.options, unit=None)
            self._by_language[language] = other = Settings(model, options, language, self.languages)
            self._by_language[self.language], other._by_language = self, self._by_language
        return self._by_language[language]

    def mark_odds(self, word: Word) -> float:
        """What the word's mark multiplies the odds of a cut after it by, on top of what the model made of it."""
        if self.options.ignore_punctuation:
            return 1.0
        # A model that reads marks is left to judge those with word times, which may be a recogniser's at a pause,
        # and those after a number, which may count off a list.
        if self.model.reads_marks and (word.start is not None or word.text[-2:-1].isdigit()):
            return 1.0
        return self.thresholds.mark_odds if ends_sentence(word.text) else 1.0

    def expects_mark(self, word: Word) -> bool:
        """Whether a stream that marks its sentences would have a mark here, if the unit ended, and has none."""
        trusted = self.model.reads_marks and word.start is None and not self.options.ignore_punctuation
        return trusted and self.unit == "sentence" and FORMS[word.text].ending <= Ending.COMMA

    def silence_bar(self, seconds: float) -> float:
        """For the gap after the last word. The next word is worth waiting for, so only `eager` lowers the bar."""
        levels = self.thresholds
        if not self.options.eager:
            return min(levels.silence, levels.eager)
        waited = (seconds - SHORTEST_SILENCE) / (EAGER_PATIENCE - SHORTEST_SILENCE)
        return levels.silence + waited * (levels.long_silence - levels.silence)


def _check(model: Model, options: Options, window: int, unit: Unit) -> None:
    if window not in model.windows:
        raise OptionError(f"model {model.name} serves window {', '.join(map(str, model.windows))}, not {window!r}")
    if unit not in model.thresholds:
        raise OptionError(f"model {model.name} serves unit {', '.join(model.thresholds)}, not {unit!r}")
    if options.eager and not model.scores_early:
        raise OptionError(f"model {model.name} cannot cut early, so it does not serve --eager")
    if options.punctuate and not {"sentence", "comma", "question"} <= set(model.outputs):
        raise OptionError(f"model {model.name} has not learnt punctuation, so it does not serve --punctuate")
    if options.threshold is not None and not _is_within(options.threshold, 0, 1):
        raise OptionError(f"--threshold must be from 0 to 1, not {options.threshold!r}")
    if not isinstance(options.max_words, int) or not 1 <= options.max_words <= MAX_SEGMENT_WORDS:
        raise OptionError(f"--max-words must be from 1 to {MAX_SEGMENT_WORDS}, not {options.max_words!r}")
    if not isinstance(options.min_words, int) or not 1 <= options.min_words <= options.max_words:
        raise OptionError(f"--min-words must be from 1 to --max-words ({options.max_words}), not {options.min_words!r}")
    for name, (least, most) in CAPTION_RANGES.items():
        if not _is_within(value := getattr(options, name), least, most):
            raise OptionError(f"--{name.replace('_', '-')} must be from {least} to {most}, not {value!r}")
    if not _is_within(options.turn_timeout, 0, inf):
        raise OptionError(f"--turn-timeout must be 0 or more seconds, not {options.turn_timeout!r}")


def _is_within(value: object, least: float, most: float) -> bool:
    return isinstance(value, Real) and least <= cast(float, value) <= most
