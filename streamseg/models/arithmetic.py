"""The vector instructions at the heart of a matrix product (matrices.py), for each type of input."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from streamseg.models.jit import CPU_FEATURES, LANES

INT32 = ir.IntType(32)
SUMS = ir.VectorType(INT32, LANES)
LARGEST_BYTE = 128  # two products of such inputs still fit an int16, in which AVX2 adds them

_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)
_PAIRS, _WIDE_PAIRS = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))


class Arithmetic(ABC):
    """Writes the instructions for one strip and four bytes of input. Every vector is passed as SUMS."""

    inputs: int  # in those four bytes
    vectors: int  # that hold the strip's weights for them

    def __init__(self, build: Any) -> None:
        self.build = build

    @staticmethod
    def arrange(weights: NDArray[np.int8]) -> NDArray[Any]:
        """[strip, its half, step, lane, input] -> the same with vectors in place of halves."""
        return weights

    def factors(self, *vectors: Any) -> tuple[Any, ...]:
        """What the inputs are multiplied by, for each of the strip's two totals."""
        return vectors

    @abstractmethod
    def add_products(self, total: Any, weights: Any, inputs: Any) -> Any: ...

    def sums(self, first: Any, second: Any) -> tuple[Any, Any]:
        """Those of the strip's halves, from its totals."""
        return first, second

    def _add_pairs(self, total: Any, left: Any, right: Any) -> Any:
        """LLVM turns this into each CPU's instruction that multiplies int16s and adds them in pairs."""
        build = self.build
        left, right = (build.sext(build.bitcast(vector, _PAIRS), _WIDE_PAIRS) for vector in (left, right))
        products = build.mul(left, right)
        even, odd = (build.shuffle_vector(products, products, SUMS([*range(n, 2 * LANES, 2)])) for n in (0, 1))
        return build.add(total, build.add(even, odd))


class Int16s(Arithmetic):
    """Widening each weight to int16 would take longer than the product. So two outputs share each int16, as
    `256 * high + low`. One total is the sum for that, and the other the sum for `high` alone. The sum for `low` is
    their difference, which comes out exact even where the first total has wrapped around."""

    inputs, vectors = 2, 1

    @staticmethod
    def arrange(weights: NDArray[np.int8]) -> NDArray[Any]:
        return 256 * weights[:, 1:].astype(np.int16) + weights[:, :1]

    def factors(self, *vectors: Any) -> tuple[Any, ...]:
        both = self.build.bitcast(vectors[0], _PAIRS)
        return both, self.build.ashr(self.build.add(both, _PAIRS(128)), _PAIRS(8))

    def add_products(self, total: Any, weights: Any, inputs: Any) -> Any:
        return self._add_pairs(total, weights, inputs)

    def sums(self, first: Any, second: Any) -> tuple[Any, Any]:
        return self.build.sub(first, self.build.shl(second, SUMS(8))), second


class Bytes(Arithmetic):
    """Inputs from 0 to LARGEST_BYTE, which take half the instructions or fewer."""

    inputs, vectors = 4, 2

    def add_products(self, total: Any, weights: Any, inputs: Any) -> Any:
        factors = [self.build.bitcast(vector, _BYTES) for vector in (inputs, weights)]  # x86 takes the unsigned first
        if ("+avx512vnni" if LANES == 16 else "+avxvnni") in CPU_FEATURES:
            return self._call(f"avx512.vpdpbusd.{32 * LANES}", SUMS, total, *factors)
        if "+avx2" in CPU_FEATURES:
            pairs = self._call("avx512.pmaddubs.w.512" if LANES == 16 else "avx2.pmadd.ub.sw", _PAIRS, *factors)
        else:
            pairs = self._portable_pairs(weights, inputs)
        return self._add_pairs(total, pairs, _PAIRS(1))

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.build.call(cgutils.get_or_insert_function(self.build.module, kind, f"llvm.x86.{name}"), arguments)

    def _portable_pairs(self, weights: Any, inputs: Any) -> Any:
        build, eight = self.build, _PAIRS(8)
        weights, inputs = build.bitcast(weights, _PAIRS), build.bitcast(inputs, _PAIRS)
        low = build.mul(build.ashr(build.shl(weights, eight), eight), build.and_(inputs, _PAIRS(0xFF)))
        return build.add(low, build.mul(build.ashr(weights, eight), build.lshr(inputs, eight)))
