"""The recurrent model: embeddings -> stacked GRUs -> a dense head -> a row of scores."""

from bisect import bisect
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import Annotated, Any, cast

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from streamseg.cache import WordCache
from streamseg.errors import ModelError
from streamseg.events import Unit, Word
from streamseg.languages.codes import ENGLISH, OTHER
from streamseg.models import features
from streamseg.models import recurrent_kernel as kernel
from streamseg.models.arithmetic import Bytes
from streamseg.models.base import Context, Thresholds
from streamseg.models.features import DURATION_BIT, DURATION_EDGES, LONG_PAUSE, PAUSE_BIT, PAUSE_EDGES
from streamseg.models.file import Array
from streamseg.models.jit import bound
from streamseg.models.lexicon import Lexicon
from streamseg.models.matrices import pack, padded
from streamseg.models.read_ahead import ReadAhead
from streamseg.models.row import LOOKAHEADS, OUTPUTS, ROW_SIZE
from streamseg.models.stepping import END, SteppingContext, SteppingModel
from streamseg.writing.capitals import ALWAYS, Spellings

MAX_VOCABULARY, MAX_SUFFIXES = 250_000, 16_000  # as many as a code has room for
MAX_WIDTH = 512  # keeps a layer's worst-case sum within int32
HUGE_PAGE = 2 << 20


class Matrix(Struct):
    """int8 rows, each with its own scale."""

    values: Array
    scales: Array

    @classmethod
    def quantise(cls, matrix: NDArray[Any]) -> Matrix:
        scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 127
        return cls(Array.of(np.rint(matrix / scales[:, None]), "i1"), Array.of(scales, "f4"))

    def restore(self) -> NDArray[np.float32]:
        return np.asarray(self.values.read("i1", None, None) * self.scales.read("f4", None)[:, None], np.float32)


class Dense(Struct):
    matrix: Matrix
    biases: Array


class Layer(Struct):
    """One GRU, with its gates in torch's order."""

    inputs: Dense
    hidden: Dense
    initial: Array


class RecurrentWeights(Struct):
    """The body of a recurrent model file."""

    vocabulary: Annotated[list[str], Meta(max_length=MAX_VOCABULARY)]
    table: Matrix
    layers: Annotated[list[Layer], Meta(min_length=1, max_length=4)]
    head: Dense
    output: Dense
    thresholds: Annotated[dict[Unit, Thresholds], Meta(min_length=1)]
    outputs: list[str]  # those of the row that it has learnt
    reads_marks: bool = False
    spellings: Annotated[list[str], Meta(max_length=ALWAYS)] = []
    suffixes: Annotated[list[str], Meta(max_length=MAX_SUFFIXES)] = []
    languages: dict[str, dict[Unit, Thresholds]] = {}


