"""msgpack maps, one after another."""

import re
from collections.abc import Generator

import msgpack

from streamseg.errors import InputError
from streamseg.inputs.framing.cursor import Cursor, Frame, Frames
from streamseg.inputs.payload import parse
from streamseg.limits import MAX_DOCUMENT_BYTES

# A small map and the start of its first key: where reading picks up again after damage.
_MAP_OPENING = re.compile(rb"[\x81-\x8f][\xa3-\xbf][A-Za-z_]{3}")


def msgpack_frames(data: bytearray, cursor: Cursor) -> Frames:
    offset, lost = 0, False
    while True:
        if lost:
            lost = (opening := _MAP_OPENING.search(data)) is None
            size = opening.start() if opening else max(0, len(data) - 4)
            frame = None
        elif not data:
            size, frame = 0, None
        else:
            try:
                size = yield from _measure(data, cursor)
                frame = Frame(parse(bytes(data[:size])), f"byte {offset}")
            except InputError as error:
                frame, size, lost = Frame(error, f"byte {offset}"), 1, True
        del data[:size]
        offset += size
        if frame or lost or not data:
            yield frame


def _measure(data: bytearray, cursor: Cursor) -> Generator[None, None, int]:
    """The length of the first message, once it is all here."""
    if not (0x80 <= data[0] <= 0x8F or data[0] in (0xDE, 0xDF)):
        raise InputError("expected a msgpack map")
    unpacker, fed = msgpack.Unpacker(read_size=1024, max_buffer_size=2 * MAX_DOCUMENT_BYTES), 0
    while fed <= MAX_DOCUMENT_BYTES:
        while fed == len(data):
            if cursor.ended:
                raise InputError("a msgpack message is cut short")
            yield None
        unpacker.feed(piece := data[fed : fed + 1024])
        fed += len(piece)
        try:
            unpacker.skip()
            return int(unpacker.tell())
        except msgpack.OutOfData:
            continue
        except ValueError:
            raise InputError("malformed msgpack, or nested too deeply") from None
    raise InputError(f"a message is longer than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
