"""Runs the pipe over stdin or files, to stdout or to a folder."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamseg.cli.common import complain, make_settings
from streamseg.core.settings import Settings
from streamseg.errors import InputError
from streamseg.inputs.encoding import as_utf8
from streamseg.live.interrupt import Interrupt
from streamseg.live.pipe import Pipe
from streamseg.live.reader import file_chunks
from streamseg.output import make_writer

if TYPE_CHECKING:
    from tqdm import tqdm

QUIET_SECONDS = 1.0  # one file that is done sooner gets no progress bar


class Job:
    def __init__(self, output: str, options: dict[str, Any], interrupt: Interrupt) -> None:
        self._output, self._interrupt = output, interrupt
        self._bar: tqdm[Any] | None = None
        self.problems = 0

        @cache
        def settings(regular: bool) -> Settings:
            """A regular file has no reason to hurry, so it waits for finals."""
            waiting: dict[str, Any] = {"corrections": False} if regular else {}
            return make_settings(output=output, **options | waiting)

        self._settings = settings

    def to_stdout(self, descriptor: int, name: str) -> None:
        def write(data: bytes) -> None:
            while data:
                data = data[os.write(sys.stdout.fileno(), data) :]

        size = 0 if sys.stdout.isatty() else os.fstat(descriptor).st_size
        with self._progress(size, QUIET_SECONDS), suppress(BrokenPipeError):  # `| head` has seen enough
            self._run(descriptor, name, write, sys.stdout.isatty())

    def to_folder(self, files: list[Path], folder: Path) -> None:
        targets = _targets(files, folder, ".txt" if self._output == "text" else f".{self._output}")
        self._settings(True)  # a wrong option is not each file's fault
        folder.mkdir(parents=True, exist_ok=True)
        with self._progress(sum(found.st_size for found in map(_status, files) if found)):
            for file, target in zip(files, targets, strict=True):
                if self._interrupt.signal:
                    break
                try:
                    self._to_file(file, target)
                except OSError as error:
                    self._report(f"{error.filename or target}: {error.strerror}")

    def _to_file(self, file: Path, target: Path) -> None:
        """An earlier output is not replaced by one that was cut short, or that a problem has left empty."""
        unfinished, problems = target.with_name(f".streamseg-{os.getpid()}.part"), self.problems
        try:
            with file.open("rb") as source, unfinished.open("wb") as sink:
                has_segments = self._run(source.fileno(), str(file), sink.write)
            if not self._interrupt.signal and (has_segments or self.problems == problems):
                unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)

    def _run(self, descriptor: int, name: str, write: Callable[[bytes], object], terminal: bool = False) -> bool:
        """Whether the input was read to its end, and gave anything."""
        regular = stat.S_ISREG(os.fstat(descriptor).st_mode)

        def report(place: str, error: InputError) -> None:
            self._report(f"{name}, {place}: {error}" if place else f"{name}: {error}")

        settings = self._settings(regular)
        pipe = Pipe(settings, make_writer(self._output, settings.options, terminal), write, report)
        try:
            if regular:
                pipe.run_file(as_utf8(self._counted(file_chunks(descriptor, self._interrupt))))
            else:
                pipe.run_live(descriptor, self._interrupt)
        except InputError as error:
            report("", error)
            return False
        return pipe.has_given

    def _report(self, problem: str) -> None:
        self.problems += 1
        if self._bar:
            self._bar.clear()
        complain(problem)

    @contextmanager
    def _progress(self, size: int, delay: float = 0) -> Iterator[None]:
        if not size or not sys.stderr.isatty():
            yield
            return
        from tqdm import tqdm

        with tqdm(total=size, unit="B", unit_scale=True, leave=False, delay=delay) as self._bar:
            yield

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            yield chunk
            if self._bar:
                self._bar.update(len(chunk))


def _targets(files: list[Path], folder: Path, suffix: str) -> list[Path]:
    """Each output has its file's name with another ending. Where that is not enough, it keeps the old ending too."""
    stems = Counter(file.stem.casefold() for file in files)
    targets = [folder / ((file.stem if stems[file.stem.casefold()] == 1 else file.name) + suffix) for file in files]
    inputs, taken = {_identity(file) for file in files} - {None}, dict[str, Path]()
    for file, target in zip(files, targets, strict=True):
        if _identity(target) in inputs:
            raise click.UsageError(f"{target} is an input, and would be overwritten; give another --out-dir")
        if (other := taken.setdefault(target.name.casefold(), file)) != file:
            raise click.UsageError(f"{other} and {file} would both be written to {target}; run them one by one")
    return targets


def _status(path: Path) -> os.stat_result | None:
    with suppress(OSError):
        return path.stat()
    return None


def _identity(path: Path) -> tuple[int, int] | None:
    return (found.st_dev, found.st_ino) if (found := _status(path)) else None