class RecurrentModel(SteppingModel):
    window = 6
    windows = tuple(range(2, 2 * LOOKAHEADS, 2))
    scores_early = True
    lasting = 1  # how much longer the stream counts as punctuated

    def __init__(self, weights: RecurrentWeights) -> None:
        self.thresholds, self.languages = weights.thresholds, weights.languages
        self.columns = {name: place * LOOKAHEADS for place, name in enumerate(OUTPUTS) if name in weights.outputs}
        self.outputs, self.reads_marks = tuple(self.columns), weights.reads_marks
        self.spellings = Spellings(weights.spellings)
        if not self.thresholds.keys() <= self.columns.keys():
            raise ModelError("it has a threshold for a unit that it does not score")
        if any(own.keys() != self.thresholds.keys() for own in self.languages.values()):
            raise ModelError("a language lacks the threshold for a unit")
        self.lexicon = Lexicon(weights.vocabulary, weights.suffixes)
        self.language = ENGLISH if self.lexicon.is_english else OTHER
        self.codes = WordCache(self._code)
        initial = [np.rint(layer.initial.read("f4", None).clip(-1, 1) * kernel.STATE_SCALE) for layer in weights.layers]
        memory = np.zeros(2 * features.REPEAT_REACH + self.lasting)
        self.initial_state = np.concatenate([*initial, memory]).astype(np.int16)
        arrays = _lay_out(weights, self.lexicon, initial)
        read = bound(kernel.read, *arrays)
        self.step = partial(read, np.empty(0, np.int64))
        self.run = lambda state, rows, codes: read(codes, state, rows, END)

    def reading_ahead(self, context: Context, steps: list[Word | None]) -> AbstractContextManager[Context]:
        return closing(ReadAhead(self, cast(SteppingContext, context), steps, features.MARK_MEMORY))

    def _code(self, text: str) -> int:
        lexicon = self.lexicon
        key = lexicon.key(text)
        return features.pack(lexicon.word_id(key), lexicon.suffix_id(key), features.writing(text, self.spellings))

    def knows(self, text: str) -> bool:
        return self.lexicon.key(text) in self.lexicon

    def encode(self, word: Word, previous: Word | None) -> int:
        code, start = self.codes[word.text], word.start
        if start is None:
            return code
        if previous is not None and previous.end is not None:
            pause = 1 + bisect(PAUSE_EDGES, start - previous.end)
            if pause >= LONG_PAUSE or not word.rough:
                code |= pause << PAUSE_BIT
        if word.end is not None and not word.rough:
            code |= bisect(DURATION_EDGES, word.end - start) << DURATION_BIT
        return code


def _lay_out(
    weights: RecurrentWeights, lexicon: Lexicon, initial: list[NDArray[np.float32]]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Checks every shape, and builds the kernel's table, weights, floats and sizes."""
    rows, layer_sizes = features.FIRST_SUFFIX + lexicon.rows, list(map(len, initial))
    table = weights.table.values.read("i1", rows, None)
    head_size = len(weights.head.biases.read("f4", None))
    if any(size % 2 or size > MAX_WIDTH for size in (table.shape[1], head_size, *layer_sizes)):
        raise ModelError(f"layer widths must be even and at most {MAX_WIDTH}")
    matrices, floats = [], [weights.table.scales.read("f4", rows)]

    def add(dense: Dense, outputs: int, inputs: int, zero: int = kernel.SIGNED_ZERO) -> None:
        values = dense.matrix.values.read("i1", outputs, inputs).clip(-127)
        matrices.append(pack(values, kernel.PANEL, Bytes))
        at_zero = zero * values.sum(1, dtype=np.float32)
        floats.extend([dense.matrix.scales.read("f4", outputs), at_zero, dense.biases.read("f4", outputs)])

    for layer, size, below in zip(weights.layers, layer_sizes, [table.shape[1], *layer_sizes], strict=False):
        add(layer.inputs, 3 * size, below)
        add(layer.hidden, 3 * size, size)
    add(weights.head, head_size, sum(layer_sizes))
    add(weights.output, ROW_SIZE, head_size, zero=0)
    firsts = [features.FIRST_DURATION, features.FIRST_REPEAT, features.FIRST_WRITING, features.FIRST_SUFFIX]
    firsts.append(features.FIRST_SUFFIX + lexicon.suffix_rows)
    units = sum(layer_sizes)
    width = padded(max(3 * max(layer_sizes), units, head_size, table.shape[1], ROW_SIZE), kernel.PANEL)
    sizes = np.array([*firsts, features.MARK_MEMORY, width, units, head_size, *layer_sizes], np.int64)
    return table, _in_one_page(np.concatenate(matrices)), np.concatenate(floats + initial), sizes


def _in_one_page(values: NDArray[np.int8]) -> NDArray[np.int8]:
    """The weights nearly fill a core's cache, and in scattered small pages they would push each other out of it.
    NumPy asks the system for huge pages once an array is two of them long. What is never touched takes no memory."""
    block = np.empty(len(values) + 2 * HUGE_PAGE, np.int8)
    aligned = block[-block.ctypes.data % HUGE_PAGE :][: len(values)]
    aligned[:] = values
    return aligned
