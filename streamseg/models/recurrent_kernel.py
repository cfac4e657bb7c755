"""One step of the recurrent network: int8 weights times int16 activations, summed exactly in int32.

code     bits 0-17 word, 18-31 suffix, 32-35 pause, 36-39 duration, 40-59 writing
table    [rows, width] embeddings
weights  every matrix in order of use, each in the layout of `matrices.pack`
floats   a scale per table row, then for each matrix a scale and a bias per output
sizes    the first table row of durations, repeats, writing, suffixes and words; the words for which a mark is
         remembered; the head's width; each layer's width
state    each layer's activations, then the word and suffix of the latest words, then how much longer a mark
         is remembered
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.models.jit import helper, kernel
from streamseg.models.matrices import LANES, block_multiplier

Array = NDArray[Any]

BLOCK = 6 * LANES  # outputs summed at once: for one word, their accumulators just fit AVX2's registers
GROUP = 4  # words that share one reading of a matrix, where they need not wait for each other
STATE_SCALE = 16384  # int16 steps per unit, for values within 1
WIDE_SCALE = 4096  # for embeddings and the head, whose values stay within WIDE_RANGE
WIDE_RANGE = 7.0
_MEMORY_AT, _LAYERS_AT = 5, 7

_multiply_one, _multiply_group = block_multiplier(1, BLOCK), block_multiplier(GROUP, BLOCK)


@helper
def _affine(weights: Array, floats: Array, inputs: Array, size: int, out: Array, sums: Array) -> tuple[Array, Array]:
    """Applies the next matrix to each row of inputs, and returns the weights and floats that follow it."""
    words, used = len(inputs), 0
    for first in range(0, size, BLOCK):
        if words == GROUP:
            _multiply_group(weights[used:], inputs, sums[:, first:])
        else:
            for word in range(words):
                _multiply_one(weights[used:], inputs[word:], sums[word:, first:])
        used += BLOCK * inputs.shape[1]
    biases = floats[size:]
    for word in range(words):
        totals, results = sums[word], out[word]
        for i in range(size):
            results[i] = np.float32(totals[i]) * floats[i] + biases[i]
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
def _update(hidden: Array, fresh: Array, kept: Array, out: Array) -> None:
    """The GRU's gates, in torch's order: reset, update, candidate."""
    size = len(hidden)
    for i in range(2 * size):
        fresh[i] = _sigmoid(fresh[i] + kept[i])
    keep, fresh_candidate, kept_candidate = fresh[size:], fresh[2 * size :], kept[2 * size :]
    for i in range(size):
        candidate = _tanh(fresh_candidate[i] + fresh[i] * kept_candidate[i]) * np.float32(STATE_SCALE)
        hidden[i] = out[i] = np.int32(np.rint(candidate + keep[i] * (np.float32(hidden[i]) - candidate)))


@helper
def _add_row(table: Array, floats: Array, entry: int, total: Array) -> None:
    embedding, scale = table[entry], floats[entry]
    for i in range(len(embedding)):
        total[i] += np.float32(embedding[i]) * scale


@helper
def _embed(table: Array, floats: Array, sizes: Array, memory: Array, code: int, total: Array, out: Array) -> None:
    word, suffix = code & 0x3FFFF, code >> 18 & 0x3FFF
    repeat = _remember(memory[:-1], word, suffix)
    for i in range(len(out)):
        total[i] = 0
    pause, duration = code >> 32 & 0xF, code >> 36 & 0xF
    for entry in (pause, sizes[0] + duration, sizes[1] + repeat, sizes[3] + suffix, sizes[4] + word):
        _add_row(table, floats, entry, total)
    for feature in range(5):
        value = code >> (40 + 4 * feature) & 0xF if feature < 4 else np.int64(memory[-1] > 0)
        if value:
            _add_row(table, floats, sizes[2] + 16 * feature + value, total)
    if word != 0:  # padding is no word
        memory[-1] = sizes[_MEMORY_AT] if code >> 56 else max(memory[-1] - 1, 0)
    _widen(total, -WIDE_RANGE, out)


@helper
def _forward(
    table: Array, weights: Array, floats: Array, sizes: Array, state: Array, rows: Array, codes: Any, scratch: Array
) -> None:
    """Up to GROUP words, layer by layer: only the hidden matrices need the words one at a time."""
    words, layers, head = len(codes), sizes[_LAYERS_AT:], sizes[_LAYERS_AT - 1]
    sums, fresh, kept = scratch[0], scratch[1].view(np.float32), scratch[2].view(np.float32)
    narrow, outputs = scratch[3].view(np.int16), scratch[4].view(np.int16)
    units = layers.sum()
    for word in range(words):
        _embed(table, floats, sizes, state[units:], codes[word], fresh[0], narrow[word][: table.shape[1]])

    floats, inputs, first = floats[len(table) :], narrow[:words, : table.shape[1]], 0
    for size in layers:
        hidden = state[first : first + size]
        after = _affine(weights, floats, inputs, 3 * size, fresh, sums)
        weights, floats = after
        for word in range(words):
            after = _affine(weights, floats, state[None, first : first + size], 3 * size, kept, sums)
            _update(hidden, fresh[word], kept[0], outputs[word][first:])
        weights, floats = after
        inputs, first = outputs[:words, first : first + size], first + size

    weights, floats = _affine(weights, floats, outputs[:words, :units], head, fresh, sums)
    for word in range(words):
        _widen(fresh[word], 0.0, narrow[word][:head])
    size = len(rows) // words
    _affine(weights, floats, narrow[:words, :head], size, fresh, sums)
    for word in range(words):
        row, logits = rows[word * size :], fresh[word]
        for i in range(size):
            row[i] = _sigmoid(logits[i])


@helper
def _scratch_width(table: Array, sizes: Array) -> int:
    widest = table.shape[1]
    for size in sizes[_LAYERS_AT - 1 :]:
        widest = max(widest, size)
    return int(3 * widest + BLOCK)


_SHARED = "int8[:, ::1], int8[::1], float32[::1], int64[::1], int16[::1], float32[::1]"


@kernel(f"void({_SHARED}, int64[::1], int64[::1])")
def run(
    table: Array, weights: Array, floats: Array, sizes: Array, states: Array, rows: Array, codes: Array, counts: Array
) -> None:
    """Several streams, whose states, rows and codes lie end to end. `counts` gives each one's words."""
    scratch = np.empty((5, GROUP, _scratch_width(table, sizes)), np.int32)
    state_size, row_size, stop = len(states) // max(1, len(counts)), len(rows) // max(1, len(codes)), 0
    for stream, count in enumerate(counts):
        state, stop = states[stream * state_size : (stream + 1) * state_size], stop + count
        for i in range(stop - count, stop, GROUP):
            end = min(i + GROUP, stop)
            _forward(table, weights, floats, sizes, state, rows[i * row_size : end * row_size], codes[i:end], scratch)


@kernel(f"void({_SHARED}, int64)")
def step(table: Array, weights: Array, floats: Array, sizes: Array, state: Array, row: Array, code: int) -> None:
    _forward(
        table, weights, floats, sizes, state, row, (code,), np.empty((5, 1, _scratch_width(table, sizes)), np.int32)
    )
