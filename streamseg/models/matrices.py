"""The product that the kernels share: int8 weights times int16 activations, summed exactly in int32.

A CPU multiplies int16 pairs, and widening each weight to int16 would take longer than the product. So two outputs
share each int16, as `256 * high + low`. One product gives the sum for that, and another the sum for `high` alone.
The sum for `low` is their difference, which comes out exact even where the first sum has wrapped around.

A *strip* is as many outputs as fill one vector with their weights for a pair of inputs. A *panel* is some strips
that lie interleaved, so that one word reads them in a single sweep. The last panel may be half as wide.
The layout suits the CPU's vectors, and the sums are the same on every CPU.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamseg.models.jit import LANES

STRIP = 2 * LANES

_INT32, _INDEX = ir.IntType(32), ir.IntType(64)
_SUMS, _FLOATS = ir.VectorType(_INT32, LANES), ir.VectorType(ir.FloatType(), LANES)
_PAIRS, _WIDE_PAIRS = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))


def padded(outputs: int, panel: int) -> int:
    """How many outputs a packed matrix has, with `panel` strips to a panel."""
    return outputs + -outputs % (STRIP * max(1, panel // 2))


def pack(matrix: NDArray[Any], panel: int) -> NDArray[np.int8]:
    """[outputs, inputs], within ±127 -> the bytes of [panel, input pair, strip, lane, 2]. `inputs` must be even."""
    rows = np.pad(matrix, ((0, padded(len(matrix), panel) - len(matrix)), (0, 0))).astype(np.int16).clip(-127)
    low, high = rows.reshape(-1, 2, LANES, matrix.shape[1] // 2, 2).swapaxes(0, 1)
    strips = 256 * high + low
    panels = np.split(strips, range(panel, len(strips), panel))
    return np.concatenate([part.transpose(2, 0, 1, 3).ravel() for part in panels]).view(np.int8)


def multiplier(words: int, panel: int) -> Any:
    """Makes `multiply(weights, inputs, sums, outputs)`: a packed matrix times the first `words` rows of inputs.

    `outputs` is the padded number, and `sums` gets a row of as many floats for each word. It is written as portable
    vector operations, which LLVM turns into each CPU's multiply-and-add-pairs instruction. A plain loop takes several
    times as long.
    """

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
        arrays = (context.make_array(signature.args[n])(context, build, arguments[n]) for n in range(3))
        product, first, stop = _Product(build, words, *arrays), _INDEX(0), build.udiv(arguments[3], _INDEX(STRIP))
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
    words: int
    weights: Any
    inputs: Any
    sums: Any

    def sum_strips(self, start: Any, width: int, strips: list[Any]) -> None:
        """Some strips of the panel that begins at strip `start`."""
        build = self.build
        pairs = build.lshr(build.extract_value(self.inputs.shape, 1), _INDEX(1))
        panel = build.gep(build.bitcast(self.weights.data, _PAIRS.as_pointer()), [build.mul(start, pairs)])
        totals = [[(self._new_total(), self._new_total()) for _ in range(self.words)] for _ in strips]
        with cgutils.for_range(build, pairs) as loop:
            values = [self._spread(word, loop.index) for word in range(self.words)]
            vectors = build.gep(panel, [build.mul(loop.index, _INDEX(width))])
            for strip, by_word in zip(strips, totals, strict=True):
                both = build.load(build.gep(vectors, [strip]), align=1)
                high = build.ashr(build.add(both, _PAIRS(128)), _PAIRS(8))
                for value, (both_total, high_total) in zip(values, by_word, strict=True):
                    self._add_pairs(both_total, both, value)
                    self._add_pairs(high_total, high, value)
        for strip, by_word in zip(strips, totals, strict=True):
            for word, pointers in enumerate(by_word):
                self._store(word, build.add(start, strip), *map(build.load, pointers))

    def _new_total(self) -> Any:
        return cgutils.alloca_once_value(self.build, _SUMS(None))

    def _row(self, array: Any, word: int, element: Any) -> Any:
        offset = self.build.mul(self.build.extract_value(array.strides, 0), _INDEX(word))
        return cgutils.pointer_add(self.build, array.data, offset, element.as_pointer())

    def _spread(self, word: int, pair: Any) -> Any:
        """A pair of inputs, in every lane."""
        build = self.build
        value = build.load(build.gep(self._row(self.inputs, word, _INT32), [pair]), align=2)
        first = build.insert_element(_SUMS(None), value, _INT32(0))
        return build.bitcast(build.shuffle_vector(first, first, _SUMS(None)), _PAIRS)

    def _add_pairs(self, total: Any, left: Any, right: Any) -> None:
        build = self.build
        products = build.mul(build.sext(left, _WIDE_PAIRS), build.sext(right, _WIDE_PAIRS))
        even, odd = (build.shuffle_vector(products, products, _SUMS([*range(n, 2 * LANES, 2)])) for n in (0, 1))
        build.store(build.add(build.load(total), build.add(even, odd)), total)

    def _store(self, word: int, strip: Any, both: Any, high: Any) -> None:
        build = self.build
        place = build.gep(self._row(self.sums, word, _FLOATS), [build.mul(strip, _INDEX(2))])
        for half, total in enumerate([build.sub(both, build.shl(high, _SUMS(8))), high]):
            build.store(build.sitofp(total, _FLOATS), build.gep(place, [_INDEX(half)]), align=4)
