"""The command line. Commands import what they need only when they run, so that `--help` is quick."""

import os
import sys

import click

from streamseg.cli import data, demo, segment, service
from streamseg.cli.common import complain
from streamseg.errors import OptionError, StreamsegError, install_advice

COMMANDS = [service.mqtt, data.evaluate, data.train, data.teacher, data.label, data.paper, demo.demo, demo.bench]
_EXTRAS = {"torch": "train", "transformers": "train", "spacy": "label", "matplotlib": "plot", "amqtt": "demo"}
_EXTRAS |= dict.fromkeys(("huggingface_hub", "ml_dtypes", "safetensors", "tokenizers"), "large")


def main() -> None:
    arguments, named = sys.argv[1:], {command.name: command for command in COMMANDS}
    command, name = segment.segment, "streamseg"
    if arguments and arguments[0] in named:
        command, name = named[arguments[0]], f"streamseg {arguments.pop(0)}"
    segment.segment.epilog = "\b\nOther commands, each with its own --help:\n" + "\n".join(
        f"  streamseg {other.name:8} {other.get_short_help_str(60)}" for other in COMMANDS
    )
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's threads would only spin: the kernels use none
    try:
        sys.exit(command.main(arguments, name, standalone_mode=False, help_option_names=["-h", "--help"]))
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except click.Abort:
        sys.exit(130)
    except StreamsegError as error:
        _fail(str(error), 2 if isinstance(error, OptionError) else 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except ModuleNotFoundError as error:
        if not (extra := _EXTRAS.get((error.name or "").partition(".")[0])):
            raise
        _fail(f"this needs {error.name}; {install_advice(extra)}", 1)


def _fail(message: str, status: int) -> None:
    complain(message)
    sys.exit(status)
