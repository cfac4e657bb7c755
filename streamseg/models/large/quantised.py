"""The base model's layers with the adapters added, in int8. They are made once, and then mapped from a cache file."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
import platformdirs
from numpy.typing import NDArray

from streamseg.errors import ModelError
from streamseg.models.large.pretrained import Pretrained, Shape
from streamseg.models.large.product import Packed, packed_size
from streamseg.models.large.weights import MATRICES, LargeWeights, restored
from streamseg.models.matrices import STRIP
from streamseg.models.recurrent import Matrix

FOLDER_VARIABLE = "STREAMSEG_CACHE_DIR"
LAYOUT_VERSION = 1  # part of the file's name: raise it with any change to what the file holds


def load(weights: LargeWeights, base: Pretrained, keep: bool) -> tuple[NDArray[np.float16], list[list[Packed]]]:
    """The embeddings, and each layer's matrices. Unless told to `keep` them, it leaves the cache alone."""
    if len(weights.adapters) > weights.depth or any(len(layer) != len(MATRICES) for layer in weights.adapters):
        raise ModelError("its adapters do not fit its layers")
    layout, path = _layout(base.shape, weights.depth), _cache_file(weights)
    record = _mapped(path, layout) if keep else None
    if record is None:
        record = _build(weights, base, layout)
        if keep:
            _store(record, path)
            record = record if (mapped := _mapped(path, layout)) is None else mapped
    record.flags.writeable = False
    layers = [
        [Packed(*(record[f"{name} {part}"][layer] for part in Packed._fields)) for name in MATRICES]
        for layer in range(weights.depth)
    ]
    return record["embeddings"], layers


def _layout(shape: Shape, depth: int) -> np.dtype[Any]:
    sizes = list(zip(MATRICES, shape.matrices, strict=True))
    fields = [(f"{name} weights", "i1", (depth, packed_size(*size))) for name, size in sizes]
    fields += [(f"{name} gains", "f4", (depth, inputs)) for name, (_, inputs) in sizes]
    fields += [(f"{name} scales", "f4", (depth, outputs)) for name, (outputs, _) in sizes]
    return np.dtype([*fields, ("embeddings", "f2", (shape.tokens, shape.width))])


def _build(weights: LargeWeights, base: Pretrained, layout: np.dtype[Any]) -> NDArray[Any]:
    record = np.zeros((), layout)
    record["embeddings"] = base.embeddings()
    for layer in range(weights.depth):
        for which, name in enumerate(MATRICES):
            matrix, gains = base.matrix(layer, which)
            if layer - weights.depth >= -len(weights.adapters):
                adapter = weights.adapters[layer - weights.depth][which]
                down = restored(adapter.down, None, len(gains))
                # In float64, so that the order in which a system sums cannot change the rounding to int8.
                matrix += restored(adapter.up, len(matrix), len(down)).astype(np.float64) @ down
            packed = Packed.of(Matrix.quantise(matrix), len(matrix), len(gains), gains)
            for part, values in packed._asdict().items():
                record[f"{name} {part}"][layer] = values
    return record


def _cache_file(weights: LargeWeights) -> Path:
    made_of = msgspec.msgpack.encode([LAYOUT_VERSION, STRIP, weights.source, weights.depth, weights.adapters])
    folder = Path(os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_dir("streamseg")).expanduser()
    return folder / f"large-{hashlib.sha256(made_of).hexdigest()[:20]}.npy"


def _mapped(path: Path, layout: np.dtype[Any]) -> NDArray[Any] | None:
    try:
        record = np.asarray(np.lib.format.open_memmap(path, "r"))
    except OSError, ValueError:  # not made yet, or cut short
        return None
    return record if record.dtype == layout and not record.shape else None


def _store(record: NDArray[Any], path: Path) -> None:
    """Where the folder cannot be written to, each start makes the weights anew."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            with draft.open("wb") as file:
                np.save(file, record)
                file.flush()
                os.fsync(file)
            draft.replace(path)
