"""Finds a base model's files: in the user's folder, or on Hugging Face."""

import hashlib
import os
from pathlib import Path

from huggingface_hub import hf_hub_download

from streamseg.errors import ModelError
from streamseg.models.large.weights import Source

FOLDER_VARIABLE = "STREAMSEG_BASE_MODEL"
FILES = CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
SMOL_LM = Source(
    "HuggingFaceTB/SmolLM2-135M",
    "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    {
        CONFIG: "1d556eab73b69c7f11f64c557a2f9c6f440bd4c6b89bb2584a6b498c92603843",
        TOKENIZER: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        WEIGHTS: "80521b40281d6ce74e35c9282c22539e75aa0ac8578892b2a59955ef78d55da1",
    },
)


def fetch(source: Source, name: str) -> Path:
    """One of FILES, with its checksum checked. It is downloaded only if it is not yet in Hugging Face's cache."""
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder).expanduser() / name if folder else _download(source, name)
    try:
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}. {_advice(source)}") from None
    if checksum != source.sha256.get(name):
        raise ModelError(f"{path} has the wrong checksum: it is damaged, or of another model. {_advice(source)}")
    return path


def _download(source: Source, name: str) -> Path:
    if source != SMOL_LM:  # a model file must not be able to make us download whatever it likes
        raise ModelError(f"its base model is not one that streamseg downloads. {_advice(source)}")
    try:
        return Path(hf_hub_download(source.repository, name, revision=source.revision))
    except Exception as error:  # each of its transports has errors of its own
        cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
        raise ModelError(f"its base model could not be downloaded ({cause}). {_advice(source)}") from None


def _advice(source: Source) -> str:
    command = f"hf download {source.repository} {' '.join(FILES)} --revision {source.revision} --local-dir FOLDER"
    return f"On a machine that is online, run `{command}`, and then set {FOLDER_VARIABLE} to that folder"
