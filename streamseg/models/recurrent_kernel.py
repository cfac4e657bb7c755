"""One step of the recurrent network: int8 weights times activations that are rounded to bytes.

code     bits 0-17 word, 18-31 suffix, 32-35 pause, 36-39 duration, 40-59 writing; 0 is the padding
         that ends a turn
table    [rows, width] embeddings
weights  every matrix in order of use, each in the layout of `matrices.pack`
floats   a scale per table row, then for each matrix its outputs' scales, sums for an input of zeros and biases,
         then the activations that a turn starts with
sizes    the first table row of durations, repeats, writing, suffixes and words; the words for which a mark is
         remembered; the most inputs or outputs of any matrix; the widths of all layers together, of the head,
         and of each layer
state    each layer's activations, then the word and suffix of the latest words, then how much longer a mark
         is remembered
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.models.activations import sigmoid, tanh
from streamseg.models.arithmetic import LARGEST_BYTE, Bytes
from streamseg.models.jit import free_gil, helper, kernel, on_stack, take_gil
from streamseg.models.matrices import STRIP, multiplier

Array = NDArray[Any]

PANEL = 6  # strips whose sums, for one word, keep the multipliers busy and just fit AVX2's registers
HALF_PANEL = PANEL // 2 * STRIP  # a packed matrix has a multiple of so many outputs
GROUP = 4  # words that share one reading of a matrix, where they need not wait for each other
LONG_RUN = 256  # more words than this are read without the GIL
STATE_SCALE = 16384  # int16 steps per unit. Only the products take bytes, so their rounding does not build up.
WIDE_RANGE = 7.0  # of embeddings and the head
SIGNED_ZERO = LARGEST_BYTE // 2  # the byte for 0, in all activations but the head's, which are never negative
_STATE_STEP = STATE_SCALE // SIGNED_ZERO
_MEMORY_AT, _WIDTH_AT, _UNITS_AT, _HEAD_AT, _LAYERS_AT = range(5, 10)

_multiply_one, _multiply_group = multiplier(1, PANEL, Bytes), multiplier(GROUP, PANEL, Bytes)


@helper
def _affine(weights: Array, floats: Array, inputs: Array, steps: Array, size: int, out: Array) -> tuple[Array, Array]:
    """Applies the next matrix to each row of inputs, and returns the weights and floats that follow it."""
    words, outputs = len(inputs), size + -size % HALF_PANEL
    at_zero, biases = floats[size:], floats[2 * size :]
    if words == GROUP:
        _multiply_group(weights, inputs, out, outputs)
    for word in range(words):
        if words != GROUP:
            _multiply_one(weights, inputs[word:], out[word:], outputs)
        step = steps[word]
        for i in range(size):
            out[word, i] = (out[word, i] - at_zero[i]) * floats[i] * step + biases[i]
    return weights[outputs * (inputs.shape[1] + -inputs.shape[1] % 4) :], biases[size:]


@helper
def _round(values: Array, size: int, zero: np.int64, out: Array) -> Any:
    """Fills the bytes' range, in which `zero` stands for 0, and returns the size of one step.

    Numba would compile this anew for each plain constant that is given as `zero`.
    """
    low, largest = np.float32(-WIDE_RANGE if zero else 0), np.int32(0)
    for i in range(size):
        values[i] = value = min(max(values[i], low), np.float32(WIDE_RANGE))
        # As bits, which order like the floats and compare in vector registers.
        largest = max(largest, np.int32(np.float32(abs(value)).view(np.int32)))
    step = max(np.int32(largest).view(np.float32), np.float32(1e-30)) / np.float32(LARGEST_BYTE - zero)
    inverse = np.float32(1) / step
    for i in range(size):
        out[i] = np.int32(np.rint(values[i] * inverse) + np.float32(zero))
    return step


@helper
def _round_state(hidden: Array, out: Array) -> None:
    for i in range(len(hidden)):
        out[i] = (hidden[i] + STATE_SCALE + _STATE_STEP // 2) // _STATE_STEP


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
        fresh[i] = sigmoid(fresh[i] + kept[i])
    keep, fresh_candidate, kept_candidate = fresh[size:], fresh[2 * size :], kept[2 * size :]
    for i in range(size):
        candidate = tanh(fresh_candidate[i] + fresh[i] * kept_candidate[i]) * np.float32(STATE_SCALE)
        hidden[i] = np.int32(np.rint(candidate + keep[i] * (np.float32(hidden[i]) - candidate)))


@helper
def _restart(hidden: Array, initial: Array) -> None:
    for i in range(len(hidden)):
        hidden[i] = np.int32(initial[i])


@helper
def _add_row(table: Array, floats: Array, entry: int, total: Array) -> None:
    embedding, scale = table[entry], floats[entry]
    for i in range(len(embedding)):
        total[i] += np.float32(embedding[i]) * scale


@helper
def _embed(table: Array, floats: Array, sizes: Array, memory: Array, code: int, total: Array) -> None:
    word, suffix = code & 0x3FFFF, code >> 18 & 0x3FFF
    repeat = _remember(memory[:-1], word, suffix)
    for i in range(table.shape[1]):
        total[i] = 0
    pause, duration = code >> 32 & 0xF, code >> 36 & 0xF
    for entry in (pause, sizes[0] + duration, sizes[1] + repeat, sizes[3] + suffix, sizes[4] + word):
        _add_row(table, floats, entry, total)
    for feature in range(5):
        value = code >> (40 + 4 * feature) & 0xF if feature < 4 else np.int64(memory[-1] > 0)
        if value:
            _add_row(table, floats, sizes[2] + 16 * feature + value, total)
    if code:
        memory[-1] = sizes[_MEMORY_AT] if code >> 56 else max(memory[-1] - 1, 0)
    for i in range(0 if code else len(memory) - 1):
        memory[i] = 0


@kernel(
    "void(int8[:, ::1], int8[::1], float32[::1], int64[::1], int64[::1], int16[::1], float32[::1], int64)",
    allocates=False,
)
def read(
    table: Array, weights: Array, floats: Array, sizes: Array, codes: Array, state: Array, rows: Array, code: int
) -> None:
    """Fills a row for each of `codes`, or if there are none, for `code`. A second kernel would double the compiling.

    Up to GROUP words go layer by layer: only the hidden matrices need them one at a time. After padding, the next
    turn starts.
    """
    head, units, width, count = sizes[_HEAD_AT], sizes[_UNITS_AT], sizes[_WIDTH_AT], len(codes) or 1
    row_size, memory, initial = len(rows) // count, state[units:], floats[len(floats) - units :]
    thread = free_gil() if count > LONG_RUN else 0
    fresh, kept = on_stack(GROUP, width, np.float32), on_stack(1, width, np.float32)
    values, outputs = on_stack(GROUP, width, np.uint8), on_stack(GROUP, width, np.uint8)
    steps, state_steps = on_stack(1, GROUP, np.float32)[0], on_stack(1, GROUP, np.float32)[0]
    for word in range(GROUP):
        state_steps[word] = 1 / SIGNED_ZERO
    for start in range(0, count, GROUP):
        words = GROUP if start + GROUP <= count else count - start
        for word in range(words):
            _embed(table, floats, sizes, memory, codes[start + word] if len(codes) else code, fresh[word])
            steps[word] = _round(fresh[word], table.shape[1], np.int64(SIGNED_ZERO), values[word])

        unused, inputs, first = (weights, floats[len(table) :]), values[:words, : table.shape[1]], 0
        for size in sizes[_LAYERS_AT:]:
            hidden = state[first : first + size]
            input_steps = state_steps if first else steps
            unused = after = _affine(*unused, inputs, input_steps, 3 * size, fresh)
            for word in range(words):
                _round_state(hidden, values[0])
                after = _affine(*unused, values[:1, :size], state_steps, 3 * size, kept)
                _update(hidden, fresh[word], kept[0])
                _round_state(hidden, outputs[word, first:])
                if not (codes[start + word] if len(codes) else code):
                    _restart(hidden, initial[first:])
            unused, inputs, first = after, outputs[:words, first : first + size], first + size

        unused = _affine(*unused, outputs[:words, :units], state_steps, head, fresh)
        for word in range(words):
            steps[word] = _round(fresh[word], head, np.int64(0), values[word])
        _affine(*unused, values[:words, :head], steps, row_size, fresh)
        for word in range(words):
            row = rows[(start + word) * row_size :]
            for i in range(row_size):
                row[i] = sigmoid(fresh[word, i])
    if thread:
        take_gil(thread)
