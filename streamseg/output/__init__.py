"""Writers: events in, bytes out."""

import re
from collections.abc import Callable

import msgpack
import msgspec

from streamseg.events import Correction, Event, Segment
from streamseg.options import Options

Writer = Callable[[list[Event]], bytes]

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_json = msgspec.json.Encoder()
_packer = msgpack.Packer()


def as_json(event: Event) -> bytes:
    return _json.encode(event)


def as_msgpack(event: Event) -> bytes:
    return bytes(_packer.pack(msgspec.to_builtins(event)))


def printable(text: str) -> str:
    """Shows control characters as escapes, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def _lines(events: list[Event]) -> str:
    """A line cannot be taken back, so a segment whose words have changed is printed again."""
    return "".join(
        [
            event.text + "\n"
            for event in events
            if isinstance(event, Segment) or (isinstance(event, Correction) and event.text and not event.minor)
        ]
    )


def make_writer(name: str, options: Options, terminal: bool = False) -> Writer:
    if name == "text":
        return lambda events: (printable(_lines(events)) if terminal else _lines(events)).encode()
    if name == "jsonl":
        return _json.encode_lines
    if name == "msgpack":
        return lambda events: b"".join(map(as_msgpack, events))
    if name == "csv":
        from streamseg.output.table import TableWriter

        return TableWriter(terminal)
    from streamseg.output.captions import CaptionWriter

    return CaptionWriter(name, options)
