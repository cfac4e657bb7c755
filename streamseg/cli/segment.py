"""`streamseg [FILE]`"""

import os
import stat
import sys
from contextlib import suppress
from typing import Any, BinaryIO

import click

from streamseg.cli.common import complain, make_settings, stream_options
from streamseg.errors import InputError


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@stream_options
@click.version_option(package_name="streamseg")
def segment(file: BinaryIO, output: str | None, **options: Any) -> int:
    """Cuts words from FILE or stdin into clauses, as they arrive.

    Input is text, or the JSON or msgpack messages of streamseg or of a speech recogniser.
    Every option can also be set in the environment: --max-words as STREAMSEG_MAX_WORDS.
    """
    from streamseg.live.interrupt import Interrupt

    interrupt = Interrupt()  # before the model loads, which takes a moment
    regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    if regular:  # it has no reason to hurry, so it waits for finals
        options["corrections"] = False

    from streamseg.inputs.encoding import as_utf8
    from streamseg.live.pipe import Pipe
    from streamseg.live.reader import file_chunks
    from streamseg.output import make_writer

    output = output or ("jsonl" if options["decisions"] or options["interim"] else "text")
    name, problems = "stdin" if file.fileno() == 0 else file.name, 0

    def report(problem: str) -> None:
        nonlocal problems
        problems += 1
        complain(f"{name}, {problem}")

    def write(data: bytes) -> None:
        while data:
            data = data[os.write(sys.stdout.fileno(), data) :]

    pipe = Pipe(make_settings(output=output, **options), make_writer(output, sys.stdout.isatty()), write, report)
    if file.isatty() and sys.stderr.isatty():
        complain("type some speech and press Enter; a blank line ends the turn, Ctrl-D the input")
    try:
        with suppress(BrokenPipeError):  # `| head` has seen enough
            if regular:
                pipe.run_file(as_utf8(file_chunks(file.fileno(), interrupt)))
            else:
                pipe.run_live(file.fileno(), interrupt)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return 128 + interrupt.signal if interrupt.signal else int(problems > 0)
