"""Finds, loads and shares models."""

import os
from functools import lru_cache
from pathlib import Path

from streamseg.errors import ModelError, install_advice
from streamseg.models import file
from streamseg.models.base import Model

FOLDER = Path(__file__).with_name("bundled")
BUNDLED = {name: FOLDER / f"{name}.ssm" for name in ("en", "en-open", "large", "multi", "paper")}


def load_model(source: str | os.PathLike[str] | Model = "en") -> Model:
    """A bundled model by name, or a model file. Each is loaded once and shared."""
    if isinstance(source, Model):
        return source
    if isinstance(source, str) and source in BUNDLED:
        return _load(BUNDLED[source], source)
    path = Path(source)
    try:
        status = path.stat()
    except OSError as error:
        raise ModelError(f"model {path}: {error.strerror}; give {', '.join(BUNDLED)} or a model file") from None
    return _load(path.resolve(), str(path), (status.st_ino, status.st_mtime_ns, status.st_size))


def read_envelope(source: str) -> file.Envelope:
    """The file of a bundled model by name, or a model file."""
    return file.read(BUNDLED.get(source) or Path(source))


@lru_cache(maxsize=8)
def _load(path: Path, name: str, revision: object = None) -> Model:
    model: Model
    try:
        envelope = file.read(path)
        # Importing a kind loads its kernels, so only the one in use is imported.
        if envelope.kind == "recurrent":
            from streamseg.models.recurrent import RecurrentModel, RecurrentWeights

            model = RecurrentModel(envelope.parse(RecurrentWeights))
        elif envelope.kind == "paper":
            from streamseg.models.paper import PaperModel, PaperWeights

            model = PaperModel(envelope.parse(PaperWeights))
        elif envelope.kind == "large":
            model = _large(envelope)
        else:
            raise ModelError(f"unknown kind of model {envelope.kind!r:.40}; upgrade streamseg")
    except ModelError as error:
        raise ModelError(f"model {name}: {error}") from None
    model.name = name
    model.fingerprint ^= envelope.crc32  # a model that rests on another starts with that one's
    model.source = name if revision is None else str(path)
    return model


def _large(envelope: file.Envelope) -> Model:
    try:
        from streamseg.models.large.model import LargeModel
        from streamseg.models.large.weights import LargeWeights
    except ModuleNotFoundError as error:
        raise ModelError(f"needs {error.name}; {install_advice('large')}") from None
    return LargeModel(envelope.parse(LargeWeights))
