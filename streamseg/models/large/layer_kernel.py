"""The parts of a Llama layer between its matrices. Every array has a row for each token."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.models.jit import helper, kernel

Array = NDArray[Any]

_ROWS = "float32[:, ::1]"


@helper
def _exp(x: Any) -> Any:
    # Within 1e-5 of the result: unlike the library's, it runs in vector registers, and is the same on every system.
    x = min(max(x, np.float32(-60)), np.float32(60))
    power = np.rint(x * np.float32(1.442695))
    r = x - power * np.float32(0.6931472)
    tail = np.float32(1 / 6) + r * (np.float32(1 / 24) + r * np.float32(1 / 120))
    series = np.float32(1) + r * (np.float32(1) + r * (np.float32(0.5) + r * tail))
    return series * np.int32((np.int32(power) + 127) << 23).view(np.float32)


@kernel(f"void({_ROWS}, float32, {_ROWS})")
def normalise(stream: Array, epsilon: float, out: Array) -> None:
    for token in range(len(stream)):
        row, results, squares = stream[token], out[token], np.float32(0)
        for i in range(len(row)):
            squares += row[i] * row[i]
        factor = np.float32(1) / np.sqrt(squares / np.float32(len(row)) + epsilon)
        for i in range(len(row)):
            results[i] = row[i] * factor


@kernel(f"void({_ROWS}, {_ROWS})")
def gate(expanded: Array, out: Array) -> None:
    """SiLU of each row's first half, times its second half."""
    for token in range(len(out)):
        gates, values, results = expanded[token], expanded[token, out.shape[1] :], out[token]
        for i in range(len(results)):
            results[i] = gates[i] * values[i] / (np.float32(1) + _exp(-gates[i]))


@helper
def _rotate(head: Array, cosines: Array, sines: Array) -> None:
    first, second = head[: len(sines)], head[len(sines) :]
    for i in range(len(sines)):
        first[i], second[i] = first[i] * cosines[i] - second[i] * sines[i], second[i] * cosines[i] + first[i] * sines[i]


@helper
def _round_head(head: Array, out: Array) -> Any:
    """Rounds so coarsely that the product of two heads fits in int32. Returns the size of one step."""
    largest = np.float32(1e-20)
    for i in range(len(head)):
        largest = max(largest, abs(head[i]))
    step = largest / np.float32(min(32000, np.sqrt(2e9 / len(head))))
    for i in range(len(head)):
        out[i] = np.int32(np.rint(head[i] / step))
    return step


@helper
def _weigh(query: Array, scale: float, keys: Array, steps: Array, shares: Array) -> Any:
    """Fills in how much the query heeds each key, and returns the sum."""
    highest, total = np.float32(-np.inf), np.float32(0)
    for place in range(len(shares)):
        key, product = keys[place], np.int32(0)
        for i in range(len(query)):
            product = np.int32(product + np.int32(query[i]) * np.int32(key[i]))
        shares[place] = np.float32(product) * steps[place] * scale
        highest = max(highest, shares[place])
    for place in range(len(shares)):
        shares[place] = _exp(shares[place] - highest)
    for place in range(len(shares)):
        total += shares[place]
    return total


@helper
def _mix(shares: Array, total: float, values: Array, steps: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = 0
    for place in range(len(shares)):
        value, share = values[place], shares[place] * steps[place] / total
        for i in range(len(out)):
            out[i] += share * np.float32(value[i])


@kernel(f"void({_ROWS}, int64, float32[:, :, ::1], int16[:, :, ::1], {_ROWS}, {_ROWS})")
def attend(heads: Array, first: int, rotations: Array, cache: Array, steps: Array, out: Array) -> None:
    """Adds the tokens from place `first` on to the cache, and lets each attend to those up to itself.

    heads  each token's queries, keys and values
    cache  [key heads and then value heads, place, head size], with the size of a step of each in `steps`
    """
    size, key_heads = cache.shape[2], len(cache) // 2
    queries = out.shape[1] // size
    query, all_shares = np.empty(size, np.int16), np.empty(first + len(heads), np.float32)
    for token in range(len(heads)):
        place = first + token
        row, results = heads[token].reshape(-1, size), out[token].reshape(-1, size)
        for head in range(queries + key_heads):
            _rotate(row[head], rotations[0, place], rotations[1, place])
        for head in range(len(cache)):
            steps[head, place] = _round_head(row[queries + head], cache[head, place])
        shares = all_shares[: place + 1]
        for head in range(queries):
            key = head * key_heads // queries
            scale = _round_head(row[head], query) / np.sqrt(np.float32(size))
            total = _weigh(query, scale, cache[key], steps[key], shares)
            _mix(shares, total, cache[key_heads + key], steps[key_heads + key], results[head])
