"""Files that may be compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from streamseg.errors import InputError
from streamseg.limits import ALWAYS_UNPACKED_BYTES, MAX_PACKING, MAX_UNPACKED_BYTES

OPENERS: dict[str, Callable[..., IO[Any]]] = {".xz": lzma.open, ".gz": gzip.open, ".bz2": bz2.open}


def read_bytes(path: Path) -> bytes:
    """The file, unpacked if it is `.xz`, `.gz` or `.bz2`."""
    try:
        if (opener := OPENERS.get(path.suffix.lower())) is None:
            return path.read_bytes()
        limit = min(max(MAX_PACKING * path.stat().st_size, ALWAYS_UNPACKED_BYTES), MAX_UNPACKED_BYTES)
        with opener(path, "rb") as file:
            data = bytes(file.read(limit + 1))
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > limit:
        raise InputError(f"{path}: unpacks to more than the limit of {limit >> 20} MiB for its size; unpack it first")
    return data
