"""A source's state as bytes, for the journal."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from streamseg.core.stream import StreamState
from streamseg.events import Origin


class SourceState(Struct):
    topic: str
    origin: Origin
    format: str
    decoder: dict[str, Any]
    streams: list[tuple[str | None, StreamState]]


_encoder = msgspec.msgpack.Encoder()


def encode(state: SourceState) -> Raw:
    return Raw(_encoder.encode(state))


def decode(snapshot: Raw) -> SourceState:
    return msgspec.msgpack.decode(snapshot, type=SourceState)
