"""The product that the kernels share: int8 weights times int16 activations, summed exactly in int32."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

LANES = 16  # a block of outputs is a multiple of this


def pack(matrix: NDArray[Any], block: int) -> NDArray[Any]:
    """[outputs, inputs] -> [block, input pair, output in block, 2], the order in which a multiplier reads."""
    padded = np.pad(matrix, ((0, -len(matrix) % block), (0, 0)))
    return padded.reshape(-1, block, matrix.shape[1] // 2, 2).transpose(0, 2, 1, 3).ravel()


def block_multiplier(words: int, block: int) -> Any:
    """Makes `multiply(weights, inputs, sums)`: one packed block times the inputs of `words` words, a row each.

    It is written as portable vector operations, which LLVM turns into each CPU's multiply-and-add-pairs
    instruction. The same sum as a plain loop takes three times as long.
    """
    int32, index = ir.IntType(32), ir.IntType(64)
    lanes, wide = ir.VectorType(int32, LANES), ir.VectorType(int32, 2 * LANES)
    weight_vector, input_vector = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (8, 16))
    columns = range(block // LANES)

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
        weights, inputs, sums = (
            context.make_array(kind)(context, build, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def row_of(array: Any, word: int, element: Any) -> Any:
            offset = build.mul(build.extract_value(array.strides, 0), index(word))
            return cgutils.pointer_add(build, array.data, offset, element.as_pointer())

        def spread(word: int, pair: Any) -> Any:
            value = build.load(build.gep(row_of(inputs, word, int32), [pair]), align=2)
            first = build.insert_element(lanes(None), value, int32(0))
            return build.sext(build.bitcast(build.shuffle_vector(first, first, lanes(None)), input_vector), wide)

        vectors = build.bitcast(weights.data, weight_vector.as_pointer())
        totals = [[cgutils.alloca_once_value(build, lanes(None)) for _ in range(words)] for _ in columns]
        with cgutils.for_range(build, build.lshr(build.extract_value(inputs.shape, 1), index(1))) as loop:
            pairs = [spread(word, loop.index) for word in range(words)]
            row = build.gep(vectors, [build.mul(loop.index, index(len(columns)))])
            for column in columns:
                widened = build.sext(build.load(build.gep(row, [index(column)]), align=1), wide)
                for pair, total in zip(pairs, totals[column], strict=True):
                    products = build.mul(widened, pair)
                    even, odd = (
                        build.shuffle_vector(products, products, lanes([*range(n, 2 * LANES, 2)])) for n in (0, 1)
                    )
                    build.store(build.add(build.load(total), build.add(even, odd)), total)
        for column in columns:
            for word, total in enumerate(totals[column]):
                build.store(build.load(total), build.gep(row_of(sums, word, lanes), [index(column)]), align=4)
        return context.get_dummy_value()

    return intrinsic(lambda typing, weights, inputs, sums: (types.void(weights, inputs, sums), generate))
