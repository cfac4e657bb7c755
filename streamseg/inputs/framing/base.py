"""What the framers share."""

import codecs
import io
from abc import ABC, abstractmethod
from collections.abc import Iterator

from msgspec import Struct

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.base import Message

# What the decoder below puts in place of each byte that is not UTF-8.
UNDECODABLE = "\udc80-\udcff"


class Frame(Struct):
    """A message, or the reason why there is none, and where it stood in the input."""

    content: Message | str | Update | InputError
    place: str
    topic: str = ""


class Framer(ABC):
    """Cuts a byte stream into messages, wherever its chunks happen to end."""

    @abstractmethod
    def read(self, data: bytes) -> Iterator[Frame]:
        """The frames that `data` completes. Empty data is the end of input."""

    @property
    def open_token(self) -> str:
        """The last token of text, while nothing has come after it to show that it is whole."""
        return ""

    def close_token(self) -> Iterator[Frame]:
        """Takes the open token as a word. If it does go on, the rest is attached."""
        yield from ()


def text_decoder() -> io.IncrementalNewlineDecoder:
    """UTF-8 with or without a BOM, and any kind of line end."""
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("surrogateescape"), translate=True)
