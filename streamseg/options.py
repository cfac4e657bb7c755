"""Every option, declared once: these fields are Python's keywords, and those with help are the command line's too."""

import os
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, get_args

from streamseg.events import Unit
from streamseg.limits import DEFAULT_MAX_WORDS, DEFAULT_TURN_TIMEOUT

if TYPE_CHECKING:
    from streamseg.models.base import Model

# "cutting" options also serve `eval` and `bench`, which make their own streams.
Group = Literal["cutting", "stream"]
_MODEL_HELP = "en, en-open, large, multi, paper or a model file.  [default: en for English, else multi]"


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line."""

    group: Group
    help: str
    metavar: str | None = None
    kind: type | tuple[str, ...] | None = None  # a type or the choices; None for that of the default
    opposite: str | None = None  # the flag that turns it off


def _flag[T](default: T, group: Group, help: str, **details: Any) -> T:
    return field(default=default, metadata={"flag": Flag(group, help, **details)})


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """docs/command-line.md and docs/python.md describe each."""

    model: "str | os.PathLike[str] | Model | None" = field(  # noqa: UP037  # or `inspect.signature` would fail
        default=None,
        kw_only=False,
        metadata={"flag": Flag("cutting", _MODEL_HELP, metavar="NAME", kind=str)},
    )
    language: str | None = _flag(
        None, "cutting", "Such as de or pt-BR.  [default: told from each stream's words]", metavar="CODE", kind=str
    )
    window: int | None = _flag(
        None, "cutting", "Decide once W/2 further words are in.  [default: the model's, 6]", metavar="W", kind=int
    )
    unit: Unit | None = _flag(None, "cutting", "What to cut.  [default: clause]", kind=get_args(Unit))
    threshold: float | None = _flag(None, "cutting", "Cut above this score.  [default: the model's]", kind=float)
    eager: bool = _flag(False, "cutting", "Cut before W/2 words when already sure.")
    max_words: int = _flag(DEFAULT_MAX_WORDS, "cutting", "Never a longer segment.", metavar="N")
    min_words: int = _flag(1, "cutting", "A shorter unit joins the next one of its turn.", metavar="N")
    ignore_punctuation: bool = _flag(False, "cutting", "Hide the recogniser's marks and capitals from the model.")
    turn_timeout: float = _flag(DEFAULT_TURN_TIMEOUT, "stream", "Silence that ends a turn; 0: no timers.", metavar="S")
    format: str | None = _flag(
        None, "stream", "The input's format, such as ctm or vosk.  [default: told from the input]", metavar="NAME"
    )
    text_key: str | None = _flag(None, "stream", "The key, or dotted path, of unknown JSON's words.", metavar="KEY")
    finals_only: bool = _flag(False, "stream", "Hold partial words until their final, or the turn's end.")
    corrections: bool = _flag(
        True,
        "stream",
        "Correct segments that a final changes; without, wait for every final.",
        opposite="no-corrections",
    )
    decisions: bool = _flag(False, "stream", "Also emit one decision per word.")
    interim: bool = _flag(False, "stream", "Also emit the open words, whenever they change.")
    drop_fillers: bool | None = _flag(
        None, "stream", 'Leave out "uh" and "um".  [default: only in captions]', opposite="keep-fillers"
    )
    punctuate: bool = _flag(False, "stream", "Add , . ? and capitals.")
    turn_per_line: bool = _flag(False, "stream", "In text, every newline ends the turn.")
    line_width: int = _flag(42, "stream", "In captions: columns in a line.", metavar="N")
    lines: int = _flag(2, "stream", "In captions: lines in a cue.", metavar="N")
    reading_speed: float = _flag(17.0, "stream", "In captions: the characters a second to aim for.", metavar="N")
    turn_ends: bool = False
    details: bool = False


FLAGS: dict[str, Flag] = {each.name: each.metadata["flag"] for each in fields(Options) if each.metadata}
DEFAULTS = Options()
