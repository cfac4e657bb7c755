"""What the journal stores. Fields may be added at the end, with defaults; any other change needs a migration."""

from msgspec import Raw, Struct

from streamseg.engine import SourceKey
from streamseg.live.mqtt.repeats import Sequence


class Incoming(Struct, array_like=True, gc=False):
    topic: str
    payload: bytes
    arrival: float  # by the wall clock
    redelivered: bool


class Outgoing(Struct, array_like=True, gc=False):
    number: int
    topic: str  # of the input: the prefix is added on sending
    payload: bytes


class Entry(Struct, array_like=True):
    """One commit."""

    taken: list[Incoming] = []  # messages whose source was not saved after them
    packets: list[tuple[int, int]] = []  # the id and checksum of each packet to be acknowledged
    events: list[Outgoing] = []
    delivered: int = 0  # no event up to this number is still waiting for the broker


class Saved(Struct, array_like=True):
    row: int  # the last log row that it includes
    source: Raw  # from `Engine.save`
    msgpack: bool
    sequence: Sequence


class Slice(Struct, array_like=True):
    """A part of a large message, already decoded."""

    key: SourceKey
    updates: bytes  # as msgpack, which takes a tenth of the memory


class PacketRun(Struct, array_like=True):
    """The packets of some log rows, which must be known for longer than the rows' text may stay."""

    packets: list[tuple[int, int]]
    reuse: int  # as in `Packets`
