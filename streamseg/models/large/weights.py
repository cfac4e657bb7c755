"""The body of a large model's file: adapters and a head, and the name of the base model that they fit."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from streamseg.events import Unit
from streamseg.models.base import Probability, Thresholds
from streamseg.models.file import Array
from streamseg.models.recurrent import Dense, Matrix

GUIDE = "en"  # the model that reads every word first
MATRICES = ("attend", "merge", "expand", "contract")  # of a layer: query, key and value; output; gate and up; down


class Source(Struct, frozen=True):
    """A Llama model on Hugging Face."""

    repository: Annotated[str, Meta(pattern=r"^\w[\w.-]*/\w[\w.-]*\Z")]
    revision: Annotated[str, Meta(pattern=r"^[0-9a-f]{40}\Z")]
    sha256: dict[str, str]  # of each of `fetching.FILES`


class Adapter(Struct):
    """`up @ down` is added to a matrix of the base model."""

    down: Matrix
    up: Matrix


class Head(Struct):
    centre: Array  # with `gains`, it standardises the last layer's output
    gains: Array
    narrow: Dense  # a word's last token -> its state
    features: Array  # added to that state, for its times and writing
    gather: Matrix  # the states of the word before a gap and of those after it
    lookaheads: Array  # a bias for each number of words after the gap
    hidden: Dense
    output: Dense
    trust: Array  # for each output, the share of the guide's log odds that is added


class LargeWeights(Struct):
    source: Source
    depth: Annotated[int, Meta(ge=1, le=64)]  # how many of the base model's layers are used
    adapters: list[list[Adapter]]  # for the last of those layers, one for each of MATRICES
    head: Head
    thresholds: Annotated[dict[Unit, Thresholds], Meta(min_length=1)]
    unsure: tuple[Probability, Probability] = (0.05, 0.9)  # the guide's scores between these go to the language model


def restored(matrix: Matrix, outputs: int | None, inputs: int) -> NDArray[np.float32]:
    """The matrix in floats, with its shape checked."""
    matrix.scales.read("f4", len(matrix.values.read("i1", outputs, inputs)))
    return matrix.restore()
