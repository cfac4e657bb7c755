"""What the framers share. Each is a generator of frames, which yields None when it needs more input."""

from collections.abc import Generator, Iterator

from msgspec import Struct

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.base import Message


class Frame(Struct):
    """A message, or the reason why there is none, and where it stood in the input."""

    content: Message | str | Update | InputError
    place: str
    topic: str = ""


Frames = Iterator[Frame | None]


class Cursor:
    """The text that has come and has not been taken."""

    def __init__(self) -> None:
        self.text, self.at, self.line = "", 0, 1
        self.ended = False
        self.silent = False  # nothing more has come for a while
        self.open_token = ""  # a word that waits for its rest

    @property
    def place(self) -> str:
        return f"line {self.line}"

    def take(self, stop: int | None = None) -> str:
        taken = self.text[self.at : stop]
        self.at, self.line = self.at + len(taken), self.line + taken.count("\n")
        return taken

    def until(self, end: str | None, limit: int) -> Generator[None, None, str | None]:
        """Takes all up to and with that character, or to the end of input. None if that is past the limit."""
        parts, size = [], 0
        while True:
            stop = self.text.find(end, self.at) + 1 if end else 0
            size += len(part := self.take(stop or None))
            parts += [part] if size <= limit else []
            if stop or self.ended:
                return "".join(parts) if size <= limit else None
            yield None
