"""The product that the kernels share: int8 weights times whole numbers, summed exactly in int32.

A *strip* is as many outputs as fill two vectors with their sums. A *panel* is some strips that lie interleaved, so
that one word reads them in a single sweep. The last panel may be half as wide. A sweep takes four bytes of input at a
time, and `arithmetic.py` has the instructions for each type of input.

The layout suits the CPU's vectors, and the sums are the same on every CPU.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamseg.models.arithmetic import INT32, SUMS, Arithmetic
from streamseg.models.jit import LANES

STRIP = 2 * LANES

_INDEX, _FLOATS = ir.IntType(64), ir.VectorType(ir.FloatType(), LANES)


def padded(outputs: int, panel: int) -> int:
    """How many outputs a packed matrix has, with `panel` strips to a panel."""
    return outputs + -outputs % (STRIP * max(1, panel // 2))


def pack(matrix: NDArray[Any], panel: int, arithmetic: type[Arithmetic]) -> NDArray[np.int8]:
    """[outputs, inputs], within ±127 -> the bytes of [panel, four bytes of input, strip, vector, lane]."""
    lacking = padded(len(matrix), panel) - len(matrix), -matrix.shape[1] % arithmetic.inputs
    rows = np.pad(matrix, [(0, count) for count in lacking]).astype(np.int8).clip(-127)
    strips = arithmetic.arrange(rows.reshape(len(rows) // STRIP, 2, LANES, -1, arithmetic.inputs).swapaxes(2, 3))
    panels = np.split(strips, range(panel, len(strips), panel))
    return np.concatenate([part.transpose(2, 0, 1, 3, 4).ravel() for part in panels]).view(np.int8)


def multiplier(words: int, panel: int, arithmetic: type[Arithmetic]) -> Any:
    """Makes `multiply(weights, inputs, sums, outputs)`: a packed matrix times the first `words` rows of inputs.

    `outputs` is the padded number, and `sums` gets a row of as many floats for each word. A row of inputs is read up
    to a multiple of four bytes. It is written as vector operations, since a plain loop takes several times as long.
    """

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
        arrays = (context.make_array(signature.args[n])(context, build, arguments[n]) for n in range(3))
        product = _Product(build, arithmetic(build), words, *arrays)
        first, stop = _INDEX(0), build.udiv(arguments[3], _INDEX(STRIP))
        for width in filter(None, (panel, panel // 2)):
            panels = build.udiv(build.sub(stop, first), _INDEX(width))
            with cgutils.for_range(build, panels) as loop:
                start = build.add(first, build.mul(loop.index, _INDEX(width)))
                if words == 1:
                    product.sum_strips(start, width, [_INDEX(strip) for strip in range(width)])
                else:  # the registers hold the sums of only one strip
                    with cgutils.for_range(build, _INDEX(width)) as inner:
                        product.sum_strips(start, width, [inner.index])
            first = build.add(first, build.mul(panels, _INDEX(width)))
        return context.get_dummy_value()

    def typed(typing: Any, weights: Any, inputs: Any, sums: Any, outputs: Any) -> Any:
        return types.void(weights, inputs, sums, types.int64), generate

    return intrinsic(typed)


class _Product(NamedTuple):
    """Writes the instructions of one product."""

    build: Any
    arithmetic: Arithmetic
    words: int
    weights: Any
    inputs: Any
    sums: Any

    def sum_strips(self, start: Any, width: int, strips: list[Any]) -> None:
        """Some strips of the panel that begins at strip `start`."""
        build, arithmetic = self.build, self.arithmetic
        length = build.add(build.extract_value(self.inputs.shape, 1), _INDEX(arithmetic.inputs - 1))
        steps = build.udiv(length, _INDEX(arithmetic.inputs))
        units = build.bitcast(self.weights.data, ir.ArrayType(SUMS, arithmetic.vectors).as_pointer())
        panel = build.gep(units, [build.mul(start, steps)])
        totals = [[(self._new_total(), self._new_total()) for _ in range(self.words)] for _ in strips]
        with cgutils.for_range(build, steps) as loop:
            values = [self._spread(word, loop.index) for word in range(self.words)]
            step = build.gep(panel, [build.mul(loop.index, _INDEX(width))])
            for strip, by_word in zip(strips, totals, strict=True):
                vectors = [build.load(build.gep(step, [strip, INT32(n)]), align=1) for n in range(arithmetic.vectors)]
                factors = arithmetic.factors(*vectors)
                for value, pointers in zip(values, by_word, strict=True):
                    for total, weights in zip(pointers, factors, strict=True):
                        build.store(arithmetic.add_products(build.load(total), weights, value), total)
        for strip, by_word in zip(strips, totals, strict=True):
            for word, pointers in enumerate(by_word):
                self._store(word, build.add(start, strip), arithmetic.sums(*map(build.load, pointers)))

    def _new_total(self) -> Any:
        return cgutils.alloca_once_value(self.build, SUMS(None))

    def _row(self, array: Any, word: int, element: Any) -> Any:
        offset = self.build.mul(self.build.extract_value(array.strides, 0), _INDEX(word))
        return cgutils.pointer_add(self.build, array.data, offset, element.as_pointer())

    def _spread(self, word: int, step: Any) -> Any:
        """Four bytes of input, in every lane."""
        build = self.build
        value = build.load(build.gep(self._row(self.inputs, word, INT32), [step]), align=1)
        first = build.insert_element(SUMS(None), value, INT32(0))
        return build.shuffle_vector(first, first, SUMS(None))

    def _store(self, word: int, strip: Any, sums: tuple[Any, Any]) -> None:
        build = self.build
        place = build.gep(self._row(self.sums, word, _FLOATS), [build.mul(strip, _INDEX(2))])
        for half, total in enumerate(sums):
            build.store(build.sitofp(total, _FLOATS), build.gep(place, [_INDEX(half)]), align=4)
