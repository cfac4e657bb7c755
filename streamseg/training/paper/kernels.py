"""The loops that train the paper's network and its tagger. models/paper_kernel.py explains the arrays."""

from typing import Any

import numpy as np

from streamseg.models.jit import kernel
from streamseg.models.paper_kernel import (
    FIRST_WORD_ROW,
    NETWORK,
    OFF,
    ON,
    READER,
    SIZES_AT,
    TAG,
    TOKEN_SIZE,
    WINDOW,
    WORD,
    Array,
    best_tag,
    fill_window,
    forward,
    hidden_unit,
    read_word,
    shift,
    sigmoid,
    sum_at_rest,
    tagger_rows,
    token_fields,
)


@kernel(f"void({READER}, int16[::1], int64[::1], int32[:, ::1], int64[::1])")
def turn_windows(
    tagger: Array, inputs: Array, layout: Array, state: Array, codes: Array, windows: Array, tags: Array
) -> None:
    """Fills one window for each inner gap of a turn, and the tag of each word's last token."""
    half = layout[WINDOW] // 2
    for i in range(len(codes)):
        read_word(tagger, inputs, layout, state, codes[i])
        tags[i] = state[TAG] - 1
        if i >= half:
            fill_window(layout, state, half, windows[i - half])
    for back in range(1, min(half, len(codes))):
        fill_window(layout, state, back, windows[len(codes) - 1 - back])


@kernel(f"float32[::1]({NETWORK}, int32[:, ::1])")
def predict(hidden: Array, output: Array, windows: Array) -> Array:
    resting, scores = np.empty(len(hidden), np.float32), np.empty(len(windows), np.float32)
    sum_at_rest(hidden, resting)
    for i in range(len(windows)):
        scores[i] = forward(hidden, resting, output, windows[i])
    return scores


@kernel(f"void({NETWORK}, {NETWORK}, int32[:, ::1], float32[::1], float32, float32)")
def backpropagate(
    hidden: Array,
    output: Array,
    hidden_step: Array,
    output_step: Array,
    windows: Array,
    targets: Array,
    rate: Any,
    momentum: Any,
) -> None:
    """One pass of online gradient descent on half the squared error. The steps carry the momentum."""
    one, units = np.float32(1), len(hidden)
    resting, activity, x = np.empty(units, np.float32), np.ones(units + 1, np.float32), np.empty_like(hidden[0])
    for sample in range(len(windows)):
        active = windows[sample]
        x[:], x[-1] = OFF, one
        for i in active:
            if i >= 0:
                x[i] = ON
        sum_at_rest(hidden, resting)
        total = output[-1]
        for unit in range(units):
            activity[unit] = hidden_unit(hidden[unit], resting[unit], active)
            total += output[unit] * activity[unit]
        score = sigmoid(total)
        error = rate * (targets[sample] - score) * score * (one - score)
        for unit in range(units):
            blame = error * output[unit] * activity[unit] * (one - activity[unit])
            weights, steps = hidden[unit], hidden_step[unit]
            for i in range(len(x)):
                steps[i] = blame * x[i] + momentum * steps[i]
                weights[i] += steps[i]
        for unit in range(units + 1):
            output_step[unit] = error * activity[unit] + momentum * output_step[unit]
            output[unit] += output_step[unit]


@kernel("void(int16[:, ::1], float64[:, ::1], int16[::1], int64[::1], int64)")
def train_tagger(tagger: Array, totals: Array, state: Array, tokens: Array, seen: int) -> None:
    """One averaged-perceptron pass over a turn. `totals` sums each change times the tokens seen before it."""
    words = (len(tagger) - FIRST_WORD_ROW) // 2
    for token in tokens:
        word, suffix, tag = token_fields(token)
        rows = tagger_rows(state, word, suffix, words)
        guess = best_tag(tagger, rows)
        if guess != tag:
            for row in rows:
                tagger[row, tag] += 1
                tagger[row, guess] -= 1
                totals[row, tag] += seen
                totals[row, guess] -= seen
        shift(state[:SIZES_AT], TOKEN_SIZE)
        state[TAG], state[WORD] = guess + 1, word
        seen += 1
