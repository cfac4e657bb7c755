"""Shows words as they arrive, and clauses as they close."""

import shutil
from typing import TextIO

import click

_COLOURS = ("cyan", "magenta")


class Screen:
    def __init__(self, out: TextIO) -> None:
        self._out, self._live = out, out.isatty()
        self._open: list[str] = []
        self._speakers: list[str] = []

    def say(self, text: str) -> None:
        self._print(click.style(text, dim=True))

    def word(self, word: str) -> None:
        self._open.append(word)
        self._print(None)

    def segment(self, speaker: str, text: str) -> None:
        if speaker not in self._speakers:
            self._speakers.append(speaker)
        del self._open[: len(text.split())]
        self._print(f"{click.style(speaker, _COLOURS[self._speakers.index(speaker) % 2], bold=True)}  {text}")

    def _print(self, line: str | None) -> None:
        """The open words stand on the last line, which is redrawn."""
        text = "" if line is None else line + "\n"
        if self._live:
            waiting = " ".join(self._open)[-(shutil.get_terminal_size().columns - 7) :]
            text = "\r\x1b[K" + text + (click.style(f"  …  {waiting}", dim=True) if waiting else "")
        click.echo(text, self._out, nl=False)
