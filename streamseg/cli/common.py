"""Options and helpers that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamseg.limits import DEFAULT_MAX_WORDS, DEFAULT_TURN_TIMEOUT

if TYPE_CHECKING:
    from streamseg.core.options import Settings

Decorator = Callable[[Any], Any]
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def option(name: str, *others: str, **details: Any) -> Decorator:
    """An option that can also be set in the environment: --max-words as STREAMSEG_MAX_WORDS."""
    variable = "STREAMSEG_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, *others, envvar=variable, show_default=True, **details)


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def together(*options: Decorator) -> Decorator:
    def add(command: Any) -> Any:
        for decorate in reversed(options):
            command = decorate(command)
        return command

    return add


model_option = option("--model", default="en", metavar="NAME", help="en, en-open, paper or a model file.")
cutting_options = together(
    model_option,
    option("--window", type=int, metavar="W", help="Decide once W/2 further words are in.  [default: the model's, 6]"),
    option("--unit", type=choice("clause", "sentence"), help="What to cut.  [default: clause]"),
    option("--threshold", type=float, help="Cut above this score.  [default: the model's]"),
    option("--eager", is_flag=True, help="Cut before W/2 words when already sure."),
    option("--max-words", default=DEFAULT_MAX_WORDS, metavar="N", help="Never a longer segment."),
    option("--ignore-punctuation", is_flag=True, help="Take no notice of the recogniser's sentence marks."),
)
stream_options = together(
    cutting_options,
    option("--turn-timeout", default=DEFAULT_TURN_TIMEOUT, metavar="S", help="Silence that ends a turn; 0: no timers."),
    option("--format", metavar="NAME", help="The input's format, such as ctm or vosk.  [default: told from the input]"),
    option("--output", type=choice("text", "jsonl", "msgpack", "srt", "vtt"), help="How to write the segments."),
    option("--finals-only", is_flag=True, help="Hold partial words until their final."),
    option("--decisions", is_flag=True, help="Also emit one decision per word."),
    option("--punctuate", is_flag=True, help="Add , . ? and capitals."),
    option("--turn-per-line", is_flag=True, help="In text, every newline ends the turn."),
)


def make_settings(model: str, output: str | None = "text", **options: Any) -> "Settings":
    from streamseg.core.options import Options, Settings
    from streamseg.models import load_model

    structured = output in (None, "jsonl", "msgpack")
    if options.get("decisions") and not structured:
        raise click.UsageError(f"--decisions needs --output jsonl or msgpack, not {output}")
    return Settings(load_model(model), Options(turn_ends=structured, details=output in ("srt", "vtt"), **options))


def complain(message: str) -> None:
    from streamseg.output import printable

    click.echo("streamseg: " + printable(" ".join(message.split("\n"))), err=True)
