"""One step of the recurrent network: int8 weights times int16 activations, summed exactly in int32.

code     bits 0-15 word, 16-30 suffix, 32-39 pause, 40-47 duration
table    [rows, width] embeddings
weights  every matrix in order of use, each in the layout of `pack`
floats   a scale per table row, then for each matrix a scale and a bias per output
sizes    the first table row of durations, repeats, suffixes and words; the head's width; each layer's width
state    each layer's activations, then the word and suffix of the latest words
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamseg.models.jit import helper, kernel

Array = NDArray[Any]

LANES = 16
BLOCK = 6 * LANES  # outputs summed at once: their accumulators just fit AVX2's registers
STATE_SCALE = 16384  # int16 steps per unit, for values within 1
WIDE_SCALE = 4096  # for embeddings and the head, whose values stay within WIDE_RANGE
WIDE_RANGE = 7.0
_LAYERS_AT = 5


def pack(matrix: Array) -> Array:
    """[outputs, inputs] -> [block, input pair, output in block, 2], the order in which the kernel reads."""
    padded = np.pad(matrix, ((0, -len(matrix) % BLOCK), (0, 0)))
    return padded.reshape(-1, BLOCK, matrix.shape[1] // 2, 2).transpose(0, 2, 1, 3).ravel()


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_block(typing: Any, weights: Any, inputs: Any, sums: Any) -> Any:
    """sums[:BLOCK] = one packed block times the inputs.

    Written as portable vector operations, which LLVM turns into each CPU's multiply-and-add-pairs
    instruction. The same sum as a plain loop takes three times as long.
    """
    int32 = ir.IntType(32)
    lanes, wide = ir.VectorType(int32, LANES), ir.VectorType(int32, 2 * LANES)
    weight_vector, input_vector = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (8, 16))

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
        weight_array, input_array, sum_array = (
            context.make_array(kind)(context, build, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vectors = build.bitcast(weight_array.data, weight_vector.as_pointer())
        pairs = build.bitcast(input_array.data, int32.as_pointer())
        index = input_array.nitems.type
        totals = [cgutils.alloca_once_value(build, lanes(None)) for _ in range(BLOCK // LANES)]
        with cgutils.for_range(build, build.lshr(input_array.nitems, index(1))) as loop:
            pair = build.insert_element(lanes(None), build.load(build.gep(pairs, [loop.index]), align=2), int32(0))
            spread = build.sext(build.bitcast(build.shuffle_vector(pair, pair, lanes(None)), input_vector), wide)
            row = build.gep(vectors, [build.mul(loop.index, index(len(totals)))])
            for column, total in enumerate(totals):
                products = build.mul(build.sext(build.load(build.gep(row, [index(column)]), align=1), wide), spread)
                even, odd = (
                    build.shuffle_vector(products, products, lanes(list(range(n, 2 * LANES, 2)))) for n in (0, 1)
                )
                build.store(build.add(build.load(total), build.add(even, odd)), total)
        targets = build.bitcast(sum_array.data, lanes.as_pointer())
        for column, total in enumerate(totals):
            build.store(build.load(total), build.gep(targets, [index(column)]), align=4)
        return context.get_dummy_value()

    return types.void(weights, inputs, sums), generate


@helper
def _affine(weights: Array, floats: Array, inputs: Array, out: Array, sums: Array) -> tuple[Array, Array]:
    """Applies the next matrix, and returns the weights and floats that follow it."""
    size, used = len(out), 0
    for first in range(0, size, BLOCK):
        _multiply_block(weights[used:], inputs, sums[first:])
        used += BLOCK * len(inputs)
    biases = floats[size:]
    for i in range(size):
        out[i] = np.float32(sums[i]) * floats[i] + biases[i]
    return weights[used:], floats[2 * size :]


@helper
def _tanh(x: Any) -> Any:
    # A Padé approximant, within 1e-4: unlike the library's tanh, it runs in vector registers.
    x = min(max(x, np.float32(-4.9)), np.float32(4.9))
    s = x * x
    above = x * (np.float32(135135) + s * (np.float32(17325) + s * (np.float32(378) + s)))
    return above / (np.float32(135135) + s * (np.float32(62370) + s * (np.float32(3150) + s * np.float32(28))))


@helper
def _sigmoid(x: Any) -> Any:
    return np.float32(0.5) + np.float32(0.5) * _tanh(np.float32(0.5) * x)


@helper
def _widen(values: Array, low: float, out: Array) -> None:
    for i in range(len(out)):
        value = min(max(values[i], np.float32(low)), np.float32(WIDE_RANGE))
        out[i] = np.int32(np.rint(value * np.float32(WIDE_SCALE)))


@helper
def _remember(latest: Array, word: int, suffix: int) -> int:
    """Adds a word to the latest ones, and returns how far back it last stood, or 0."""
    distance = 0
    for i in range(len(latest) - 2, -1, -2):
        if word != 0 and latest[i] == np.int16(word) and latest[i + 1] == suffix:
            distance = i // 2 + 1
        latest[i], latest[i + 1] = (latest[i - 2], latest[i - 1]) if i else (np.int16(word), np.int16(suffix))
    return distance


@helper
def _update(hidden: Array, fresh: Array, kept: Array) -> None:
    """The GRU's gates, in torch's order: reset, update, candidate."""
    size = len(hidden)
    for i in range(2 * size):
        fresh[i] = _sigmoid(fresh[i] + kept[i])
    keep, fresh_candidate, kept_candidate = fresh[size:], fresh[2 * size :], kept[2 * size :]
    for i in range(size):
        candidate = _tanh(fresh_candidate[i] + fresh[i] * kept_candidate[i]) * np.float32(STATE_SCALE)
        hidden[i] = np.int32(np.rint(candidate + keep[i] * (np.float32(hidden[i]) - candidate)))


@helper
def _forward(
    table: Array, weights: Array, floats: Array, sizes: Array, state: Array, row: Array, code: int, scratch: Array
) -> None:
    part = len(scratch) // 4
    sums, fresh = scratch[:part], scratch[part : 2 * part].view(np.float32)
    kept, narrow = scratch[2 * part : 3 * part].view(np.float32), scratch[3 * part :].view(np.int16)
    layers, width = sizes[_LAYERS_AT:], table.shape[1]
    units = 0
    for size in layers:
        units += size

    word, suffix = code & 0xFFFF, code >> 16 & 0x7FFF
    repeat = _remember(state[units:], word, suffix)
    for i in range(width):
        fresh[i] = 0
    for entry in (code >> 32 & 0xFF, sizes[0] + (code >> 40), sizes[1] + repeat, sizes[2] + suffix, sizes[3] + word):
        embedding, scale = table[entry], floats[entry]
        for i in range(width):
            fresh[i] += np.float32(embedding[i]) * scale
    inputs = narrow[:width]
    _widen(fresh, -WIDE_RANGE, inputs)

    floats, first = floats[len(table) :], 0
    for size in layers:
        hidden = state[first : first + size]
        weights, floats = _affine(weights, floats, inputs, fresh[: 3 * size], sums)
        weights, floats = _affine(weights, floats, hidden, kept[: 3 * size], sums)
        _update(hidden, fresh, kept)
        inputs, first = hidden, first + size

    head = narrow[: sizes[4]]
    weights, floats = _affine(weights, floats, state[:units], fresh[: len(head)], sums)
    _widen(fresh, 0.0, head)
    _affine(weights, floats, head, row, sums)
    for i in range(len(row)):
        row[i] = _sigmoid(row[i])


@helper
def _scratch_size(table: Array, sizes: Array) -> int:
    widest = table.shape[1]
    for size in sizes[_LAYERS_AT - 1 :]:
        widest = max(widest, size)
    return int(4 * (3 * widest + BLOCK))


_SHARED = "int8[:, ::1], int8[::1], float32[::1], int64[::1], int16[::1], float32[::1]"


@kernel(f"void({_SHARED}, int64)")
def step(table: Array, weights: Array, floats: Array, sizes: Array, state: Array, row: Array, code: int) -> None:
    _forward(table, weights, floats, sizes, state, row, code, np.empty(_scratch_size(table, sizes), np.int32))


@kernel(f"void({_SHARED}, int64[::1])")
def run(table: Array, weights: Array, floats: Array, sizes: Array, state: Array, rows: Array, codes: Array) -> None:
    size = len(rows) // len(codes)
    for i in range(len(codes)):
        step(table, weights, floats, sizes, state, rows[i * size : (i + 1) * size], codes[i])
