"""A source's state as bytes, for the journal."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from streamseg import snapshots_v1
from streamseg.core.stream import StreamState
from streamseg.errors import ServiceError
from streamseg.events import Origin

VERSION = 2  # raise it, and add a migration, with any change to what a SourceState holds


class SourceState(Struct):
    topic: str
    origin: Origin
    format: str
    decoder: dict[str, Any]
    streams: list[tuple[str | None, StreamState]]
    version: int = VERSION


class _Header(Struct):
    version: int = 1


_encoder = msgspec.msgpack.Encoder()


def encode(state: SourceState) -> Raw:
    return Raw(_encoder.encode(state))


def decode(snapshot: Raw) -> SourceState:
    version = msgspec.msgpack.decode(snapshot, type=_Header).version
    if version == 1:
        return SourceState(*snapshots_v1.upgrade(snapshot))
    if version != VERSION:
        raise ServiceError(f"a stream was saved in format version {version}; upgrade streamseg, or see --state-dir")
    return msgspec.msgpack.decode(snapshot, type=SourceState)
