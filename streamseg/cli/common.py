"""Options and helpers that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamseg.options import DEFAULTS, FLAGS, Group, Options

if TYPE_CHECKING:
    from streamseg.core.settings import Settings

Decorator = Callable[[Any], Any]
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def option(name: str, **details: Any) -> Decorator:
    """An option that can also be set in the environment: --max-words as STREAMSEG_MAX_WORDS."""
    variable = "STREAMSEG_" + name.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, show_default=True, **details)


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def together(*options: Decorator) -> Decorator:
    def add(command: Any) -> Any:
        for decorate in reversed(options):
            command = decorate(command)
        return command

    return add


def _declared(keyword: str) -> Decorator:
    flag, default, name = FLAGS[keyword], getattr(DEFAULTS, keyword), "--" + keyword.replace("_", "-")
    if flag.opposite:
        return option(f"{name}/--{flag.opposite}", default=default, help=flag.help)
    if default is False:
        return option(name, is_flag=True, help=flag.help)
    kind = choice(*flag.kind) if isinstance(flag.kind, tuple) else flag.kind
    return option(name, default=default, type=kind, metavar=flag.metavar, help=flag.help)


def _group(group: Group) -> Decorator:
    return together(*(_declared(keyword) for keyword, flag in FLAGS.items() if flag.group == group))


model_option = _declared("model")
cutting_options = _group("cutting")
stream_options = together(
    cutting_options,
    _group("stream"),
    option("--output", type=choice("text", "jsonl", "msgpack", "csv", "srt", "vtt"), help="How to write the segments."),
)


def make_settings(model: str | None, output: str | None = "text", **options: Any) -> Settings:
    from streamseg.languages.choice import settings_for

    structured = output in (None, "jsonl", "msgpack")
    for name in ("decisions", "interim"):
        if options.get(name) and not structured:
            raise click.UsageError(f"--{name} needs --output jsonl or msgpack, not {output}")
    if output in ("srt", "vtt"):  # a cue cannot be taken back
        options |= {"details": True, "corrections": False, "drop_fillers": options["drop_fillers"] is not False}
    if output == "csv":  # nor can a row
        options["corrections"] = False
    return settings_for(Options(model, turn_ends=structured, **options))


def complain(message: str) -> None:
    from streamseg.output import printable

    click.echo("streamseg: " + printable(" ".join(message.split("\n"))), err=True)
