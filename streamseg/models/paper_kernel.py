"""The network of Gavaldà, Zechner and Aist (1997), and the tagger that feeds it.

Inputs are 0.9 or 0.1, so a window is given as the few `active` inputs that are 0.9 (-1 is none).

code     one or two tokens of 31 bits: word (15), suffix (10), given tag + 1 (6)
tagger   [rows, tags] perceptron weights: last tag | tag before it | suffix | word | last word
inputs   per word of the vocabulary: its trigger's input within a block, or -1
hidden   [h, c * W + 1] weights, the bias last
output   [h + 1] weights, the bias last
layout   see the indices below
state    the latest tokens, newest first, then how many tokens each of the latest words had
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.models.jit import helper, kernel

Array = NDArray[Any]

ON, OFF = 0.9, 0.1
TOKEN_BITS, WORD_BITS, SUFFIX_BITS = 31, 15, 10
MAX_TAGS, SUFFIXES, MAX_WINDOW = 62, 1 << SUFFIX_BITS, 8
FIRST_SUFFIX_ROW = 2 * (MAX_TAGS + 1)
FIRST_WORD_ROW = FIRST_SUFFIX_ROW + SUFFIXES

# The layout array: W, c, whether tags are inputs, the inputs for a repeat and for a phrasal "and" (or -1),
# the number of "and" in the vocabulary, and where in a row the scores go.
WINDOW, BLOCK, USES_TAGS, REPEAT_INPUT, AND_INPUT, AND_WORD = range(6)
# A token in the state: its active inputs, then its tag + 1, word and suffix.
ACTIVE = 4
TAG, WORD, SUFFIX, TOKEN_SIZE = range(ACTIVE, ACTIVE + 4)
TOKENS = 3 * MAX_WINDOW // 2
SIZES_AT = TOKENS * TOKEN_SIZE


def dummy_state() -> Array:
    """The padding at a turn's start: tokens with every input off."""
    token = [-1] * ACTIVE + [0] * (TOKEN_SIZE - ACTIVE)
    return np.array(token * TOKENS + [0] * (MAX_WINDOW // 2), np.int16)


@helper
def tagger_rows(state: Array, word: int, suffix: int, words: int) -> tuple[int, int, int, int, int]:
    last_word = FIRST_WORD_ROW + words + state[WORD]
    return (
        state[TAG] + 0,
        MAX_TAGS + 1 + state[TOKEN_SIZE + TAG],
        FIRST_SUFFIX_ROW + suffix,
        FIRST_WORD_ROW + word,
        last_word,
    )


@helper
def best_tag(tagger: Array, rows: tuple[int, int, int, int, int]) -> int:
    a, b, c, d, e = tagger[rows[0]], tagger[rows[1]], tagger[rows[2]], tagger[rows[3]], tagger[rows[4]]
    best = np.int32(-1 << 30)
    for tag in range(len(a)):  # the tag rides in the low bits, which lets the loop run in vector registers
        best = max(best, np.int32((a[tag] + b[tag] + c[tag] + d[tag] + e[tag]) << 6 | tag))
    return int(best & 63)


@helper
def shift(values: Array, by: int) -> None:
    for i in range(len(values) - 1, by - 1, -1):
        values[np.uint64(i)] = values[np.uint64(i - by)]


@helper
def token_fields(token: int) -> tuple[int, int, int]:
    return token & (1 << WORD_BITS) - 1, token >> WORD_BITS & SUFFIXES - 1, (token >> WORD_BITS + SUFFIX_BITS & 63) - 1


@helper
def read_word(tagger: Array, inputs: Array, layout: Array, state: Array, code: int) -> None:
    """Slides the window over one word's tokens."""
    shift(state[SIZES_AT:], 1)
    state[SIZES_AT] = 0
    while code:
        word, suffix, tag = token_fields(code)
        if tag < 0:
            tag = best_tag(tagger, tagger_rows(state, word, suffix, len(inputs)))
        repeated = False
        for at in range(0, 3 * TOKEN_SIZE, TOKEN_SIZE):
            repeated |= state[at + WORD] == word and state[at + SUFFIX] == suffix
        # "off and on", "trip and fall": the same tag on both sides.
        phrasal = state[WORD] == layout[AND_WORD] and state[TOKEN_SIZE + TAG] == tag + 1
        shift(state[:SIZES_AT], TOKEN_SIZE)
        state[0], state[1] = tag if layout[USES_TAGS] else -1, inputs[word]
        state[2], state[3] = layout[REPEAT_INPUT] if repeated else -1, layout[AND_INPUT] if phrasal else -1
        state[TAG], state[WORD], state[SUFFIX] = tag + 1, word, suffix
        state[SIZES_AT] += 1
        code >>= TOKEN_BITS


@helper
def fill_window(layout: Array, state: Array, back: int, active: Array) -> None:
    """The active inputs for the gap `back` words ago. Blocks past the newest token are dummies."""
    age = layout[WINDOW] // 2 - 1
    for word in range(back):
        age += state[SIZES_AT + word]
    for block in range(layout[WINDOW]):
        for i in range(ACTIVE):
            feature = state[(age - block) * TOKEN_SIZE + i] if age >= block else -1
            active[block * ACTIVE + i] = block * layout[BLOCK] + feature if feature >= 0 else -1


@helper
def sigmoid(x: Any) -> Any:
    return np.float32(1) / (np.float32(1) + np.exp(-x))


@helper
def sum_at_rest(hidden: Array, resting: Array) -> None:
    """Each hidden unit's sum when every input is off."""
    for unit in range(len(hidden)):
        resting[unit] = hidden[unit, -1] + np.float32(OFF) * hidden[unit, :-1].sum()


@helper
def hidden_unit(weights: Array, resting: Any, active: Array) -> Any:
    total = np.float32(0)
    for i in active:
        if i >= 0:
            total += weights[i]
    return sigmoid(resting + np.float32(ON - OFF) * total)


@helper
def forward(hidden: Array, resting: Array, output: Array, active: Array) -> Any:
    total = output[-1]
    for unit in range(len(hidden)):
        total += output[unit] * hidden_unit(hidden[unit], resting[unit], active)
    return sigmoid(total)


READER = "int16[:, ::1], int16[::1], int64[::1]"
NETWORK = "float32[:, ::1], float32[::1]"


@kernel("void(float32[:, ::1], float32[::1])")
def rest(hidden: Array, resting: Array) -> None:
    sum_at_rest(hidden, resting)


@kernel(f"void({READER}, {NETWORK}, int16[::1], float32[::1], int64)")
def step(
    tagger: Array, inputs: Array, layout: Array, hidden: Array, units: Array, state: Array, row: Array, code: int
) -> None:
    """`units` is the resting sums, then the output weights."""
    half, active = layout[WINDOW] // 2, np.empty(layout[WINDOW] * ACTIVE, np.int32)
    resting, output = units[: len(hidden)], units[len(hidden) :]
    if code:
        read_word(tagger, inputs, layout, state, code)
        fill_window(layout, state, half, active)
        row[half] = forward(hidden, resting, output, active)
    else:
        for back in range(1, half):
            fill_window(layout, state, back, active)
            row[back + 1] = forward(hidden, resting, output, active)


@kernel(f"void({READER}, {NETWORK}, int16[::1], float32[::1], int64[::1])")
def run(
    tagger: Array, inputs: Array, layout: Array, hidden: Array, units: Array, state: Array, rows: Array, codes: Array
) -> None:
    row_size = len(rows) // len(codes)
    for i, code in enumerate(codes):
        step(tagger, inputs, layout, hidden, units, state, rows[i * row_size : (i + 1) * row_size], code)
