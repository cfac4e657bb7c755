"""`streamseg [FILE...]`"""

import sys
from pathlib import Path
from typing import Any

import click

from streamseg.cli.common import FOLDER, complain, option, stream_options


@click.command()
@click.argument(
    "files", metavar="[FILE]...", nargs=-1, type=click.Path(allow_dash=True, readable=False, path_type=Path)
)
@stream_options
@option("--out-dir", type=FOLDER, metavar="DIR", help="Write one output file there for each FILE.")
@click.version_option(package_name="streamseg")
def segment(files: tuple[Path, ...], out_dir: Path | None, output: str | None, **options: Any) -> int:
    """Cuts words from FILE or stdin into clauses, as they arrive.

    Input is text, subtitles, a transcript, or the JSON or msgpack of streamseg or of a speech recogniser.
    Every option can also be set in the environment: --max-words as STREAMSEG_MAX_WORDS.
    """
    if out_dir is None and len(files) > 1:
        raise click.UsageError("several files need --out-dir DIR, which gets one output for each")
    if out_dir is not None and (not files or Path("-") in files):
        raise click.UsageError("--out-dir names its outputs after their files, so it cannot read stdin")
    output = output or ("jsonl" if options["decisions"] or options["interim"] else "text")

    from streamseg.live.interrupt import Interrupt

    # A named pipe opens only once it has a writer, and until then Ctrl-C must simply stop us.
    file = None if out_dir else click.File("rb").convert(files[0] if files else "-", None, None)
    interrupt = Interrupt()  # before the model loads, which takes a moment

    from streamseg.cli.files import Job

    job = Job(output, options, interrupt)
    if out_dir:
        job.to_folder(list(dict.fromkeys(files)), out_dir)
    elif file:
        if file.isatty() and sys.stderr.isatty():
            complain("type some speech and press Enter; a blank line ends the turn, Ctrl-D the input")
        with file:
            job.to_stdout(file.fileno(), "stdin" if file.fileno() == 0 else file.name)
    return 128 + interrupt.signal if interrupt.signal else int(job.problems > 0)
