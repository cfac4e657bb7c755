"""The user's options, checked against the model that must serve them."""

from streamseg.errors import OptionError
from streamseg.events import Unit
from streamseg.limits import MAX_SEGMENT_WORDS
from streamseg.models.base import Model, Thresholds
from streamseg.options import Options

# With 0, 1, 2... words of lookahead: where the bar for an early cut lies, from the usual threshold to the eager one.
_EAGER_SHARES = (1.0, 0.8, 0.4, 0.25, 0.15)


class Settings:
    """Options with the model's defaults filled in. One instance serves any number of streams."""

    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.options = model, options
        window = model.window if options.window is None else options.window
        unit = options.unit or next(iter(model.thresholds))
        _check(model, options, window, unit)
        own = model.thresholds[unit]
        usual = own.usual if options.threshold is None else options.threshold
        self.unit = unit
        self.lookahead = int(window) // 2
        self.thresholds = Thresholds(usual, max(usual, own.eager), max(usual, own.silence))
        self.eager_bars = [usual + share * (self.thresholds.eager - usual) for share in _EAGER_SHARES]
        self.sentence_threshold = usual if unit == "sentence" else model.thresholds.get("sentence", own).usual
        # Where a clause can end, a recogniser's full stop is believable, whichever unit is cut.
        self.mark_unit: Unit = "clause" if "clause" in model.thresholds else unit


def _check(model: Model, options: Options, window: int, unit: Unit) -> None:
    if window not in model.windows:
        raise OptionError(f"model {model.name} serves window {', '.join(map(str, model.windows))}, not {window!r}")
    if unit not in model.thresholds:
        raise OptionError(f"model {model.name} serves unit {', '.join(model.thresholds)}, not {unit!r}")
    if options.eager and not model.scores_early:
        raise OptionError(f"model {model.name} cannot cut early, so it does not serve --eager")
    if options.punctuate and not {"sentence", "comma", "question"} <= set(model.outputs):
        raise OptionError(f"model {model.name} has not learnt punctuation, so it does not serve --punctuate")
    if options.threshold is not None and not 0 <= options.threshold <= 1:
        raise OptionError(f"--threshold must be from 0 to 1, not {options.threshold}")
    if not isinstance(options.max_words, int) or not 1 <= options.max_words <= MAX_SEGMENT_WORDS:
        raise OptionError(f"--max-words must be from 1 to {MAX_SEGMENT_WORDS}, not {options.max_words!r}")
    if not isinstance(options.min_words, int) or not 1 <= options.min_words <= options.max_words:
        raise OptionError(f"--min-words must be from 1 to --max-words ({options.max_words}), not {options.min_words!r}")
    if not options.turn_timeout >= 0:
        raise OptionError(f"--turn-timeout must be 0 or more seconds, not {options.turn_timeout}")
