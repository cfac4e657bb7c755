"""The model file: a msgpack map with a format name, a version and a checksummed body."""

import math
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgpack
import msgspec
import numpy as np
from numpy.typing import NDArray

from streamseg.drafts import draft_of
from streamseg.errors import ModelError
from streamseg.models.migrations import upgrade

FORMAT = "streamseg-model"
VERSION = 2
MAX_BYTES = 256 << 20


class Array(msgspec.Struct):
    """A little-endian array as the file holds it."""

    dtype: Literal["i1", "i2", "f4"]
    shape: list[Annotated[int, msgspec.Meta(ge=1, le=1 << 24)]]
    data: bytes

    @classmethod
    def of(cls, values: NDArray[Any], dtype: Literal["i1", "i2", "f4"]) -> Array:
        return cls(dtype, list(values.shape), values.astype("<" + dtype).tobytes())

    def read(self, dtype: str, *shape: int | None) -> NDArray[Any]:
        """A checked, writable copy. Kernels index without checks, so every size is checked here."""
        if (
            self.dtype != dtype
            or len(self.shape) != len(shape)
            or any(wanted not in (None, size) for wanted, size in zip(shape, self.shape, strict=True))
            or len(self.data) != math.prod(self.shape) * int(dtype[1])
        ):
            raise ModelError(f"an array of type {self.dtype} and shape {self.shape[:4]} does not fit the network")
        values = np.frombuffer(self.data, "<" + dtype).astype(dtype).reshape(self.shape)
        if dtype == "f4" and not (np.abs(values) < 1e9).all():
            raise ModelError("a weight is not a usable number")
        return values


class Envelope(msgspec.Struct):
    version: int
    kind: str
    crc32: int
    body: bytes

    def parse[T](self, schema: type[T]) -> T:
        try:
            return msgspec.convert(upgrade(self.kind, self.version, msgpack.unpackb(self.body)), schema)
        except (ValueError, LookupError, TypeError, AttributeError, msgspec.ValidationError) as error:
            raise ModelError(f"not a valid {self.kind} model: {error}") from None


def read(path: Path) -> Envelope:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelError(f"cannot be read: {error.strerror}") from None
    if FORMAT.encode() not in data[:64]:
        raise ModelError("not a streamseg model file")
    if len(data) > MAX_BYTES:
        raise ModelError(f"larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        fields = msgpack.unpackb(data)
        if fields["version"] not in range(1, VERSION + 1):
            raise ModelError(f"format version {fields['version']!r:.20} is unknown to this release; upgrade streamseg")
        envelope = msgspec.convert(fields, Envelope)
    except ModelError:
        raise
    except ValueError, KeyError, TypeError, msgspec.ValidationError:
        raise ModelError("the file is damaged or cut short") from None
    if zlib.crc32(envelope.body) != envelope.crc32:
        raise ModelError("the file is damaged: its checksum does not match")
    return envelope


def write(path: Path, kind: str, weights: msgspec.Struct) -> None:
    """Writes atomically, so that a running service never loads half a model."""
    body = msgpack.packb(msgspec.to_builtins(weights, builtin_types=(bytes,)))
    data = msgpack.packb({"format": FORMAT, "version": VERSION, "kind": kind, "crc32": zlib.crc32(body), "body": body})
    with draft_of(path) as draft:
        draft.write_bytes(data)
