"""msgpack maps, one after another."""

import re
from collections.abc import Iterator

import msgpack

from streamseg.errors import InputError
from streamseg.inputs.framing.base import Frame, Framer
from streamseg.inputs.payload import parse
from streamseg.limits import MAX_DOCUMENT_BYTES

# A small map and the start of its first key: where reading picks up again after damage.
_MAP_OPENING = re.compile(rb"[\x81-\x8f][\xa3-\xbf][A-Za-z_]{3}")


class MsgpackFramer(Framer):
    def __init__(self) -> None:
        self._buffer = bytearray()  # from the start of the current message
        self._offset = 0
        self._lost = False
        self._restart()

    def _restart(self) -> None:
        self._unpacker = msgpack.Unpacker(max_buffer_size=2 * MAX_DOCUMENT_BYTES)
        self._base = self._offset
        self._fed = 0  # bytes of the buffer that the unpacker has

    def read(self, data: bytes) -> Iterator[Frame]:
        self._buffer += data
        while self._buffer and self._find_message():
            place = f"byte {self._offset}"
            try:
                size = self._measure(ended=not data)
                if size is None:
                    return
                frame = Frame(parse(bytes(self._buffer[:size])), place)
            except InputError as error:
                frame, size, self._lost = Frame(error, place), 1, True
            self._drop(size)
            yield frame

    def _find_message(self) -> bool:
        if self._lost:
            opening = _MAP_OPENING.search(self._buffer)
            self._lost = opening is None
            self._drop(opening.start() if opening else max(0, len(self._buffer) - 4))
            self._restart()
        return not self._lost

    def _measure(self, ended: bool) -> int | None:
        """The length of the first message, if it is all here."""
        if not (0x80 <= self._buffer[0] <= 0x8F or self._buffer[0] in (0xDE, 0xDF)):
            raise InputError("expected a msgpack map")
        while True:
            try:
                self._unpacker.skip()
            except msgpack.OutOfData:
                if self._fed > MAX_DOCUMENT_BYTES:
                    raise InputError(f"a message is longer than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB") from None
                if self._fed == len(self._buffer):
                    if ended:
                        raise InputError("a msgpack message is cut short") from None
                    return None
                piece = self._buffer[self._fed : self._fed + 4096]
                self._unpacker.feed(piece)
                self._fed += len(piece)
            except ValueError:
                raise InputError("malformed msgpack, or nested too deeply") from None
            else:
                return int(self._base + self._unpacker.tell() - self._offset)

    def _drop(self, size: int) -> None:
        del self._buffer[:size]
        self._offset, self._fed = self._offset + size, self._fed - size
