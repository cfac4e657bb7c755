"""Formats with one message per line of columns."""

import re
from collections.abc import Iterator

from streamseg.errors import InputError
from streamseg.inputs.framing.base import UNDECODABLE, Frame, Framer, text_decoder
from streamseg.limits import MAX_PAYLOAD_BYTES

_BAD_BYTES = re.compile(f"[{UNDECODABLE}]")


class LineFramer(Framer):
    def __init__(self) -> None:
        self._decoder = text_decoder()
        self._tail = ""
        self._line = 0

    def read(self, data: bytes) -> Iterator[Frame]:
        text = self._tail + self._decoder.decode(data, final=not data)
        *lines, tail = (text if data else text + "\n").split("\n")
        self._tail = tail[: MAX_PAYLOAD_BYTES + 1]
        for line in lines:
            self._line += 1
            place = f"line {self._line}"
            if len(line) > MAX_PAYLOAD_BYTES:
                yield Frame(InputError(f"longer than the limit of {MAX_PAYLOAD_BYTES} characters"), place)
            elif not line.isascii() and _BAD_BYTES.search(line):
                yield Frame(InputError("not UTF-8"), place)
            else:
                yield Frame(line, place)
