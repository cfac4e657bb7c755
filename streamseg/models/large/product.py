"""An int8 matrix times rows of floats, for scoring and for training.

Each row is rounded to int16 on a scale of its own and summed exactly, so its result never depends on its neighbours.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamseg.models.arithmetic import Int16s
from streamseg.models.jit import helper, kernel
from streamseg.models.matrices import STRIP, multiplier, pack, padded
from streamseg.models.recurrent import Matrix

Array = NDArray[Any]

PANEL = 1  # these weights come from main memory, which is quickest when each strip is read straight through
GROUP = 6  # rows whose sums just fit AVX2's registers
_ROWS_AT_ONCE = 20 * GROUP  # their inputs stay in the second-level cache

_times_1, _times_2, _times_3, _times_4, _times_5, _times_6 = (multiplier(n + 1, PANEL, Int16s) for n in range(GROUP))


class Packed(NamedTuple):
    """The matrix `scales[:, None] * weights * gains`, as `add_product` takes it."""

    weights: Array
    gains: Array
    scales: Array

    @classmethod
    def of(cls, matrix: Matrix, outputs: int, inputs: int, gains: Array | None = None) -> Packed:
        """Checks the matrix's shape. `inputs` must be even."""
        values, scales = matrix.values.read("i1", outputs, inputs), matrix.scales.read("f4", outputs)
        return cls(pack(values, PANEL, Int16s), np.ones(inputs, np.float32) if gains is None else gains, scales)

    def times(self, inputs: Array) -> Array:
        out = np.zeros((len(inputs), len(self.scales)), np.float32)
        self.add_to(out, inputs)
        return out

    def add_to(self, out: Array, inputs: Array) -> None:
        add_product(self.weights, self.gains, self.scales, inputs, out)


def packed_size(outputs: int, inputs: int) -> int:
    return padded(outputs, PANEL) * inputs


@helper
def _round_row(row: Array, gains: Array, out: Array) -> Any:
    """Returns the size of one step."""
    largest = np.int32(0)  # as bits, which order like the floats and compare in vector registers
    for i in range(len(row)):
        scaled = np.float32(row[i] * gains[i])
        largest = max(largest, np.int32(scaled.view(np.int32) & np.int32(0x7FFFFFFF)))
    steps = np.float32(min(32000, (1 << 24) // len(row) - 1))  # keeps the worst sum within int32
    step = max(np.int32(largest).view(np.float32), np.float32(1e-30)) / steps
    inverse = np.float32(1) / step
    for i in range(len(row)):
        out[i] = np.int32(np.rint(row[i] * gains[i] * inverse))
    return step


@helper
def _multiply(strip: Array, inputs: Array, sums: Array) -> None:
    rows = len(inputs)
    if rows >= GROUP:
        _times_6(strip, inputs, sums, STRIP)
    elif rows == 5:
        _times_5(strip, inputs, sums, STRIP)
    elif rows == 4:
        _times_4(strip, inputs, sums, STRIP)
    elif rows == 3:
        _times_3(strip, inputs, sums, STRIP)
    elif rows == 2:
        _times_2(strip, inputs, sums, STRIP)
    else:
        _times_1(strip, inputs, sums, STRIP)


@helper
def _add_rows(weights: Array, scales: Array, rounded: Array, steps: Array, sums: Array, out: Array) -> None:
    rows, width = rounded.shape
    for first in range(0, len(scales), STRIP):
        for row in range(0, rows, GROUP):
            _multiply(weights[first * width :], rounded[row:], sums[row:, first:])
    for row in range(rows):
        results, totals, step = out[row], sums[row], steps[row]
        for i in range(len(scales)):
            results[i] += totals[i] * scales[i] * step


_MAPPED = ", ".join(f"Array({kind}, 1, 'C', readonly=True)" for kind in ("int8", "float32", "float32"))


@kernel(f"void({_MAPPED}, float32[:, ::1], float32[:, ::1])")
def add_product(weights: Array, gains: Array, scales: Array, inputs: Array, out: Array) -> None:
    """Adds the matrix times each row of `inputs` to that row of `out`."""
    most = min(len(inputs), _ROWS_AT_ONCE)
    rounded, steps = np.empty((most, len(gains)), np.int16), np.empty(most, np.float32)
    sums = np.empty((most, len(scales) + STRIP), np.float32)
    for first in range(0, len(inputs), _ROWS_AT_ONCE):
        rows = min(most, len(inputs) - first)
        for row in range(rows):
            steps[row] = _round_row(inputs[first + row], gains, rounded[row])
        _add_rows(weights, scales, rounded[:rows], steps, sums, out[first:])
